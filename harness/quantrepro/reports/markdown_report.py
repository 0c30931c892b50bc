"""The parts of report.md."""

from collections.abc import Iterator, Sequence

from quantrepro.cases.code import shown_code
from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, in_order
from quantrepro.core.text import one_line
from quantrepro.judge.verdict import Verdict
from quantrepro.reports import answers, summary
from quantrepro.reports.accounts import account, declared_stack, measured_stack, remarks_on
from quantrepro.reports.causes import cause_in_words
from quantrepro.reports.contents import Report, Row, Section
from quantrepro.reports.document import (
    Bullets,
    Heading,
    Link,
    Paragraph,
    Part,
    Table,
    Verbatim,
    code,
    markdown,
)
from quantrepro.reports.picture import picture
from quantrepro.trials.result import Result

_MOST_ACCOUNTS = 20

_HOW_TO_READ = (
    "Each row follows one scenario, and its case's section has the others. `blocked` and"
    " `unsupported` do not mean fixed. A span such as “1.8.0–1.11.0 (2 of 5 run)” has releases"
    " that were not run, and says nothing of them."
)


def markdown_report(report: Report) -> str:
    """Histories speak of the first runtime alone, since the others' would repeat every story."""
    reports = [report] if report.recorded else report.on_each_runtime
    return markdown(part for each in reports for part in _parts(each))


def _parts(report: Report) -> Iterator[Part]:
    wrong = [result for result in report.results if result.is_wrong]
    yield Heading("ONNX Runtime quantization bugs", 1)
    yield Paragraph(answers.origin(report))
    if report.recorded and report.others:
        others = ", ".join(each.runtime for each in report.others)
        yield Paragraph(
            f"report.html and `quantrepro list --on` have the other runtimes: {others}."
        )
    if wrong:
        yield Paragraph("See", Link("what is not as recorded", "not-as-recorded"))
    yield from (Paragraph(sentence, bold=True) for sentence in report.missing)
    yield Bullets([f"{code(line.section.name)}: {line.text}" for line in summary.lines(report)])
    yield Heading("Matrix", 2)
    yield _matrix(report)
    yield Paragraph(_HOW_TO_READ)
    yield Verbatim(_marks(report), "Every scenario on every release")
    for section in report.sections:
        yield from _case(section, report)
    yield from _not_as_recorded(wrong)
    if remarks := remarks_on(report.results):
        yield from (Heading("Remarks", 2), Bullets(remarks))
    yield from _stacks(report.results)


def _matrix(report: Report) -> Table:
    rows: Iterator[list[str | Link]] = (
        [
            Link(s.name, s.name.lower()) if s.name.isidentifier() else s.name,
            s.title,
            code(s.lead.name),
            answers.on_latest(s, report.latest),
            answers.shows_on(s.lead, report.releases),
            answers.case_fixed(s, report.releases),
        ]
        for s in report.sections
    )
    heading = ["Case", "Bug", "Scenario", f"On {report.latest}", "Shows on", "First fixed"]
    return Table(heading, rows)


def _marks(report: Report) -> str:
    rows: dict[str, dict[Column, Verdict] | None] = {}
    for section in report.sections:
        rows[section.name] = None
        for row in section.rows:
            rows[f"{section.name}::{row.name}"] = {c: e.verdict for c, e in row.entries.items()}
    return picture(rows).plain


def _not_as_recorded(wrong: Sequence[Result]) -> Iterator[Part]:
    if wrong:
        yield Heading("Not as recorded", 2)
    for result in wrong[:_MOST_ACCOUNTS]:
        yield Paragraph(code(result.id))
        yield Verbatim(account(result))
    if len(wrong) > _MOST_ACCOUNTS:
        yield Paragraph(f"… and {len(wrong) - _MOST_ACCOUNTS} more, which are in report.html.")


def _case(section: Section, report: Report) -> Iterator[Part]:
    yield Heading(section.name, 2)
    yield Paragraph(section.title)
    if section.module:
        yield from _story(section.module)
    if section.bugs:
        yield Heading("Scenarios")
        heading = ["Scenario", f"On {report.latest}", "First fixed", "Spans"]
        yield Table(heading, (_scenario(row, report) for row in section.bugs))
    yield Heading("Workarounds")
    yield _workarounds(section, report)
    for row in section.workarounds:
        if source := row.scenario and shown_code(row.scenario):
            yield Paragraph(f"The code of {code(row.name)}:")
            yield Verbatim(source, language="python")
    yield Heading("Evidence")
    yield from _evidence(section, report)


def _story(module: CaseModule) -> Iterator[Part]:
    url, stack = module.case.url, answers.reported_on(module)
    on = f" on {stack}" if stack else ""
    yield Paragraph(f"Reported{on}:" if url else f"Found{on}, with no report.", url)
    if module.cause:
        yield Heading("Cause")
        yield from map(Paragraph, module.cause.split("\n\n"))
    if module.history.causes:
        yield from (Heading("What changed"), Bullets([*map(cause_in_words, module.history.causes)]))
    if module.case.claims:
        yield Table(["The thread says", "Measured"], module.case.claims)


def _scenario(row: Row, report: Report) -> list[str]:
    spans = [f"{span} {outcome}" for outcome, span in answers.timeline(row, report.releases)]
    return [
        f"{code(row.name)} {row.description}",
        row.outcome(report.latest),
        answers.first_fixed(row, report.releases),
        "; ".join([*spans, *answers.conditions(row)]),
    ]


def _workarounds(section: Section, report: Report) -> Part:
    if not section.workarounds:
        return Paragraph("None is recorded." if report.recorded else "None was run.")
    rows = (
        [
            f"{code(row.name)} {row.description}",
            code(row.cures) if row.cures else "",
            answers.held(section, row, report.releases),
        ]
        for row in section.workarounds
    )
    return Table(["Workaround", "For", "Outcome"], rows)


def _evidence(section: Section, report: Report) -> Iterator[Part]:
    """Yield each symptom where it last showed, with the stack, then the CPU and the command."""
    seen = set()
    for row in section.bugs:
        shown = row.reproduced_on()
        if shown and (symptom := row.entries[shown[-1]].symptom) not in seen:
            seen.add(symptom)
            yield from _showing(row, shown[-1])
    if cpus := answers.cpus(section.rows):
        yield Paragraph(f"CPU: {'; '.join(cpus)}.")
    yield Paragraph("To rerun it on every release:")
    yield Verbatim(f"{section.command('run')} --ort all", language="sh")


def _showing(row: Row, column: Column) -> Iterator[Part]:
    if result := row.results.get(column):
        yield Paragraph(f"{code(row.name)} on {result.stack} ({measured_stack(result)}):")
        yield Verbatim(one_line(result.detail, 600))
    elif row.scenario:
        yield Paragraph(f"{code(row.name)} on {column} ({declared_stack(row, column)}):")
        yield Verbatim(str(row.scenario.symptom))


def _stacks(results: Sequence[Result]) -> Iterator[Part]:
    made: dict[Column, dict[str, Result]] = {}
    for result in results:
        if result.packages:
            made.setdefault(result.column, {})[result.stack] = result
    if made:
        yield Heading("Stacks", 2)
        chosen = (result for column in in_order(made) for result in made[column].values())
        rows = ([result.stack, measured_stack(result, every=True)] for result in chosen)
        yield Table(["Stack", "Installed"], rows)
