"""Merging results into a case's history, unless they contradict the case."""

from collections.abc import Iterator, Sequence

from quantrepro.cases.history import Entry, History
from quantrepro.cases.module import CaseModule
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import stack_named
from quantrepro.trials.expectation import cpu_fits
from quantrepro.trials.plan import Planned
from quantrepro.trials.result import Result


def unrecordable(trial: Planned, result: Result) -> str | None:
    """Why a result says nothing about the release's history, if it does not."""
    if result.verdict == Verdict.ERROR:
        return "there was no answer"
    if result.no_wheel:
        return "there is no wheel for this platform"
    if len(set(result.repeats)) > 1:
        return "the verdict is unstable"
    if result.cpu and not cpu_fits(trial, result.cpu):
        return f"its history is that of a CPU with {dict(trial.scenario.cpu)}"
    return None


def merged(module: CaseModule, results: Sequence[Result]) -> History:
    """The history with these results in place of older ones. All else in it is kept."""
    old = module.history.scenarios
    entries = {name: dict(old.get(name, {})) for name in [*module.case.scenarios, *old]}
    for result in results:
        entries[result.scenario][result.column] = Entry(result.verdict, result.symptom)
    return History({name: found for name, found in entries.items() if found})


def objections(module: CaseModule, history: History) -> Iterator[str]:
    """The ways in which a history falls short of what its case asserts."""
    for number, scenario in enumerate(module.case.scenarios.values()):
        entries = history.scenarios.get(scenario.name, {})
        for name, verdict in scenario.documents.items() if entries or number == 0 else ():
            entry = entries.get(stack_named(name).column)
            if entry is None or entry.verdict != verdict:
                found = f"it is `{entry.verdict}`" if entry else "there is no verdict yet"
                yield f"{scenario.name} must be `{verdict}` on {name}, and {found}"
        cured = history.scenarios.get(scenario.cures or "", {})
        tried = [c for c in entries if c in cured and cured[c].verdict == Verdict.REPRODUCED]
        tried = [c for c in tried if entries[c].verdict != Verdict.UNSUPPORTED]
        if tried and not any(entries[column].verdict == Verdict.CLEAN for column in tried):
            yield f"{scenario.name} is not `clean` on any release where {scenario.cures} reproduces"
