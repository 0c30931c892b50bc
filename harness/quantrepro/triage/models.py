"""The steps of triage for a model."""

import tempfile
from dataclasses import replace
from pathlib import Path

from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import Baseline
from quantrepro.guest.files import QUANTIZED_FOLDER
from quantrepro.judge.figures import SLOWER, TIME_RATIO
from quantrepro.triage.blame import blame_boundaries
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.pins import try_without_pins
from quantrepro.triage.release_sweep import FirstNews, ReleaseSweep, refuse_if_unfit, release_sweep
from quantrepro.triage.remedies import try_improvements, try_remedies
from quantrepro.triage.result import MadeModel, Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput


def triage_model(engine: Engine, given: ModelInput, found: Triage, first_news: FirstNews) -> None:
    request = found.request
    if not (experiment := _prepare(ModelExperiment.of(engine, request, given), found)):
        return
    with release_sweep(experiment, found) as sweep:
        _run_leading(experiment, sweep)
        if _seeks_other_than_numbers(found):
            experiment = experiment.checking(allow_saturation=True)
            sweep.run(experiment, [trial.column for trial in found.trials if trial.saturates])
        sweep.run_the_rest(experiment, first_news)
    if request.shipping.options.speed:
        _time(experiment, found)
    verdicts = found.verdicts
    found.without_pins = try_without_pins(experiment, verdicts)
    if request.options.spans_only:
        return
    found.blames += blame_boundaries(experiment, verdicts)
    if given.recipe.quantizes and (symptom := verdicts.main_symptom):
        found.remedies = try_remedies(experiment, verdicts.example(symptom), verdicts)
    elif given.recipe.quantizes and verdicts.passes:
        found.remedies = try_improvements(experiment, _most_in_need(found))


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
    sweep.run(replace(experiment, keep_in=keep_in), sweep.leading)
    made = (MadeModel(column, folder / QUANTIZED_FOLDER) for column, folder in kept.items())
    found.made = found.made or next((each for each in made if each.folder.exists()), None)


def _seeks_other_than_numbers(found: Triage) -> bool:
    """Whether `--match` or the reported release names a symptom other than wrong numbers."""
    if found.request.match:
        return not any(trial.saturates and trial.matched is not None for trial in found.trials)
    reported = [trial for trial in found.trials if trial.column == found.request.reported]
    return any(trial.failed and not trial.wrong_numbers for trial in reported)


def _time(experiment: ModelExperiment, found: Triage) -> None:
    for trial in found.verdicts.trials.values():
        if trial.seen.compared:
            trial.figures.update(figures := experiment.timed(trial.stack))
            trial.seen.remarks += [] if figures else ["It could not be timed."]
            experiment.engine.release(trial.stack)


def _most_in_need(found: Triage) -> TriageTrial:
    """Return the slowest of the trials that passed, or else the reported or the newest."""

    def need(trial: TriageTrial) -> tuple[float, bool]:
        return max(trial.figures.get(TIME_RATIO, 0), SLOWER), trial.column == found.request.reported

    return max((t for t in reversed(found.verdicts.trials.values()) if t.passed), key=need)
