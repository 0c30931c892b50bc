"""The jobs that try a draft of `small.py` on its release, before anyone is given it."""

from __future__ import annotations

import runpy
from contextlib import suppress
from pathlib import Path
from typing import Any

from quantrepro.guest.call_source import QUANTIZED_FILE
from quantrepro.guest.files import MODEL_FILE, outbox, save_batches
from quantrepro.guest.observing import stage
from quantrepro.guest.outputs import as_array
from quantrepro.guest.trial import Trial
from quantrepro.judge.observation import Stage

SCRIPT_FILE, EXPECTED = "small.py", "expected"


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
