"""The jobs that try a draft of a reproducer's script on its release, before anyone is given it."""

from __future__ import annotations

import runpy
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from quantrepro.guest.call_source import QUANTIZED_FILE
from quantrepro.guest.files import MODEL_FILE, outbox, read_given_data, save_batches
from quantrepro.guest.observing import stage
from quantrepro.guest.outputs import as_array
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import apply_recipe
from quantrepro.guest.runtimes.remote import run_script
from quantrepro.guest.trial import Trial
from quantrepro.judge.observation import Observation, Stage

SCRIPT_FILE, FED, EXPECTED, ACTUAL = "small.py", "fed", "expected", "actual"


def run_draft() -> None:
    with stage(Stage.SCENARIO):
        runpy.run_path(SCRIPT_FILE, run_name="__main__")


def draft_outputs(sessions: list[dict[str, Any]]) -> list[str]:
    """Hand back the reference's outputs, and the quantized model's in each session that works.

    Return what each output is, as `number_assertions.Output` has it.
    """
    script = runpy.run_path(SCRIPT_FILE)
    script["save_model"]()
    model, quantizes = Path(MODEL_FILE).resolve(), "quantize" in script
    batches = [*script["BATCHES"], *filter(None, [script.get("OTHER_BATCH")])]
    trial = Trial(model)
    expected = trial.run_all(model, batches, optimize=quantizes)
    _hand_back(EXPECTED, expected)
    if quantizes:
        script["quantize"](*([script["Reader"]()] if "Reader" in script else []))
    quantized = model.with_name(QUANTIZED_FILE) if quantizes else model
    for number, session in enumerate(sessions):
        with suppress(Exception):  # a session's settings can meet another bug
            _hand_back(str(number), trial.run_all(quantized, batches, **session))
    return [_kind_of(value) for value in expected[0]]


def script_parts(record: Observation, recipe: dict[str, Any], runs: bool) -> None:
    """Hand back the quantized model, its batches, and the outputs that ONNX specifies.

    The actual outputs are those of the trial's runtime if it `runs` them, and else the same.
    """
    trial, given = Trial(Path(MODEL_FILE).resolve(), record), read_given_data()
    quantized = apply_recipe(trial, Recipe(**recipe), given)
    summary, batches = trial.summary(quantized), [dict(batch) for batch in given.evaluation]
    with suppress(Exception):  # an axis may be symbolic in name only
        batches = trial.run_reference(batches).batches
    batches = [summary.fitted(batch) for batch in batches]
    expected = trial.run_all(quantized, batches, as_reference=True)
    shutil.copyfile(quantized, outbox() / MODEL_FILE)
    save_batches(outbox() / f"{FED}.npz", batches)
    _hand_back(EXPECTED, expected)
    _hand_back(ACTUAL, trial.run_all(quantized, batches) if runs else expected)


def run_on_the_runtime(source: str) -> None:
    with stage(Stage.RUN):
        run_script(source)


def _hand_back(name: str, outputs: list[list[Any]]) -> None:
    arrays = ([as_array(value) for value in each] for each in outputs)
    batches = [
        {str(place): y.astype(str) if y.dtype == object else y for place, y in enumerate(each)}
        for each in arrays
    ]
    save_batches(outbox() / f"{name}.npz", batches)


def _kind_of(value: Any) -> str:
    if not isinstance(value, list):
        return "tensor"
    return "maps" if value and isinstance(value[0], dict) else "sequence"
