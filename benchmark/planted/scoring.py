"""Generate seeds, and get quantrepro's verdict on the sound and the planted model of each."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from quantrepro.engine.engine import Engine
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import AlreadyQuantized
from quantrepro.stacks.declared import stack_named
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.request import Options, Request
from quantrepro.trials.model_input import read_input

RELEASE = "1.32.0"
STRONG = 4  # a fault is strong if it multiplies the sound model's error by this much


class Truth(msgspec.Struct, frozen=True):
    """What scoring needs of a seed's truth.json."""

    seed: int
    family: str
    fault: str
    where: str
    operators: list[str]
    sound_error: float
    planted_error: float


@dataclass(frozen=True)
class Outcome:
    """`sound` and `planted` are each a verdict and its detail."""

    truth: Truth
    sound: tuple[str, str]
    planted: tuple[str, str]

    @property
    def strong(self) -> bool:
        return self.truth.planted_error >= STRONG * self.truth.sound_error

    @property
    def missed(self) -> bool:
        return self.strong and self.planted[0] != "reproduced"

    @property
    def accused(self) -> bool:
        return self.sound[0] != "clean" and not self.hardly_quantized

    @property
    def hardly_quantized(self) -> bool:
        """Such a model may not be called `clean`, and is accused of nothing."""
        return self.sound[1].startswith("almost nothing was quantized")


def outcomes(engine: Engine, first: int, count: int, folder: Path) -> Iterator[Outcome]:
    """Generate the seeds in `folder`, and yield the outcome of each."""
    generate(engine, first, count, folder)
    for seed in range(first, first + count):
        files = folder / str(seed)
        yield Outcome(
            msgspec.json.decode((files / "truth.json").read_bytes(), type=Truth),
            verdict(engine, files, "sound.onnx"),
            verdict(engine, files, "planted.onnx"),
        )


def generate(engine: Engine, first: int, count: int, folder: Path) -> None:
    python = engine.stacks.get(stack_named(RELEASE)).python
    arguments = [str(first), str(count), str(folder.resolve())]
    subprocess.run(
        [python, "-B", "-m", "benchmark.planted.making", *arguments],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "ORT_DISABLE_TELEMETRY": "1"},
        check=True,
    )


def verdict(engine: Engine, folder: Path, model_name: str) -> tuple[str, str]:
    """Return the verdict and detail of `triage MODEL --reference float.onnx`, on its data."""
    apart = folder / "evaluation.npz"
    files = folder / "data.npz", apart if apart.exists() else None, folder / "float.onnx"
    given = read_input(folder / model_name, Recipe(AlreadyQuantized.name), *files)
    request = Request(given, Options(ort=RELEASE, spans_only=True))
    stack = stack_named(RELEASE)
    trial = ModelExperiment.of(engine, request, given).trial(stack.column, stack)
    return Verdicts([trial], None, None).on(stack.column), trial.detail
