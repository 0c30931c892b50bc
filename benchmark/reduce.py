"""Time `quantrepro reduce` and `polygraphy debug reduce` on resnet50_dag's face detector.

Arguments choose among the parts: quantrepro, wide, bisect and linear. The default is all of them.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

import onnx
import psutil

from quantrepro.cases.module import SHIPPED, load_case
from quantrepro.core.cpu import native_cpu
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.engine.processes import family
from quantrepro.guest.files import MODEL_FILE
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import Stack
from quantrepro.trials.models import Models

RELEASE, JOBS, ROUNDS = "1.11.0", 2, 5
IMAGE = "[1,3,128,128]"
POLYGRAPHY = Stack(
    "polygraphy-0.53.6",
    python="3.11",
    requires=("polygraphy==0.53.6", "onnx-graphsurgeon", "onnx", "onnxruntime", "colored"),
    as_of=date(2026, 11, 15),
)

CHECK = """
import sys
import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, quantize_static

def made_up(value):
    tensor = value.type.tensor_type
    numbers = np.random.RandomState(0).standard_normal([d.dim_value for d in tensor.shape.dim])
    return np.asarray(numbers, onnx.mapping.TENSOR_TYPE_TO_NP_TYPE[tensor.elem_type])

class Reader(CalibrationDataReader):
    batches = iter([{value.name: made_up(value) for value in onnx.load(sys.argv[1]).graph.input}])

    def get_next(self):
        return next(self.batches, None)

quantize_static(sys.argv[1], "quantized.onnx", Reader(), optimize_model=False)
"""
"""Polygraphy's check script. It calibrates on one batch, and runs no model afterwards."""

WIDE = f"""
from pathlib import Path
from quantrepro import Case, Crashes
from quantrepro.guest.loading import load_module

case = Case(url=None, reported_on="{RELEASE}")

@case.model(stack="torch-1.9.0", memory_gib=3)
def detector(path):
    reported = load_module(Path({str(SHIPPED / "resnet50_dag.py")!r}))
    reported.export_detector(path, (256, 512, 1024, 2048))

@case.scenario(detector, symptom=Crashes())
def never_run(trial): ...
"""


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int
    """Resident in the command and all its descendants together. Shared pages count in each."""
    nodes: int


def measure(command: Sequence[str | Path], *, memory: bool = False) -> Measured:
    """Run a command that writes small.onnx into its working folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        Path(folder, "check.py").write_text(CHECK)
        variables = {**os.environ, **worker_variables()}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in family(process.pid)))
            time.sleep(0.02)
        if process.wait():
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-4000:]}")
        return Measured(time.perf_counter() - began, peak, nodes_in(Path(folder, "small.onnx")))


def nodes_in(model: Path) -> int:
    return len(onnx.load(model).graph.node)


def quantrepro(model: Path) -> list[str | Path]:
    call = ["--static", "--option=optimize_model=False", f"--shape=image={IMAGE}"]
    command: list[str | Path] = [sys.executable, "-m", "quantrepro", "reduce", model]
    return [*command, f"--ort={RELEASE}", *call, f"--jobs={JOBS}", "-o", "small.onnx"]


def polygraphy(engine: Engine, model: Path, mode: str) -> list[str | Path]:
    program = engine.stacks.get(POLYGRAPHY).python
    return [
        *(program, program.with_name("polygraphy"), "debug", "reduce", model, f"--mode={mode}"),
        *("-o", "small.onnx", f"--model-input-shapes=image:{IMAGE}"),
        *("--fail-regex", "Graph is not a DAG", "--check"),
        *(engine.stacks.get(stack_named(RELEASE)).python, "check.py", "polygraphy_debug.onnx"),
    ]


def built(engine: Engine, case: Path, name: str) -> Path:
    module = load_case(case)
    return Models(engine).get(module, module.case.models[name]) / MODEL_FILE


def show(name: str, runs: Sequence[Measured]) -> float:
    seconds = [run.seconds for run in runs]
    spread = f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(runs) > 1 else ""
    print(f"{statistics.median(seconds):7.2f} s  {name}{spread}: {runs[0].nodes} nodes", flush=True)
    return statistics.median(seconds)


def judge(figure: str, target: str, met: bool) -> None:
    print(f"{figure}: {target}, {'met' if met else 'MISSED'}", flush=True)


def full_width(engine: Engine) -> None:
    with engine.cache.folder() as folder:
        (folder / "full_width.py").write_text(WIDE)
        model = built(engine, folder / "full_width.py", "detector")
    run = measure(quantrepro(model), memory=True)
    show(f"quantrepro at full width, {model.stat().st_size / 1e6:.0f} MB", [run])
    met = run.seconds < 120 and run.peak_bytes < 2e9
    judge(f"{run.peak_bytes / 1e9:7.2f} GB at the peak", "under 2 GB and two minutes", met)


def main() -> None:
    parts, seconds = sys.argv[1:] or ["quantrepro", "wide", "bisect", "linear"], {}
    with Engine() as engine:
        model = built(engine, SHIPPED / "resnet50_dag.py", "face_detector")
        print(f"{nodes_in(model)} nodes on {RELEASE}, on {native_cpu()}", flush=True)
        measure(quantrepro(model))  # compiles the bytecode of the stack that both sides use
        for part in parts:
            if part == "wide":
                full_width(engine)
            elif part == "quantrepro":
                seconds[part] = show(part, [measure(quantrepro(model)) for _ in range(ROUNDS)])
            else:
                command = polygraphy(engine, model, part)
                seconds[part] = show(f"Polygraphy, {part}", [measure(command)])
    if {"linear", "quantrepro"} <= set(seconds):
        ratio = seconds["linear"] / seconds["quantrepro"]
        judge(f"{ratio:7.2f}×  Polygraphy, linear / quantrepro", "at least 15", ratio >= 15)


if __name__ == "__main__":
    main()
