"""The report as one HTML page that works offline.

Python only hands over JSON. The page's script makes text nodes of it, so no text becomes markup.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from quantrepro.core.columns import Column, in_order
from quantrepro.core.text import plain
from quantrepro.judge.verdict import Verdict
from quantrepro.reports import answers
from quantrepro.reports.accounts import declared_stack, measured_stack
from quantrepro.reports.contents import OTHER_CPU, Report, Row, Section
from quantrepro.trials.result import Result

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
    """Yield the page, in pieces."""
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
        "cases": [_case(section, report, texts) for section in report.sections],
        "texts": list(texts),
    }


def _case(section: Section, report: Report, texts: _Texts) -> dict[str, Any]:
    module = section.module
    own = [part for row in section.bugs if row.scenario for part in row.scenario.symptom.parts()]
    named = list(module.symptoms.values()) if module else []
    return {
        "name": section.name,
        "title": section.title,
        "cause": module.cause.split("\n\n") if module and module.cause else [],
        "url": module.case.url if module else None,
        "reportedOn": module.case.reported_on if module else None,
        "claims": module.case.claims if module else [],
        "kinds": sorted({symptom.kind for symptom in own}),
        "symptoms": [str(symptom) for symptom in named],
        "patterns": list(
            filter(None, (symptom.pasted_pattern() for symptom in named if symptom.specific))
        ),
        "alive": [row.name for row in section.alive_on(report.latest)],
        "deciding": _deciding(section),
        "rerun": f"{section.command('run')} --ort all",
        "rows": [_row(section, row, report, texts) for row in section.rows],
    }


def _deciding(section: Section) -> dict[Column, str]:
    """For each column of the case's own row, the scenario with the gravest verdict."""
    deciding = {}
    for column in in_order({column for row in section.bugs for column in row.entries}):
        ran = [row for row in section.bugs if column in row.entries]
        row = min(ran, key=lambda r: (_GRAVEST_FIRST.index(r.outcome(column)), _aside(section, r)))
        if row.outcome(column) == Verdict.REPRODUCED or not _shows_unrun(section, column):
            deciding[column] = row.name
    return deciding


def _aside(section: Section, row: Row) -> bool:
    """Whether a scenario looks for another symptom than the one that its case is named for."""
    if not (section.module and row.scenario):
        return False
    first = next(iter(section.module.case.scenarios.values()))
    return set(first.symptom.parts()).isdisjoint(row.scenario.symptom.parts())


def _shows_unrun(section: Section, column: Column) -> bool:
    """Whether a scenario that was left out here is one that the history expects to reproduce."""
    if not section.module:
        return False
    history, scenarios = section.module.history, section.module.case.scenarios.values()
    ran = {row.name for row in section.rows if column in row.entries}
    unrun = (s.name for s in scenarios if not s.cures and s.name not in ran)
    return any(history.expected(name, column) == Verdict.REPRODUCED for name in unrun)


def _row(section: Section, row: Row, report: Report, texts: _Texts) -> dict[str, Any]:
    rerun = section.command("run", row)
    return {
        "name": row.name,
        "description": row.description,
        "symptom": str(row.scenario.symptom) if row.scenario else "",
        "conditions": answers.conditions(row),
        "spans": answers.timeline(row, report.releases),
        "firstFixed": answers.first_fixed(row, report.releases),
        "aside": _aside(section, row),
        "cures": row.cures,
        "held": answers.held(section, row, report.releases) if row.is_workaround else None,
        "rerun": rerun,
        "export": section.command("export", row),
        "trials": {
            column: {key: texts.number(text) for key, text in _trial(row, column).items() if text}
            for column in in_order(row.entries)
        },
    }


def _trial(row: Row, column: Column) -> dict[str, str]:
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
        "remarks": " ".join(result.remarks),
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
