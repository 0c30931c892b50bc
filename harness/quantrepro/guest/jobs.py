"""The jobs for cases: building a model, and running a scenario."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from quantrepro.guest.case import Model
from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE, outbox
from quantrepro.guest.loading import load_module
from quantrepro.guest.observing import stage
from quantrepro.guest.reads import files_read_by
from quantrepro.guest.trial import run_observed
from quantrepro.judge.observation import Observation, Stage


def build_model(module: str, model: str) -> list[str]:
    """Hand back the model's file and any beside it, and return the user's files that were read."""
    path = outbox() / MODEL_FILE

    def build() -> None:
        with stage(Stage.BUILD):
            load_module(Path(module)).case.models[model].build(path)

    return files_read_by(build, path.parents[1])


def run_scenario(
    record: Observation, module: str, scenario: str, control: bool, **using: object
) -> None:
    with stage(Stage.SCENARIO):
        chosen = load_module(Path(module)).case.scenarios[scenario]
    body = chosen.control if control and not isinstance(chosen.control, Model) else chosen.body
    run_observed(record, lambda trial: body(trial.using(**using)), Path(MODEL_FILE).resolve())


def import_quantizer() -> None:
    with stage(Stage.IMPORT):
        import_module(QUANTIZATION)


def cpu_flags() -> list[str]:
    """Ask the CPU itself, through numpy: under an emulator, /proc describes the real one."""
    import numpy as np

    core = np._core if np.__version__ >= "2" else np.core  # type: ignore[attr-defined]
    features = core._multiarray_umath.__cpu_features__
    return [flag for flag, present in features.items() if present]
