"""The steps of triage for a model."""

import tempfile
from dataclasses import replace
from pathlib import Path

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import emulator
from quantrepro.guest.check_options import Baseline
from quantrepro.guest.files import QUANTIZED_FOLDER
from quantrepro.guest.runtimes import CPU
from quantrepro.triage.blame import blame_boundaries
from quantrepro.triage.listener import Listener
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.pins import try_without_pins
from quantrepro.triage.release_sweep import ReleaseSweep, refuse_if_unfit, release_sweep
from quantrepro.triage.remedies import Remedies, try_another_release, try_usual_changes
from quantrepro.triage.request import Request
from quantrepro.triage.result import MadeModel, Triage
from quantrepro.triage.short_search import ShortSearch
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput

_WORTH_TIMING = 0.001
"""The seconds for a batch from which the leading releases are timed unasked. Below that, the time
is mostly the overhead of a call."""


def triage_model(engine: Engine, given: ModelInput, found: Triage, listener: Listener) -> None:
    request = found.request
    if not (experiment := _prepare(ModelExperiment.of(engine, request, given), found)):
        return
    with release_sweep(experiment, found) as sweep:
        _run_leading(experiment, sweep)
        if _seeks_other_than_numbers(found):
            experiment = experiment.checking(allow_saturation=True)
            sweep.run(experiment, [trial.column for trial in found.trials if trial.saturates])
        sweep.run_the_rest(experiment, listener.first_news)
    verdicts = found.verdicts
    found.without_pins = try_without_pins(experiment, verdicts)
    if request.options.spans_only:
        return
    if request.runtime == CPU.name:  # another runtime's faults follow none of Python's packages
        found.blames += blame_boundaries(experiment, verdicts)
    if given.recipe.quantizes and (symptom := verdicts.main_symptom):
        listener.verdict(found)
        _try_remedies(experiment, verdicts.example(symptom), found, listener)
    elif given.has_float_model and (costly := found.costly):
        listener.verdict(found)
        _try_improvements(experiment, costly, found, listener)


def _try_remedies(
    experiment: ModelExperiment, failing: TriageTrial, found: Triage, listener: Listener
) -> None:
    experiment = experiment.checking(allow_saturation=not failing.wrong_numbers)
    recipe = experiment.given.recipe
    limit = None if recipe.tolerance is None else min(recipe.tolerance, failing.cured_below)
    found.remedies = remedies = Remedies(failing.column, recipe, limit)
    if failing.wrong_numbers:
        ShortSearch(experiment, failing, remedies, listener.search).for_accuracy()
    else:
        try_usual_changes(experiment, failing, remedies)
    try_another_release(experiment, failing, found.verdicts, remedies)


def _try_improvements(
    experiment: ModelExperiment, passing: TriageTrial, found: Triage, listener: Listener
) -> None:
    """Try to make a sound model smaller or, if it is small enough, faster."""
    aim = "smaller" if passing.could_be_smaller else "faster"
    if not (passing.could_be_smaller or passing.is_slower):
        return
    found.remedies = Remedies(passing.column, experiment.given.recipe, aim=aim)
    search = ShortSearch(experiment.of_the_float_model(), passing, found.remedies, listener.search)
    if passing.could_be_smaller:
        search.for_size()
    else:
        search.for_speed()


def _prepare(experiment: ModelExperiment, found: Triage) -> ModelExperiment | None:
    """Make what all the trials share. If they need it and it fails, that is all that is found."""
    shipping, stacks = found.request.shipping, list(experiment.stacks.values())

    def stop_at(trial: TriageTrial) -> None:
        refuse_if_unfit(experiment, [trial])
        found.stop_at(trial)

    if quantizer := shipping.quantize_on:
        stack = experiment.stack_like(quantizer)
        with experiment.engine.progress(f"Quantizing on {stack.column}"):
            failed = experiment.quantize_once(stack, experiment.given.recipe)
        if failed:
            stop_at(failed)
            return None
        if shipping.options.save:
            found.made = MadeModel(quantizer.column, experiment.staged.folder / QUANTIZED_FOLDER)
    # One file that passes on each release may still give other answers on each.
    if not (shipping.baseline or (shipping.one_file and stacks[1:])):
        return experiment
    stack = experiment.stack_like(shipping.baseline) if shipping.baseline else stacks[-1]
    with experiment.engine.progress(f"Running {stack.column}"):
        trial = experiment.take_baseline(stack)
    if trial.seen.trouble and shipping.baseline:
        stop_at(trial)
        return None
    if trial.seen.trouble:
        return experiment
    found.baseline = stack.column
    error = trial.error if experiment.given.has_float_model else None
    return experiment.checking(baseline=Baseline(stack.column, bool(shipping.baseline), error))


def _run_leading(experiment: ModelExperiment, sweep: ReleaseSweep) -> None:
    """With `--save`, keep the model of the first of them that makes one."""
    found, scratch = sweep.found, experiment.engine.cache.scratch
    saving = sweep.leading if found.request.shipping.options.save and not found.made else []
    kept = {column: Path(tempfile.mkdtemp(dir=scratch), "outbox") for column in saving}
    keep_in = {experiment.stacks[column]: folder for column, folder in kept.items()}
    if experiment.options.time_from is None and _is_worth_timing(found.request):
        experiment = experiment.checking(time_from=_WORTH_TIMING)
    sweep.run(replace(experiment, keep_in=keep_in), sweep.leading)
    made = (MadeModel(column, folder / QUANTIZED_FOLDER) for column, folder in kept.items())
    found.made = found.made or next((each for each in made if each.folder.exists()), None)


def _is_worth_timing(request: Request) -> bool:
    return not (request.options.spans_only or request.lacks_float_model or emulator())


def _seeks_other_than_numbers(found: Triage) -> bool:
    """Whether `--match` or the reported release names a symptom other than wrong numbers."""
    if found.request.match:
        return not any(trial.saturates and trial.matched is not None for trial in found.trials)
    reported = [trial for trial in found.trials if trial.column == found.request.reported]
    return any(trial.failed and not trial.wrong_numbers for trial in reported)
