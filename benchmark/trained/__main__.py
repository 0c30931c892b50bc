"""Compare the verdicts of `quantrepro triage` on trained models with each recipe's truth.

It prints a Markdown table, and exits with 1 if a verdict disagrees; `unexplained` is no verdict on
the recipe. Models, inputs and truths are kept in the work folder: delete a model's folder to
measure it again.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmark.trained.environments import VARIABLES, run_module
from benchmark.trained.plan import MODELS, RELEASE, Recipe

PREPARED = ("model.onnx", "calibration.npz", "evaluation.npz")
AGREEING = {
    "good": {"clean"},
    "marginal": {"clean", "reproduced"},
    "ruined": {"reproduced"},
    "fails": {"reproduced"},
}


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not all((folder / name).exists() for name in PREPARED):
        run_module(folder.name, folder, log=folder / "prepare.log")


def truth_of(folder: Path, name: str) -> tuple[str, str]:
    """Return a recipe's metric as text, and its truth: "fails" if ORT gives no outputs."""
    file, model = folder / f"{name}.truth.json", MODELS[folder.name]
    if not file.exists():
        run_module("truth", folder, name, log=folder / f"{name}.truth.log")
    score = json.loads(file.read_text()).get("score")
    if score is None:
        return "", "fails"
    return f"{model.metric.__name__.replace('_', ' ')} {score:.4f}", model.truth(score)


def triage(folder: Path, name: str, recipe: Recipe) -> Any:
    """Return quantrepro's answer for a recipe."""
    answer, log = folder / f"{name}.triage.json", folder / f"{name}.triage.log"
    answer.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-m", "quantrepro", "triage", "model.onnx", *recipe.arguments()),
        *("--data", "calibration.npz", "--eval-data", "evaluation.npz"),
        *("--ort", RELEASE, "--spans-only", "--json", answer.name),
    ]
    with log.open("w") as output:
        subprocess.run(command, cwd=folder, env=VARIABLES, stdout=output, stderr=output)
    text = answer.read_text() if answer.exists() else ""
    return json.loads(text) if text else {"verdict": f"none, see {log}"}


def show(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.trained", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="the work folder")
    parser.add_argument("--truth-only", action="store_true", help="do not run quantrepro")
    arguments = parser.parse_args()
    if unknown := [model for model in arguments.models if model not in MODELS]:
        parser.error(f"there is no model {unknown[0]}. Choose from {', '.join(MODELS)}.")

    columns = ["Model", "Recipe", "Metric", "Truth"]
    if not arguments.truth_only:
        columns += ["Verdict", "Relative error", "Agrees"]
    show(*columns)
    show(*["---"] * len(columns))
    disagreed = False
    for model in arguments.models or MODELS:
        folder = arguments.work.resolve() / model
        prepare(folder)
        for name, recipe in MODELS[model].recipes.items():
            metric, truth = truth_of(folder, name)
            cells = [model, name, metric, truth]
            if not arguments.truth_only:
                answer = triage(folder, name, recipe)
                error = answer.get("measured", {}).get("relative error")
                agrees = "yes" if answer["verdict"] in AGREEING[truth] else "NO"
                agrees = "undecided" if answer["verdict"] == "unexplained" else agrees
                disagreed |= agrees == "NO"
                cells += [answer["verdict"], "" if error is None else f"{float(error):.3g}", agrees]
            show(*cells)
    return int(disagreed)


if __name__ == "__main__":
    sys.exit(main())
