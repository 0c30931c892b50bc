"""The jobs for a user's model: trying a recipe on it, and tracing its tensors."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from quantrepro.guest.divergence import exposing, first_diverging, rounding_error
from quantrepro.guest.files import DATA_FILE, MODEL_FILE, outbox, read_batches, save_batches
from quantrepro.guest.observing import SEEN, Mismatch
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Options
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.judge.comparison import flattened
from quantrepro.judge.symptoms import WrongNumbers


def check_model(recipe: dict[str, Any], other_shape: bool, locate: bool, weigh: bool) -> None:
    """Run the reference, apply the recipe and compare.

    For wrong numbers, `locate` finds the first tensor that diverges, and `weigh` measures what
    ordinary rounding costs this model.
    """
    chosen, given = Recipe(**recipe), read_batches(Path(DATA_FILE))
    with observed_trial(Path(MODEL_FILE).resolve()) as trial:
        reference = trial.run_reference(given, optimize=chosen.quantizes, other_shape=other_shape)
        model = trial.model
        if chosen.pre_process is not None:
            model = trial.pre_process(**chosen.pre_process)
        if chosen.quantizes:
            model = trial.transform(chosen.mode, given, model, **chosen.options)
        try:
            symptom = WrongNumbers(chosen.transform.wrong_numbers)
            trial.assert_matches(model, reference, tolerance=chosen.tolerance, symptom=symptom)
        except Mismatch:
            found, outputs = SEEN.diagnosis, zip(*reference.outputs[: len(given)])
            with suppress(Exception):  # the numbers are wrong whether or not we can say where
                if locate:
                    first = first_diverging(trial, chosen, model, reference.batches)
                    found.tensor, found.operator = first or (None, None)
            with suppress(Exception):
                found.numbers = min(flattened(output).size for output in outputs)
                if weigh and chosen.quantizes:
                    found.rounding = rounding_error(trial, given)
            raise


def default_options(mode: str) -> Options:
    return Recipe(mode).transform.defaults()


def trace(names: list[str]) -> None:
    """Hand back these tensors of the model: a file for each batch, keyed by place in `names`."""
    import numpy as np

    model = exposing(Path(MODEL_FILE).resolve(), names)
    for number, batch in enumerate(read_batches(Path(DATA_FILE))):
        arrays = {
            str(place): value.astype(str) if value.dtype == object else value
            for place, value in enumerate(Trial(model).run(model, batch, optimize=False))
            if isinstance(value, np.ndarray)
        }
        save_batches(outbox() / f"{number}.npz", [arrays])
