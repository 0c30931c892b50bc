"""Look for forms of each bug that its case's scenarios do not cover.

It varies the format, the types, the calibration method and the neighbours. A form is listed if it
shows the bug on a release where the case calls it fixed, or reaches a live bug by another path.
It exits with 1 if it lists any.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import onnx

from benchmark.neighbours import Neighbour, neighbours_in, with_neighbour
from quantrepro.cases.catalog import select
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import scenarios_showing
from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.guest.case import Model
from quantrepro.guest.files import MODEL_FILE
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.symptoms import WrongNumbers
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.spec import Spec
from quantrepro.trials.forms import other_forms
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.runner import Runner, judge_trial


class Uncovered(NamedTuple):
    trial: Planned
    form: str
    detail: str


def fixed_on(module: CaseModule, scenario: str) -> list[Column]:
    """Return the releases that fix a scenario, and the latest if it is clean there.

    One on which another scenario has the same symptom is left out, since it is not called fixed.
    """
    history, symptom = module.history, {*module.scenario(scenario).symptom.parts()}
    fixes = [each.after for each in history.boundaries(scenario) if each.change == "fixed"]
    return [
        release
        for release in dict.fromkeys([*fixes, releases()[-1]] if fixes else ())
        if history.expected(scenario, release) == Verdict.CLEAN
        if all(
            symptom.isdisjoint(module.scenario(other).symptom.parts())
            for other in scenarios_showing(module, release)
        )
    ]


def forms_that_outlive_a_fix(runner: Runner, trial: Planned) -> list[Uncovered]:
    shown = [
        *map(str, runner.forms_that_show(trial)),
        *map(str, neighbours_that_show(runner, trial)),
    ]
    return [Uncovered(trial, form, "called fixed") for form in shown]


def neighbours_that_show(runner: Runner, trial: Planned) -> Iterator[Neighbour]:
    """Without a control, a new node's own error could pass for wrong numbers."""
    scenario, folder = trial.scenario, runner.models.get(trial.module, trial.scenario.model)
    if (facts := trial.module.history.facts.get(scenario.name)) and facts.invalid_model:
        return
    if [file.name for file in folder.iterdir()] != [MODEL_FILE]:
        return
    by_numbers = any(isinstance(part, WrongNumbers) for part in scenario.symptom.parts())
    model = onnx.load(folder / MODEL_FILE)
    for neighbour in neighbours_in(model, keeping_values=by_numbers and not scenario.control):
        observe = partial(_observe_with, runner, trial, neighbour)
        seen = observe(scenario.model, control=False)
        if not (seen and judge_trial(trial, seen).verdict == Verdict.REPRODUCED):
            continue
        control = observe(scenario.models[-1], control=True) if scenario.control else None
        is_trusted = control or not (scenario.control and by_numbers)
        if is_trusted and judge_trial(trial, seen, control).verdict == Verdict.REPRODUCED:
            yield neighbour


def _observe_with(
    runner: Runner, trial: Planned, neighbour: Neighbour, model: Model, *, control: bool
) -> Observation | None:
    own = onnx.load(runner.models.get(trial.module, model) / MODEL_FILE)
    if not (variant := with_neighbour(own, neighbour)):
        return None
    with runner.engine.cache.folder() as folder:
        onnx.save(variant, folder / MODEL_FILE)
        job = replace(runner.job(trial, control=control), files=Path(folder))
        return runner.engine.observe(trial.stack, job)


def other_paths(runner: Runner, trials: Sequence[Planned]) -> list[Uncovered]:
    """`trials` are all those of a case that show its bug on the latest release."""
    facts = {trial: trial.module.history.facts.get(trial.scenario.name) for trial in trials}
    asked = {t: {*f.steps, *f.options} if f else set() for t, f in facts.items()}
    paths = {trial: _path(trial, runner.observe(trial), asked[trial]) for trial in trials}
    covered = {(name, *paths[t]) for t in trials for name, _ in t.module.symptoms_of(t.scenario)}
    found = []
    for trial, own in facts.items():
        for form in other_forms(trial.scenario, own) if own else ():
            judgement, seen = runner.try_form(trial, form)
            changed = {f"{key}={value}" for key, value in form.options.items()} | {form.method}
            kept = {each for each in asked[trial] if each.partition("=")[0] not in form.options}
            path = _path(trial, seen, changed | (kept - {"static", "dynamic"}))
            shown = (str(judgement.symptom), *path)
            if judgement.verdict == Verdict.REPRODUCED and shown not in covered:
                covered.add(shown)
                found.append(Uncovered(trial, str(form), f"another path: {' '.join(path[:4])}"))
    return found


def _path(trial: Planned, seen: Observation, asked: set[str]) -> tuple[str, ...]:
    """An exception of the quantizer has its functions. Any other symptom has its quantizer, unless
    it lies in the calibration, which comes before those part.
    """
    if seen.failure and seen.stage == Stage.QUANTIZE:
        outward = reversed(seen.failure.functions)
        inner = takewhile(lambda name: name not in ("quantize_static", "quantize_dynamic"), outward)
        return "static" if "static" in asked else "dynamic", *inner
    facts = trial.module.history.facts.get(trial.scenario.name)
    if facts and any(each.lower().startswith("calib") for each in facts.triggers):
        return ()
    quantizer = "QOperator" if "quant_format=QOperator" in asked else "QDQ"
    return (quantizer if "static" in asked else "dynamic",)


def _trials(module: CaseModule, scenario: str, columns: Sequence[Column]) -> list[Planned]:
    chosen = module.scenario(scenario)
    spec = Spec(tuple(map(stack_named, columns)))
    return (
        plan({module: [chosen]}, spec)
        if chosen.quick and not (chosen.cures or chosen.same_as)
        else []
    )


def fixed_trials(module: CaseModule) -> list[Planned]:
    names = module.case.scenarios
    return [trial for name in names for trial in _trials(module, name, fixed_on(module, name))]


def live_trials(module: CaseModule) -> list[Planned]:
    latest = releases()[-1]
    return [
        t for name in scenarios_showing(module, latest) for t in _trials(module, name, [latest])
    ]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.audit", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every bug of the CPU's")
    parser.add_argument("--jobs", type=int)
    arguments, count = parser.parse_args(), 0
    bugs = [m for m in select(arguments.cases).cases if m.case.bug and m.runtime == "cpu"]
    with Engine() as engine:
        runner, fixed = Runner(engine), [trial for module in bugs for trial in fixed_trials(module)]
        tasks = [(t.stack, partial(forms_that_outlive_a_fix, runner, t)) for t in fixed]
        live = list(filter(None, map(live_trials, bugs)))
        tasks += [(some[0].stack, partial(other_paths, runner, some)) for some in live]
        for found in sweep(engine, by_stack(tasks), arguments.jobs):
            count += len(found)
            for trial, form, detail in found:
                name = f"{trial.module.name}::{trial.scenario.name}"
                print(f"{name} on {trial.base.column}, {detail}: {form}", flush=True)
    claims = {(trial.module.name, trial.base.column) for trial in fixed}
    print(
        f"{count} forms are not covered. Tried: {len(claims)} releases on which "
        f"{len({name for name, _ in claims})} cases are called fixed, and {len(live)} live bugs."
    )
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
