"""The report as one HTML page that works offline.

Python only hands over JSON. The page's script makes text nodes of it, so no text becomes markup.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from quantrepro.cases.history import in_order
from quantrepro.guest.symptoms import Symptom
from quantrepro.reports import answers
from quantrepro.reports.findings import OTHER_CPU, Finding, Report, Row
from quantrepro.reports.provenance import declared_stack, measured_stack
from quantrepro.reports.text import plain
from quantrepro.trials.result import Result
from quantrepro.trials.verdict import Verdict

_TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_TEXT = 4000
_GRAVEST_FIRST = (
    *(Verdict.REPRODUCED, Verdict.ERROR, Verdict.UNEXPLAINED, Verdict.BLOCKED),
    *(OTHER_CPU, Verdict.CLEAN, Verdict.UNSUPPORTED),
)


class _Texts(dict[str, int]):
    """Numbers each distinct text, as thousands of trials share a few stacks and tracebacks."""

    def number(self, text: str) -> int:
        if len(text) > _LONGEST_TEXT:
            half = _LONGEST_TEXT // 2
            text = f"{text[:half]}\n[… the result file has the rest …]\n{text[-half:]}"
        return self.setdefault(text, len(self))


def page(report: Report) -> Iterator[bytes]:
    """The page, in pieces."""
    html = (_TEMPLATES / "report.html").read_bytes()
    for name in ("report.css", "report.js"):
        html = html.replace(f"/* {name} */".encode(), (_TEMPLATES / name).read_bytes())
    before, after = html.split(b"/* data */")
    yield before
    # With no `<` in it, no text can close the script element that holds it.
    yield msgspec.json.encode(_plain(_data(report))).replace(b"<", rb"\u003c")
    yield after


def _data(report: Report) -> dict[str, Any]:
    texts = _Texts()
    return {
        "origin": answers.origin(report),
        "missing": report.missing,
        "recorded": report.recorded,
        "releases": report.releases,
        "cases": [_case(finding, report, texts) for finding in report.findings],
        "texts": list(texts),
    }


def _case(finding: Finding, report: Report, texts: _Texts) -> dict[str, Any]:
    module = finding.module
    own = [part for row in finding.bugs if row.scenario for part in row.scenario.symptom.parts()]
    named = list(module.symptoms.values()) if module else []
    return {
        "name": finding.name,
        "title": finding.title,
        "cause": module.cause.split("\n\n") if module and module.cause else [],
        "url": module.case.url if module else None,
        "reportedOn": module.case.reported_on if module else None,
        "claims": module.case.claims if module else [],
        "kinds": sorted({symptom.kind for symptom in own}),
        "symptoms": [str(symptom) for symptom in named],
        "fragments": [text.split("...") for symptom in named for text in _texts_of(symptom)],
        "alive": [row.name for row in finding.alive_on(report.latest)],
        "deciding": _deciding(finding),
        "rerun": f"{finding.command('run')} --ort all",
        "rows": [_row(finding, row, report, texts) for row in finding.rows],
    }


def _texts_of(symptom: Symptom) -> list[str]:
    return [text for text in getattr(symptom, "texts", ()) if text]


def _deciding(finding: Finding) -> dict[str, str]:
    """For each column of the case's own row, the scenario with the gravest verdict."""
    deciding = {}
    for column in in_order({column for row in finding.bugs for column in row.entries}):
        ran = [row for row in finding.bugs if column in row.entries]
        row = min(ran, key=lambda r: (_GRAVEST_FIRST.index(r.outcome(column)), _aside(finding, r)))
        if row.outcome(column) == Verdict.REPRODUCED or not _shows_unrun(finding, column):
            deciding[column] = row.name
    return deciding


def _aside(finding: Finding, row: Row) -> bool:
    """Whether a scenario looks for another symptom than the one that its case is named for."""
    if not (finding.module and row.scenario):
        return False
    first = next(iter(finding.module.case.scenarios.values()))
    return set(first.symptom.parts()).isdisjoint(row.scenario.symptom.parts())


def _shows_unrun(finding: Finding, column: str) -> bool:
    """Whether a scenario that was left out here is one that the history expects to reproduce."""
    if not finding.module:
        return False
    history, scenarios = finding.module.history, finding.module.case.scenarios.values()
    ran = {row.name for row in finding.rows if column in row.entries}
    unrun = (s.name for s in scenarios if not s.cures and s.name not in ran)
    return any(history.expected(name, column) == Verdict.REPRODUCED for name in unrun)


def _row(finding: Finding, row: Row, report: Report, texts: _Texts) -> dict[str, Any]:
    rerun = finding.command("run", row)
    return {
        "name": row.name,
        "description": row.description,
        "symptom": str(row.scenario.symptom) if row.scenario else "",
        "conditions": answers.conditions(row),
        "spans": answers.timeline(row, report.releases),
        "firstFixed": answers.first_fixed(row, report.releases),
        "aside": _aside(finding, row),
        "cures": row.cures,
        "held": answers.held(finding, row, report.releases) if row.is_workaround else None,
        "rerun": rerun,
        "export": finding.command("export", row),
        "trials": {
            column: {key: texts.number(text) for key, text in _trial(row, column).items() if text}
            for column in in_order(row.entries)
        },
    }


def _trial(row: Row, column: str) -> dict[str, str]:
    trial = {"outcome": str(row.outcome(column)), "symptom": row.entries[column].symptom or ""}
    if result := row.results.get(column):
        return trial | _observed(result)
    return trial | {"stack": declared_stack(row, column)}


def _observed(result: Result) -> dict[str, str]:
    figures = (f"{name}: {value:.4g}" for name, value in result.measured.items())
    installed = f": {measured_stack(result, every=True)}" if result.packages else ""
    return {
        "expected": str(result.expected or "nothing recorded"),
        "differs": "yes" if result.status == "differs" else "",
        "problem": result.problem,
        "detail": result.detail,
        "figures": "; ".join(figures),
        "traceback": result.traceback,
        "stderr": result.stderr,
        "stack": result.stack + installed,
        "cpu": str(result.cpu or ""),
        "cost": f"{result.seconds:.2f} s, {result.peak_bytes / 2**20:,.0f} MiB",
        "rerun": result.rerun,
    }


def _plain(value: Any) -> Any:
    match value:
        case str():
            return plain(value).encode(errors="replace").decode()
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value
