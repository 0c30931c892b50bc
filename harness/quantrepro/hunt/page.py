"""The page that lists a hunt's findings, and the summary for the terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from quantrepro.core.text import counted, one_line
from quantrepro.hunt.findings import Finding, Hunted, Searched
from quantrepro.hunt.graph_outcomes import GraphOutcome
from quantrepro.reports.document import (
    Bullets,
    Heading,
    Link,
    Paragraph,
    Part,
    Table,
    Verbatim,
    code,
)
from quantrepro.reports.junit import JunitTest
from quantrepro.stacks.runtimes import after_runtime

_MOST_REPAIRS = 10
_TITLES = {
    "wrong numbers": "Silent wrong numbers",
    "option ignored": "Options that are silently ignored",
    "crash": "Crashes",
    "hang": "Hangs",
    "exception": "Exceptions",
}


def page(hunted: Hunted) -> Iterator[Part]:
    yield Heading("Findings of quantrepro hunt", 1)
    yield Paragraph(conclusion(hunted), bold=True)
    if hunted.findings:
        rows: Iterator[list[str | Link]] = (
            [Link(f.name, f.name), f.kind, ", ".join(f.operators), _status(f)]
            for f in hunted.findings
        )
        yield Table(["Finding", "Kind", "Operators", "Status"], rows)
        yield Paragraph(
            "Each has a folder of its name beside this page. `report.md` there is the text of an "
            "upstream report, and `quantrepro triage NAME/small.onnx` tries it on every release."
        )
    for kind, findings in groupby(hunted.findings, lambda finding: finding.kind):
        yield Heading(_TITLES[kind], 2)
        for finding in findings:
            yield Heading(finding.name)
            yield Verbatim(finding.detail)
            where = after_runtime(finding.runtime, ", ".join(finding.ort))
            seen = f"In {counted(finding.graphs, 'graph')}, on {where}"
            also = [f"Likely the same bug also gives {code(d, 300)}" for d in finding.also]
            yield Bullets(
                [
                    code(finding.call, 600),
                    f"{seen}; {_status(finding)}.",
                    *finding.writer_in_words,
                    *also,
                ]
            )
    yield from _repairs(hunted)
    yield Heading("What was searched", 2)
    yield Bullets([account(searched) for searched in hunted.searches])


def summary(hunted: Hunted) -> Iterator[Part]:
    if hunted.findings:
        yield Bullets(
            [f"`{f.name}` ({_status(f)}): {code(one_line(f.detail, 160))}" for f in hunted.findings]
        )
    yield from _repairs(hunted)
    yield from (Paragraph(account(searched)) for searched in hunted.searches)
    yield Paragraph(conclusion(hunted), bold=True)


def junit_tests(hunted: Hunted) -> list[JunitTest]:
    """Return a test for each search, and one for each finding that is new."""
    searches = [
        JunitTest("hunt", f"seed {s.seed}[{s.where}]", s.seconds, text=account(s))._replace(
            outcome="system-out" if s.judged and not s.interrupted else "error"
        )
        for s in hunted.searches
    ]
    return searches + [
        JunitTest("hunt", f.name, 0, "skipped" if f.accepted else "failure", f.detail, f.call)
        for f in hunted.findings
        if f.new
    ]


def _repairs(hunted: Hunted) -> Iterator[Part]:
    repaired = sum((Counter(searched.repaired) for searched in hunted.searches), Counter[str]())
    if repaired:
        yield Paragraph("The candidate repairs graphs on which the baseline has:")
        commonest = repaired.most_common(_MOST_REPAIRS)
        yield Bullets([f"{code(said)} ({counted(n, 'graph')})" for said, n in commonest])


def conclusion(hunted: Hunted) -> str:
    baselines = " and ".join(dict.fromkeys(s.baseline for s in hunted.searches if s.baseline))
    count, blocking = len(hunted.findings), len(hunted.blocking)
    if blocking:
        return f"The gate fails: {counted(blocking, 'finding')} new against {baselines}."
    if not (hunted.searches and all(each.judged for each in hunted.searches)):
        return "A search judged no graph, so this hunt does not pass."
    if any(each.interrupted for each in hunted.searches):
        return f"Interrupted, with {counted(count, 'finding')} so far."
    if baselines:
        accepted = sum(each.accepted for each in hunted.findings)
        but = f", but for {counted(accepted, 'accepted finding')}" if accepted else ""
        return f"The gate passes: nothing is new against {baselines}{but}."
    known = sum(bool(each.known) for each in hunted.findings)
    return f"{counted(count, 'finding')}, of which known cases name {known}."


def account(searched: Searched) -> str:
    counts = {fate: searched.fates.get(fate.name.lower()) for fate in GraphOutcome}
    fates = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
    total = counted(sum(searched.fates.values()), "graph")
    said = f"{searched.where}, seed {searched.seed}: {total} in {searched.seconds:.0f} s"
    said += f", of which {fates}." if fates else "."
    if searched.baseline:
        said += f" {searched.baseline} quantized {searched.differing:,} of them otherwise."
        said += " What fails there too is not listed." if counts[GraphOutcome.FAILED] else ""
    if searched.unconfirmed:
        said += f" {counted(searched.unconfirmed, 'failure')} did not hold up when tried again."
    if searched.lacking:
        said += f" It registers operators that were not generated: {', '.join(searched.lacking)}."
    return said


def _status(finding: Finding) -> str:
    cases = " or ".join(dict.fromkeys(name.partition(".")[0] for name in finding.known))
    new = "accepted" if finding.accepted else "new" if finding.new else ""
    known = cases and f"{'like' if finding.new else 'known as'} {cases}"
    return (
        ", ".join(filter(None, [new, known, "" if finding.reduced else "not reduced"])) or "no case"
    )
