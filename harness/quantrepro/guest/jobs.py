"""The functions that the host asks a worker to call.

Each takes `notes` first: a dict that reaches the host as JSON however the call ends, short of a
crash.
"""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from quantrepro.guest.case import Model
from quantrepro.guest.loading import load_module
from quantrepro.guest.models import too_new
from quantrepro.guest.outcomes import Unsupported
from quantrepro.guest.trial import Trial

MODEL_FILE = "model.onnx"


def build_model(notes: dict[str, Any], module: str, model: str, folder: str) -> None:
    load_module(Path(module)).case.models[model].build(Path(folder, MODEL_FILE))


def run_scenario(notes: dict[str, Any], module: str, scenario: str, control: bool) -> None:
    chosen = load_module(Path(module)).case.scenarios[scenario]
    body = chosen.control if control and not isinstance(chosen.control, Model) else chosen.body
    with noted_trial(notes, Path(MODEL_FILE).resolve()) as trial:
        body(trial)


def cpu_flags(notes: dict[str, Any]) -> None:
    """Ask the CPU itself, through numpy: under an emulator, /proc describes the real one."""
    import numpy as np

    core = np._core if np.__version__ >= "2" else np.core  # type: ignore[attr-defined]
    features = core._multiarray_umath.__cpu_features__
    notes["flags"] = [flag for flag, present in features.items() if present]


@contextmanager
def noted_trial(notes: dict[str, Any], model: Path) -> Iterator[Trial]:
    """A trial whose evidence is noted, and which is unsupported if it fails on too new a model."""
    trial = Trial(model)
    summary = trial.summary(model)
    try:
        yield trial
    except Unsupported:
        raise
    except Exception:
        if reason := too_new(summary):
            raise Unsupported(reason) from None
        raise
    finally:
        # JSON has no infinity; the failure's message has the figure.
        measured = {k: float(v) for k, v in trial.measured.items() if abs(v) < float("inf")}
        notes.update(compared=trial.compared, measured=measured)
