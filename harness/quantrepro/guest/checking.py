"""The jobs for a user's model: trying a recipe on it, and tracing its tensors."""

from __future__ import annotations

import shutil
from itertools import chain
from pathlib import Path
from typing import Any

from quantrepro.guest.check_options import CheckOptions
from quantrepro.guest.divergence import exposing
from quantrepro.guest.files import (
    DATA_FILE,
    MODEL_FILE,
    QUANTIZED_FOLDER,
    outbox,
    read_batches,
    read_given_data,
    save_batches,
    storable,
)
from quantrepro.guest.models import external_files, file_size
from quantrepro.guest.numbers.measures import relative_error
from quantrepro.guest.numbers.network import Feeds, Network
from quantrepro.guest.numbers.sizes import bulk_of
from quantrepro.guest.observing import Mismatch, stage, time_limit
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import run_recipe
from quantrepro.guest.runtimes import SessionSettings
from quantrepro.guest.transforms import Options
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.judge.figures import NOT_SMALLER, SIZE_RATIO
from quantrepro.judge.observation import Observation, Stage

_FLOAT_ERROR = 0.05
"""An NPU computes a float model in half precision."""


def check_model(record: Observation, recipe: dict[str, Any], options: dict[str, Any]) -> None:
    """Try a recipe on the model and the data in the working folder."""
    chosen, checks = Recipe(**recipe), CheckOptions.from_json(options)
    model, given = Path(MODEL_FILE).resolve(), read_given_data()
    observing = observed_trial(record, model, given.quantized, excuses=not checks.must_load)
    with time_limit(chosen.seconds), observing as trial:

        def when_made(quantized: Path) -> None:
            if quantized != model:
                with stage(Stage.COMPARE):
                    _note_size(trial, quantized)
                    if checks.hand_back_model:
                        hand_back(quantized)

        run_recipe(trial, chosen, given, checks, when_made)


def check_float_model(record: Observation) -> None:
    with observed_trial(record, Path(MODEL_FILE).resolve()) as trial:
        run_in_float(trial, read_given_data().evaluation)


def run_in_float(trial: Trial, batches: Feeds) -> None:
    """Hold the trial's runtime to the CPU's outputs, on the float model."""
    expected = trial.run_reference(batches)
    with stage(Stage.RUN):
        session = trial.runtime.open(trial.model, SessionSettings(throwaway=True))
        actual = [session.run(None, batch) for batch in expected.batches]
    for got, wanted in zip(chain(*actual), chain(*expected.outputs)):
        if not relative_error(got, wanted) <= _FLOAT_ERROR:
            raise Mismatch("the float model's outputs are wrong")


def default_options(mode: str) -> Options:
    return Recipe(mode).transform.defaults()


def trace(names: list[str]) -> None:
    """Hand back these tensors of the model: a file for each batch, keyed by place in `names`."""
    import numpy as np

    model = exposing(Path(MODEL_FILE).resolve(), names)
    for number, batch in enumerate(read_batches(Path(DATA_FILE))):
        arrays = {
            str(place): storable(value)
            for place, value in enumerate(Trial(model).run(model, batch, optimize=False))
            if isinstance(value, np.ndarray)
        }
        save_batches(outbox() / f"{number}.npz", [arrays])


def _note_size(trial: Trial, quantized: Path) -> None:
    ratio = trial.measured[SIZE_RATIO] = file_size(quantized) / file_size(trial.model)
    if ratio >= NOT_SMALLER:
        trial.record.bulk = bulk_of(Network(quantized), Network(trial.model))


def hand_back(quantized: Path) -> None:
    copies = {file: file.relative_to(quantized.parent) for file in external_files(quantized)}
    for file, name in {quantized: Path(MODEL_FILE), **copies}.items():
        (outbox() / QUANTIZED_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, outbox() / QUANTIZED_FOLDER / name)
