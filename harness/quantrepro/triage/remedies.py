"""The usual remedies, tried on a model that fails. Only one that worked is ever named."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from quantrepro.core.columns import Column
from quantrepro.engine.sweep import sweep
from quantrepro.guest.drift import ENUMS
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Options
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.recipes import ModelInput


@dataclass(frozen=True)
class Remedies:
    column: Column
    tried: int
    limit: float
    worked: dict[str, float]
    """The error after each change, as the reporter would write it. The most accurate is first."""


def try_remedies(experiment: Experiment, failing: TriageTrial) -> Remedies:
    given, engine = experiment.request.given, experiment.engine
    assert isinstance(given, ModelInput)
    operators = frozenset(node.op_type for node in nodes_of(given.model.proto.graph))
    recipes = dict(_candidates(given.recipe, operators))

    def attempt(change: str) -> tuple[str, TriageTrial]:
        return change, experiment.trial(failing.column, failing.stack, recipes[change])

    tasks = {failing.stack: [partial(attempt, change) for change in recipes]}
    limit, worked = min(given.recipe.tolerance, failing.cured_below), []
    with engine.progress(f"Trying {len(recipes)} remedies on {failing.column}") as update:
        for done, (change, trial) in enumerate(
            sweep(engine, tasks, experiment.request.options.jobs), 1
        ):
            if trial.passed and trial.error is not None and trial.error <= limit:
                worked.append((trial.error, change))
            update(done, len(recipes))
    return Remedies(failing.column, len(recipes), limit, {c: error for error, c in sorted(worked)})


def _candidates(recipe: Recipe, operators: frozenset[str]) -> Iterator[tuple[str, Recipe]]:
    if recipe.pre_process is None:
        yield "quant_pre_process(...) first", replace(recipe, pre_process={})
    skipping = replace(recipe, pre_process={"skip_symbolic_shape": True})
    yield "quant_pre_process(..., skip_symbolic_shape=True) first", skipping
    for change in recipe.transform.remedies(recipe.options, operators):
        if not change.items() <= recipe.options.items():
            yield _spelt(change), replace(recipe, options={**recipe.options, **change})
    for mode, kept, added in recipe.transform.alternatives(recipe.options):
        other = replace(recipe, mode=mode, options={**kept, **added})
        yield f"{other.transform.function}(..., {_spelt(added)}) instead", other


def _spelt(change: Options) -> str:
    return ", ".join(
        f"{key}={ENUMS[key]}.{value}" if key in ENUMS else f"{key}={value}"
        for key, value in change.items()
    )
