"""Time `quantrepro run --on` beside a plain loop, one trial at a time.

The plain loop quantizes every model in one Python process, or else each in a fork of it, as a trial
does. Then the runtime's process, started once, loads and runs them all in a loop of its own.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from benchmark import work
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.engine.runtime_processes import RuntimeProcess
from quantrepro.guest.runtimes import wire
from quantrepro.guest.runtimes.providers import session_source
from quantrepro.stacks.runtimes import declaration_of
from quantrepro.stacks.spec import parse_one_on
from quantrepro.stacks.stack import Environment

AT_MOST = 1.5
"""Times the loop that forks."""
_WAYS = ("inline", "fork")
_PLAIN = Path(__file__).resolve().parents[1] / "plain.py"
_PYTHON = """\
import base64, numpy as np, onnxruntime as ort
for MODEL in map(base64.b64decode, {models}):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
{session}
    session.run(None, {{"x": np.ones((4, 16), np.float32)}})
"""
_JAVASCRIPT = """\
for (const text of {models}) {{
  const model = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const options = {{ executionProviders: ["{provider}"] }};
  const session = await ort.InferenceSession.create(model, options);
  await session.run({{ x: new ort.Tensor("float32", new Float32Array(64).fill(1), [4, 16]) }});
  await session.release();
}}
"""


def measure(runtimes: Sequence[str], count: int) -> bool:
    ratios = []
    with tempfile.TemporaryDirectory() as scratch, Engine() as engine:
        folder, copies = Path(scratch), max(count // work.REPRODUCERS, 1)
        models = work.write_models(work.write_cases(folder / "cases", copies), folder / "models")
        _run(folder, "cpu")  # which builds the cases' models
        for runtime in runtimes:
            environment = engine.stacks.get(parse_one_on("latest", runtime))
            inline, forked = (_quantizing(environment, way, models * copies) for way in _WAYS)
            running, ours = _running(environment, models * copies, folder), _run(folder, runtime)
            inline, forked = inline + running, forked + running
            ratios.append(ours / forked)
            print(
                f"{runtime}: {ours:.1f} s. A plain loop: {inline:.1f} s ({ours / inline:.2f}). "
                f"One that forks: {forked:.1f} s ({ours / forked:.2f})."
            )
    return max(ratios) <= AT_MOST


def _run(folder: Path, runtime: str) -> float:
    command = [sys.executable, "-m", "quantrepro", "run", "cases", "--ort=latest", "--jobs=1"]
    started = time.perf_counter()
    # No history is recorded, so it exits with 1.
    subprocess.run([*command, f"--on={runtime}"], cwd=folder, capture_output=True, check=False)
    seconds, lines = time.perf_counter() - started, folder / "quantrepro-report/results.jsonl"
    assert all(json.loads(line)["verdict"] != "error" for line in lines.read_text().splitlines())
    return seconds


def _quantizing(environment: Environment, way: str, models: Sequence[Path]) -> float:
    variables, started = {**os.environ, **worker_variables()}, time.perf_counter()
    command = [environment.python, _PLAIN, way, "--save", *models]
    subprocess.run(list(map(str, command)), env=variables, check=True, capture_output=True)
    return time.perf_counter() - started


def _running(environment: Environment, models: Sequence[Path], folder: Path) -> float:
    stack, launch, started = environment.stack, environment.launch, time.perf_counter()
    assert launch
    files = (model.with_suffix(".quantized").read_bytes() for model in models)
    texts = json.dumps([base64.b64encode(file).decode() for file in files])
    if declaration_of(stack.runtime).kind in ("node", "chromium"):
        source = _JAVASCRIPT.format(models=texts, provider="webgpu" if launch.build else "wasm")
    else:
        session = indent(session_source(stack.runtime), "    ")
        source = _PYTHON.format(models=texts, session=session)
    process = RuntimeProcess(launch, folder)
    try:
        process.wait_until_ready(stack.runtime)
        reply = wire.read_message(
            process.ask(wire.message({"do": "script", "source": source}), 900)
        )
        assert not reply[0].keys() - {"log"}, reply[0]
        return time.perf_counter() - started
    finally:
        process.close()
