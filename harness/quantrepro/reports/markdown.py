"""The triage report, as Markdown."""

from collections.abc import Iterator, Sequence

from quantrepro.cases.history import in_order
from quantrepro.cases.module import CaseModule
from quantrepro.reports import answers
from quantrepro.reports import escaping as md
from quantrepro.reports.failure import account
from quantrepro.reports.findings import Finding, Report, Row
from quantrepro.reports.provenance import declared_stack, measured_stack
from quantrepro.reports.text import one_line
from quantrepro.trials.result import Result

_MOST_ACCOUNTS = 20

_READING = (
    "Each row follows one scenario, and its case's section has the others. `blocked` and"
    " `unsupported` do not mean fixed. A span such as “1.8.0–1.11.0 (2 of 5 run)” has releases"
    " that were not run, and says nothing of them."
)


def markdown(report: Report) -> str:
    parts = [
        "# ONNX Runtime quantization bugs",
        md.text(answers.origin(report)),
        "See [what is not as recorded](#not-as-recorded)." if _wrong(report.results) else "",
        *(f"**{md.text(sentence)}**" for sentence in report.missing),
        _summary(report),
        _READING,
        *(part for finding in report.findings for part in _case(finding, report)),
        *_surprises(report.results),
        *_stacks(report.results),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _summary(report: Report) -> str:
    heading = ["Case", "Bug", "Scenario", f"On {md.text(report.latest)}", "Shows on", "First fixed"]
    rows = (
        [
            f"[{md.text(f.name)}](#{f.name.lower()})" if f.name.isidentifier() else md.text(f.name),
            md.prose(f.title),
            md.code(f.lead.name),
            md.text(answers.on_latest(f, report.latest)),
            md.text(answers.shows_on(f.lead, report.releases)),
            md.text(answers.case_fixed(f, report.releases)),
        ]
        for f in report.findings
    )
    return md.table(heading, rows)


def _wrong(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.status in ("differs", "no answer")]


def _surprises(results: Sequence[Result]) -> Iterator[str]:
    if wrong := _wrong(results):
        yield "## Not as recorded"
    for result in wrong[:_MOST_ACCOUNTS]:
        yield md.code(result.id)
        yield md.block(account(result))
    if len(wrong) > _MOST_ACCOUNTS:
        yield f"… and {len(wrong) - _MOST_ACCOUNTS} more, which are in report.html."


def _case(finding: Finding, report: Report) -> Iterator[str]:
    yield f"## {md.text(finding.name)}"
    yield md.prose(finding.title)
    if finding.module:
        yield from _story(finding.module)
    if finding.bugs:
        yield "### Scenarios"
        heading = ["Scenario", f"On {md.text(report.latest)}", "First fixed", "Spans"]
        yield md.table(heading, (_scenario(row, report) for row in finding.bugs))
    yield "### Workarounds"
    yield _workarounds(finding, report)
    yield "### Evidence"
    yield from _evidence(finding, report)


def _story(module: CaseModule) -> Iterator[str]:
    url, stack = module.case.url, md.text(module.case.reported_on)
    yield f"Reported on {stack}: {md.link(url)}" if url else f"Found on {stack}, with no report."
    if module.cause:
        yield "### Cause"
        yield from map(md.prose, module.cause.split("\n\n"))
    if module.case.claims:
        claims = ([md.prose(said), md.prose(found)] for said, found in module.case.claims)
        yield md.table(["The thread says", "Measured"], claims)


def _scenario(row: Row, report: Report) -> list[str]:
    spans = [f"{span} {outcome}" for outcome, span in answers.timeline(row, report.releases)]
    return [
        f"{md.code(row.name)} {md.prose(row.description)}".strip(),
        md.text(row.outcome(report.latest)),
        md.text(answers.first_fixed(row, report.releases)),
        md.text("; ".join([*spans, *answers.conditions(row)])),
    ]


def _workarounds(finding: Finding, report: Report) -> str:
    if not finding.workarounds:
        return "None is recorded." if report.recorded else "None was run."
    rows = (
        [
            f"{md.code(row.name)} {md.prose(row.description)}".strip(),
            md.code(row.cures or ""),
            md.text(answers.held(finding, row, report.releases)),
        ]
        for row in finding.workarounds
    )
    return md.table(["Workaround", "For", "Outcome"], rows)


def _evidence(finding: Finding, report: Report) -> Iterator[str]:
    """Each symptom where it last showed, with the stack, and then the CPU and the command."""
    seen = set()
    for row in finding.bugs:
        shown = row.reproduced_on()
        if shown and (symptom := row.entries[shown[-1]].symptom) not in seen:
            seen.add(symptom)
            yield from _showing(row, shown[-1])
    if cpus := answers.cpus(finding.rows):
        yield f"CPU: {md.text('; '.join(cpus))}."
    yield "To rerun it on every release:"
    yield md.block(f"{finding.command('run')} --ort all", "sh")


def _showing(row: Row, column: str) -> Iterator[str]:
    if result := row.results.get(column):
        yield f"{md.code(row.name)} on {md.text(f'{result.stack} ({measured_stack(result)})')}:"
        yield md.block(one_line(result.detail, 600))
    elif row.scenario:
        yield f"{md.code(row.name)} on {md.text(f'{column} ({declared_stack(row, column)})')}:"
        yield md.block(str(row.scenario.symptom))


def _stacks(results: Sequence[Result]) -> Iterator[str]:
    made: dict[str, dict[str, Result]] = {}
    for result in results:
        if result.packages:
            made.setdefault(result.column, {})[result.stack] = result
    if made:
        yield "## Stacks"
        chosen = (result for column in in_order(made) for result in made[column].values())
        rows = ([md.text(r.stack), md.text(measured_stack(r, every=True))] for r in chosen)
        yield md.table(["Stack", "Installed"], rows)
