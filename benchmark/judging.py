"""Time the judge of numbers: on MiniLM beside the first release, by depth, and under `--speed`.

Arguments choose among the parts: minilm, depth and vocoder. The default is all of them. Run it in a
clone with its history, on an idle machine: CPU time is that of the whole machine.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmark.trained.environments import run_module
from quantrepro import normal, save_graph

REPOSITORY = Path(__file__).parents[1]
FIRST_RELEASE, ORT, ROUNDS = "703a5ee", "1.32.0", 3
UINT8 = ["--option=weight_type=QUInt8", "--option=activation_type=QUInt8"]


def triage(folder: Path, *arguments: str | Path, harness: Path | None = None) -> dict[str, Any]:
    """Return triage's first line, with the command's CPU time and its processes' peak memory."""
    command = [sys.executable, "-m", "quantrepro", "triage", *map(str, arguments), "--json=a.jsonl"]
    variables = {**os.environ, "PYTHONPATH": str(harness or REPOSITORY / "harness")}
    before, peak = busy_seconds(), 0
    process = psutil.Popen(
        command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}.")
    line = json.loads((folder / "a.jsonl").read_text().splitlines()[0])
    return {**line, "cpu": busy_seconds() - before, "gib": peak / 2**30}


def busy_seconds() -> float:
    """Return the machine's CPU time, less this process's own."""
    times = psutil.cpu_times()
    return float(times.user + times.system - time.process_time())


def minilm(folder: Path) -> None:
    run_module("minilm", folder, log=folder / "prepare.log")
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "harness"], cwd=REPOSITORY)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    harnesses = {FIRST_RELEASE: folder / "harness", "this one": REPOSITORY / "harness"}
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in harnesses}
    for _ in range(ROUNDS):
        for name, harness in harnesses.items():
            runs[name].append(
                triage(folder, "model.onnx", "--static", f"--ort={ORT}", harness=harness)
            )
    for name, each in runs.items():
        seconds = sorted(run["cpu"] for run in each)
        print(
            f"MiniLM --static, {name}: {statistics.median(seconds):.1f} s of CPU "
            f"({seconds[0]:.1f} to {seconds[-1]:.1f}), {max(run['gib'] for run in each):.2f} GiB"
        )


def depth(folder: Path) -> None:
    """The model is quantized beforehand, so that the trial is two runs and the judge."""
    for layers in (20, 200):
        nodes = " ".join(
            f"p{n} = MatMul(t{n}, up{n}) a{n} = Tanh(p{n}) "
            f"q{n} = MatMul(a{n}, down{n}) t{n + 1} = Add(t{n}, q{n})"
            for n in range(layers)
        )
        weights = {f"up{n}": normal(256, 512, seed=n, scale=0.03) for n in range(layers)}
        weights |= {f"down{n}": normal(512, 256, seed=1000 + n, scale=0.01) for n in range(layers)}
        graph = f"(float[32,256] t0) => (float[32,256] t{layers}) {{ {nodes} }}"
        save_graph(folder / "deep.onnx", graph, weights, opset=13)
        alone = [f"--ort={ORT}", "--spans-only"]
        triage(folder, "deep.onnx", "--static", *UINT8, "--save=q.onnx", *alone)
        runs = [triage(folder, "q.onnx", "--reference=deep.onnx", *alone) for _ in range(ROUNDS)]
        size, seconds = (folder / "deep.onnx").stat().st_size, [run["seconds"] for run in runs]
        print(
            f"{layers} layers, {size / 1e6:.0f} MB: {runs[0]['verdict']}, a trial of "
            f"{statistics.median(seconds):.1f} s, {max(run['gib'] for run in runs):.2f} GiB"
        )


def vocoder(folder: Path) -> None:
    model = REPOSITORY / "tests/samples/vocoder.onnx"
    for release in ("1.12.0", ORT):
        line = triage(folder, model, "--dynamic", UINT8[0], "--speed", f"--ort={release}")
        static = [f"{cure['measured']['time ratio']:.2g}" for cure in line["cures"] or ()]
        print(
            f"The vocoder on {release}: dynamic takes {line['measured']['time ratio']:.2g} times "
            f"the float model's time{''.join(f', and static {ratio}' for ratio in static)}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (minilm, depth, vocoder)}
    if set(sys.argv[1:]) - set(parts):
        raise SystemExit(__doc__)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
