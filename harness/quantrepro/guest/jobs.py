"""The jobs for cases: building a model, and running a scenario."""

from __future__ import annotations

from pathlib import Path

from quantrepro.guest.case import Model
from quantrepro.guest.files import MODEL_FILE, outbox
from quantrepro.guest.loading import load_module
from quantrepro.guest.observing import stage
from quantrepro.guest.trial import run_observed
from quantrepro.judge.observation import Stage


def build_model(module: str, model: str) -> None:
    """Hand back the model's file, and whatever its function writes beside it."""
    path = outbox() / MODEL_FILE
    with stage(Stage.BUILD):
        load_module(Path(module)).case.models[model].build(path)


def run_scenario(module: str, scenario: str, control: bool) -> None:
    with stage(Stage.SCENARIO):
        chosen = load_module(Path(module)).case.scenarios[scenario]
    body = chosen.control if control and not isinstance(chosen.control, Model) else chosen.body
    run_observed(body, Path(MODEL_FILE).resolve())


def cpu_flags() -> list[str]:
    """Ask the CPU itself, through numpy: under an emulator, /proc describes the real one."""
    import numpy as np

    core = np._core if np.__version__ >= "2" else np.core  # type: ignore[attr-defined]
    features = core._multiarray_umath.__cpu_features__
    return [flag for flag, present in features.items() if present]
