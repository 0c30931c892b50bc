"""What the page is told of a report: its cases, their scenarios and every trial."""

from collections.abc import Sequence
from typing import Any

from quantrepro.cases.code import shown_code
from quantrepro.core.columns import Column, find_fix, in_order
from quantrepro.core.text import first_sentence
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import in_words
from quantrepro.reports import answers, backlog, summary
from quantrepro.reports.accounts import declared_stack, measured_stack, where_it_ran
from quantrepro.reports.causes import cause_in_words
from quantrepro.reports.contents import OTHER_CPU, Report, Row, Section, recorded_section
from quantrepro.reports.page_standings import changes, is_tool, standings
from quantrepro.reports.pasting import cases_option
from quantrepro.reports.releases import is_aside
from quantrepro.trials.result import Result

_LONGEST_TEXT = 4000
_MOST_SUMMARIZED = 12
"""A run of more cases than this opens on its map, with no line for each."""
_GRAVEST_FIRST = (
    *(Verdict.REPRODUCED, Verdict.ERROR, Verdict.UNEXPLAINED, Verdict.BLOCKED),
    *(OTHER_CPU, Verdict.CLEAN, Verdict.UNSUPPORTED),
)


class _Trials:
    """Numbers each distinct trial and text, as thousands of trials share a few of them."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.trials: dict[tuple[tuple[str, int], ...], int] = {}

    def number(self, trial: dict[str, str]) -> int:
        fields = tuple((key, self._text(text)) for key, text in trial.items() if text)
        return self.trials.setdefault(fields, len(self.trials))

    def _text(self, text: str) -> int:
        if len(text) > _LONGEST_TEXT:
            half = _LONGEST_TEXT // 2
            text = f"{text[:half]}\n[… the result file has the rest …]\n{text[-half:]}"
        return self.texts.setdefault(text, len(self.texts))


def page_data(report: Report) -> dict[str, Any]:
    ran = in_order({c for section in report.sections for row in section.rows for c in row.entries})
    # A history also speaks for the releases that lie between those that it ran.
    picks = in_order({*report.releases, *ran}) if report.recorded else ran
    few = not report.recorded and len(report.sections) <= _MOST_SUMMARIZED
    pool = _Trials()
    sections = sorted(report.sections, key=backlog.by_reach)
    cases = [_case(section, report, picks, pool) for section in sections]
    return {
        "origin": answers.origin(report),
        "missing": report.missing,
        "recorded": report.recorded,
        "releases": report.releases,
        "columns": [column for column in ran if not is_tool(column)],
        "picks": picks,
        "casesOption": cases_option(report),
        "summary": [(line.section.name, line.text) for line in summary.lines(report)]
        if few
        else [],
        "changes": changes(),
        "cases": cases,
        "trials": [dict(fields) for fields in pool.trials],
        "texts": list(pool.texts),
    }


def _case(
    section: Section, report: Report, picks: Sequence[Column], pool: _Trials
) -> dict[str, Any]:
    module = section.module
    own = [part for row in section.bugs if row.scenario for part in row.scenario.symptom.parts()]
    return {
        "name": section.name,
        "title": section.title,
        "isBug": section.lead.is_bug,
        "limit": section.limit,
        "met": backlog.reach_in_words(section),
        "changes": [*map(cause_in_words, module.history.causes if module else ())],
        "cause": module.cause.split("\n\n") if module and module.cause else [],
        "url": module.case.url if module else None,
        "reportedOn": module and answers.reported_on(module),
        "claims": module.case.claims if module else [],
        "kinds": sorted({symptom.kind for symptom in own}),
        "symptoms": _symptoms(section),
        "alive": [row.name for row in section.alive_on(report.latest)],
        "showsOn": in_words(
            {c for row in section.bugs for c in row.reproduced_on()}, report.runtime
        ),
        "deciding": _deciding(section),
        "unrun": [name for name in module.case.scenarios if not section.row(name)]
        if module
        else [],
        "rerun": f"{section.command('run')} --ort all",
        "rows": [_row(section, row, report, pool) for row in section.rows],
        **standings(section, report, picks),
    }


def _symptoms(section: Section) -> list[dict[str, Any]]:
    """Return each symptom that a case names, with the scenarios that look for it."""
    return [
        {
            "name": name,
            "text": str(symptom),
            "means": symptom.means and first_sentence(symptom.means),
            "rows": [
                r.name for r in section.bugs if r.scenario and symptom in r.scenario.symptom.parts()
            ],
        }
        for name, symptom in (section.module.symptoms.items() if section.module else [])
    ]


def _deciding(section: Section) -> dict[Column, str]:
    """For each column of the case's own row, the scenario with the gravest verdict."""
    deciding = {}
    for column in in_order({column for row in section.bugs for column in row.entries}):
        ran = [row for row in section.bugs if column in row.entries]
        ran.sort(key=lambda row: is_aside(section, row))
        row = min(ran, key=lambda row: _GRAVEST_FIRST.index(row.outcome(column)))
        if row.outcome(column) == Verdict.REPRODUCED or not _shows_unrun(section, column):
            deciding[column] = row.name
    return deciding


def _shows_unrun(section: Section, column: Column) -> bool:
    """Whether a scenario that was left out here is one that the history expects to reproduce."""
    if not section.module:
        return False
    history, scenarios = section.module.history, section.module.case.scenarios.values()
    ran = {row.name for row in section.rows if column in row.entries}
    unrun = (s.name for s in scenarios if not s.cures and s.name not in ran)
    return any(history.expected(name, column) == Verdict.REPRODUCED for name in unrun)


def _row(section: Section, row: Row, report: Report, pool: _Trials) -> dict[str, Any]:
    fix, spans = find_fix(row.outcomes, report.releases), answers.timeline(row, report.releases)
    return {
        "name": row.name,
        "description": row.description,
        "code": shown_code(row.scenario) if row.scenario else "",
        "symptom": str(row.scenario.symptom) if row.scenario else "",
        "conditions": answers.conditions(row),
        "spans": spans,
        "showsOn": [span for outcome, span in spans if outcome == Verdict.REPRODUCED],
        "firstFixed": answers.first_fixed(row, report.releases),
        "outlook": _outlook(section, row, report),
        "isPlainlyFixed": bool(fix and fix.release and list(fix.clean) == list(fix.later)),
        "cleanFrom": fix.clean[0] if fix and fix.clean else None,
        "aside": is_aside(section, row),
        "cures": row.cures,
        "held": answers.held(section, row, report.releases) if row.is_workaround else None,
        "rerun": section.command("run", row),
        "export": section.command("export", row) if report.runtime == CPU.name else None,
        "trials": {column: pool.number(_trial(row, column)) for column in in_order(row.entries)},
    }


def _outlook(section: Section, row: Row, report: Report) -> str:
    """Return a sentence on a scenario's fix. A run that saw none may have one on record."""
    fix = find_fix(row.outcomes, report.releases)
    saw_none = not (report.recorded or (fix and fix.clean))
    if saw_none and (release := _fixed_on_record(section, row, report)):
        return f"On record, it is gone from {release}, where this run did not try it."
    return answers.fix_sentence(row, report.releases)


def _fixed_on_record(section: Section, row: Row, report: Report) -> Column | None:
    """Return the first release that the history has clean for good, unless the run differs."""
    recorded = recorded_section(section.module).row(row.name) if section.module else None
    fix = find_fix(recorded.outcomes | row.outcomes, report.releases) if recorded else None
    differs = any(result.status == "differs" for result in row.results.values())
    return fix.clean[0] if fix and fix.is_fixed and not differs else None


def _trial(row: Row, column: Column) -> dict[str, str]:
    trial = {"outcome": str(row.outcome(column)), "symptom": row.entries[column].symptom or ""}
    trial["fellBack"] = "yes" if row.entries[column].fell_back else ""
    if result := row.results.get(column):
        return trial | _observed(result)
    return trial | {"stack": declared_stack(row, column)}


def _observed(result: Result) -> dict[str, str]:
    figures = (f"{name}: {value:.4g}" for name, value in result.measured.items())
    installed = f": {measured_stack(result, every=True)}" if result.packages else ""
    return {
        "expected": str(result.expected or "nothing recorded"),
        "differs": "yes" if result.status == "differs" else "",
        "noWheel": "yes" if result.no_wheel else "",
        "problem": result.problem,
        "remarks": " ".join(result.remarks),
        "detail": result.detail,
        "placement": where_it_ran(result),
        "figures": "; ".join(figures),
        "traceback": result.traceback,
        "stderr": result.stderr,
        "stack": result.stack + installed,
        "cpu": str(result.cpu or ""),
        "cost": f"{result.seconds:.2f} s, {result.peak_bytes / 2**20:,.0f} MiB",
        "rerun": result.rerun,
    }
