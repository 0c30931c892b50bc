"""Generate seeds, and get quantrepro's verdict on the sound and the planted model of each."""

import contextlib
import io
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from quantrepro.commands import run_command
from quantrepro.engine.engine import Engine
from quantrepro.stacks.declared import stack_named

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
        return self.sound[0] != "clean"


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
    """Return triage's verdict on one of a seed's quantized models, and its detail."""
    arguments = ["triage", str(folder / model_name), "--reference", str(folder / "float.onnx")]
    arguments += ["--data", str(folder / "data.npz"), "--ort", RELEASE, "--spans-only"]
    if (evaluation := folder / "evaluation.npz").exists():
        arguments += ["--eval-data", str(evaluation)]
    with engine.cache.folder() as scratch:
        answer, printed = scratch / "answer.jsonl", io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            status = run_command([*arguments, "--json", str(answer)])
        if status == 130:
            raise KeyboardInterrupt
        if not answer.exists():
            return "error", printed.getvalue().strip()
        line = json.loads(answer.read_text().splitlines()[0])
    return line["verdict"], line.get("detail") or ""
