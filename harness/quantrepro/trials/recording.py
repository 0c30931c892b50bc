"""Merging results into a case's history, unless they contradict the case."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from quantrepro.cache import Cache
from quantrepro.cases.causes import Cause
from quantrepro.cases.facts import Facts
from quantrepro.cases.history import Entry, History, read_histories, read_history, write_history
from quantrepro.cases.module import CaseModule, history_path
from quantrepro.core.columns import held_on
from quantrepro.core.text import one_line, without_folders
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.runtimes import on_runtime
from quantrepro.stacks.spec import Spec, parse_spec_on
from quantrepro.trials.expectation import cpu_fits
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner


@dataclass
class Recording:
    """What became of one case's results."""

    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of some results, by its id, says nothing about the history."""
    objections: list[str] = field(default_factory=list)
    """Why nothing was written."""
    changed: bool = False


def documented_but_unrecorded(trials: Sequence[Planned]) -> list[Planned]:
    """Return the further trials without which these could not be recorded."""
    own = [trial for trial in trials if trial.module.is_on_its_own_runtime]
    chosen = {(trial.module, trial.scenario.name, trial.base.column) for trial in own}
    wanted = {(module, name) for module, name, _ in chosen}
    wanted |= {(module, next(iter(module.case.scenarios))) for module, _ in wanted}
    return [
        trial
        for module, name in sorted(wanted, key=lambda pair: (pair[0].name, pair[1]))
        for stack in map(stack_named, module.scenario(name).documents)
        if (module, name, stack.column) not in chosen
        and stack.column not in module.history.scenarios.get(name, {})
        for trial in plan(
            {module: [module.scenario(name)]}, Spec((on_runtime(stack, module.runtime),))
        )
    ]


def recordable(done: Mapping[Planned, Result]) -> dict[Planned, Result]:
    return {trial: result for trial, result in done.items() if not _unrecordable(trial, result)}


def record(
    runner: Runner,
    module: CaseModule,
    done: Mapping[Planned, Result],
    watched: Mapping[Planned, Facts | None],
) -> Recording:
    """Put a case's results and facts in its history, in place of older ones. All else is kept."""
    own = {trial: result for trial, result in done.items() if trial.module is module}
    found = Recording({r.id: why for trial, r in own.items() if (why := _unrecordable(trial, r))})
    if not (results := [result for result in own.values() if result.id not in found.left_out]):
        return found
    if module.is_on_its_own_runtime:  # on another, a bug of that runtime's may stop any control
        found.objections += _broken_controls(runner, module, results)
    path = history_path(module.path)
    with _locked(runner.engine.cache, path):
        stored = read_histories(path)
        old = stored.get(module.runtime) or History(facts=stored[CPU.name].facts)
        names = dict.fromkeys([*module.case.scenarios, *old.scenarios, *old.facts])
        entries = {name: dict(old.scenarios.get(name, {})) for name in names}
        for result in results:
            entries[result.scenario][result.column] = _entry(module, result)
        facts = old.facts | {t.scenario.name: f for t, f in watched.items() if f and t in own}
        history = History(
            {name: entries[name] for name in names if entries[name]},
            {name: facts[name] for name in names if name in facts},
        ).with_causes(old.causes)
        found.objections += objections(module, history) if module.is_on_its_own_runtime else ()
        found.changed = not found.objections and history != old
        if found.changed:
            write_history(path, history, releases(), module.runtime)
    return found


def _entry(module: CaseModule, result: Result) -> Entry:
    fell_back = result.fell_back and result.verdict == Verdict.UNSUPPORTED
    detail = one_line(without_folders(result.detail), 240) if module.case.survey else ""
    return Entry(result.verdict, result.symptom, fell_back, "" if fell_back else detail)


def record_causes(cache: Cache, module: CaseModule, causes: Sequence[Cause]) -> bool:
    """Put causes in a case's history, in place of older ones. Return whether it changed."""
    path, anew = history_path(module.path), {(c.boundary, s) for c in causes for s in c.scenarios}
    with _locked(cache, path):
        old = read_history(path)
        kept = (c for c in old.causes if anew.isdisjoint((c.boundary, s) for s in c.scenarios))
        history = old.with_causes([*kept, *causes])
        if history != old:
            write_history(path, history, releases())
    return history != old


def _locked(cache: Cache, history: Path) -> AbstractContextManager[None]:
    """Another run may be recording the same case, and neither may lose the other's entries."""
    return cache.locked(f"history-{hashlib.sha256(bytes(history)).hexdigest()[:16]}")


def objections(module: CaseModule, history: History) -> Iterator[str]:
    """Yield the ways in which a history falls short of what its case asserts."""
    for number, scenario in enumerate(module.case.scenarios.values()):
        entries = history.scenarios.get(scenario.name, {})
        for name, verdict in scenario.documents.items() if entries or number == 0 else ():
            entry = entries.get(stack_named(name).column)
            if entry is None or entry.verdict != verdict:
                found = f"it is `{entry.verdict}`" if entry else "there is no verdict yet"
                yield f"{scenario.name} must be `{verdict}` on {name}, and {found}"
        cured = {c: e.verdict for c, e in history.scenarios.get(scenario.cures or "", {}).items()}
        own = {c: e.verdict for c, e in entries.items() if e.verdict != Verdict.UNSUPPORTED}
        if Verdict.REPRODUCED in map(cured.get, own) and not held_on(cured, own):
            yield f"{scenario.name} is not `clean` on any release where {scenario.cures} reproduces"


def _unrecordable(trial: Planned, result: Result) -> str | None:
    if result.verdict == Verdict.ERROR:
        return "there was no answer"
    if result.no_wheel:
        return "it cannot run here" if trial.base.runs_on else "there is no wheel for this platform"
    if len(set(result.repeats)) > 1:
        return "the verdict is unstable"
    if result.cpu and not cpu_fits(trial, result.cpu):
        return f"its history is that of a CPU with {dict(trial.scenario.cpu)}"
    return None


def _broken_controls(runner: Runner, module: CaseModule, results: list[Result]) -> Iterator[str]:
    """Yield an objection for each control that passes nowhere.

    Another bug may stop it on the releases just run, so it is then tried on the scenario's edges
    and on the latest release.
    """
    for name, scenario in module.case.scenarios.items():
        tried = {r.column: r.control for r in results if r.scenario == name and r.control}
        if tried and "passed" not in tried.values():
            more = [
                t
                for ort in ("latest", "edges")
                for t in plan({module: [scenario]}, parse_spec_on(ort, [module.runtime]))
            ]
            if not any(runner.control_passes(t) for t in more if t.base.column not in tried):
                *_, last = tried.values()
                yield f"the control of {name} passes on no release tried: it {last}"
