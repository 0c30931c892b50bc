"""Run `tune` and its peers on trained models, and measure each saved file with plain ORT.

It prints a Markdown table. Models and results are kept in the work folder: delete a result's
`.cost.json` to measure it again.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmark.trained.environments import ROOT, VARIABLES, module_command, run_module
from benchmark.trained.plan import RELEASE
from benchmark.tuning.costs import Cost, cost_of
from benchmark.tuning.plan import TASKS

TOOLS = ("tune", "tune-any-method", "nncf", "autotune", "triage", "released-triage")
TRIAGED = {"dinov2": "--static", "distilgpt2": "--nbits"}


def command_of(tool: str, folder: Path, released: Path | None) -> list[str | Path] | None:
    """Return `None` where a tool does not apply."""
    task, output, ort = TASKS[folder.name], folder / f"{tool}.onnx", f"--ort={RELEASE}"
    if tool in ("nncf", "autotune"):
        return module_command("tuning.peers", tool, folder, output)
    if tool.endswith("triage"):  # the released commit reads no texts or images
        python = sys.executable if tool == "triage" else released
        data = [f"--data={folder}/calibration.npz", f"--eval-data={folder}/evaluation.npz"]
        if not (python and (method := TRIAGED.get(folder.name))):
            return None
        return [python, "-m", "quantrepro", "triage", folder / "model.onnx", method, ort, *data]
    if tool == "tune-any-method" and not task.method:
        return None
    return [
        *(sys.executable, "-m", "quantrepro", "tune", folder / "model.onnx", "-o", output, ort),
        *("--data", folder / task.data[0], "--eval-data", folder / task.data[1]),
        *(f"--target={target}" for target in task.targets),
        *([f"--{task.method}"] if tool == "tune" and task.method else []),
    ]


def measure(tool: str, folder: Path, command: list[str | Path], limit: float) -> dict[str, Any]:
    kept, output, log = (folder / f"{tool}.{end}" for end in ("cost.json", "onnx", "log"))
    if not kept.exists():
        output.unlink(missing_ok=True)
        found: dict[str, Any] = {"cost": cost_of(command, log, limit)}
        if output.exists():
            truth = module_command("tuning.truth", folder, output)
            found["figures"] = json.loads(subprocess.check_output(truth, cwd=ROOT, env=VARIABLES))
        lines = log.read_text(errors="replace").splitlines()
        found["measured"] = [float(x.split()[-1]) for x in lines if x.startswith("measured ")]
        kept.write_text(json.dumps(found))
    return dict(json.loads(kept.read_text()))


def result_of(name: str, tool: str, found: dict[str, Any]) -> str:
    task, cost = TASKS[name], Cost(*found["cost"])
    tries = found["measured"][1:]  # the first is the float model
    if figures := found.get("figures"):
        said = ", ".join(f"{key} {value:.4g}" for key, value in figures.items())
        first = ", at its first try" * (len(tries) == 1)
        return f"{'meets it' if task.is_met_by(figures) else 'MISSES it'}{first}: {said}"
    if tool.endswith("triage"):
        return f"exit {cost.status}"
    ending = (
        "stopped"
        if cost.status is None
        else "fails"
        if cost.status > 1 or not tries
        else "gives up"
    )
    best = f" at {(min if task.figure == 'kl' else max)(tries):.4g}" if tries else ""
    return ending + best


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmark.tuning", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(TASKS)}")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="the work folder")
    parser.add_argument("--tools", nargs="*", default=TOOLS, choices=TOOLS)
    parser.add_argument("--limit", type=float, default=400, help="CPU seconds for each run")
    parser.add_argument("--released", type=Path, metavar="PYTHON", help="one that has 0.1")
    arguments = parser.parse_args()
    print("| Model | Tool | Result | CPU s | GiB |\n|---|---|---|---|---|")
    for name in arguments.models or TASKS:
        (folder := arguments.work.resolve() / name).mkdir(parents=True, exist_ok=True)
        if not (folder / "evaluation.npz").exists():
            run_module("tuning.preparing", folder, log=folder / "prepare.log")
        for tool in arguments.tools:
            if command := command_of(tool, folder, arguments.released):
                found = measure(tool, folder, command, arguments.limit)
                cost, result = Cost(*found["cost"]), result_of(name, tool, found)
                cells = name, tool, result, f"{cost.seconds:.0f}", f"{cost.peak_gib:.2f}"
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
