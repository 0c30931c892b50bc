"""Measure which cases real models meet, and write that to `cases/real_models.toml`.

Models and outcomes are kept in the work folder, so a second run only recognizes the outcomes again.
"""

import argparse
import json
import pickle
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec.structs import asdict

from benchmark.trained.batches import load_batches, save_batches
from benchmark.trained.environments import run_module
from benchmark.trained.plan import MODELS, RELEASE
from quantrepro.cases.real_models import REAL_MODELS_FILE, Meeting
from quantrepro.core.cpu import native_cpu
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.observation import Observation
from quantrepro.known.symptoms import Known, load_known, recognize, warned
from quantrepro.stacks.declared import stack_named
from quantrepro.trials.model_input import read_input
from quantrepro.trials.outcome import JobSettings
from quantrepro.trials.recipes import StagedModel, try_recipe

ARCHITECTURES = {
    "resnet": "ResNet-18",
    "minilm": "MiniLM",
    "t5": "T5 encoder",
    "dinov2": "DINOv2",
    "distilbert": "DistilBERT",
    "whisper": "Whisper encoder",
    "piper": "VITS",
    "detr": "DETR",
    "distilgpt2": "GPT-2",
}
DEFAULTS = {mode: Recipe(mode) for mode in ("dynamic", "static", "nbits", "float16")}
_UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
COMMON = {
    "dynamic, uint8": Recipe("dynamic", {"weight_type": "QUInt8"}),
    "dynamic, pre-processed": Recipe("dynamic", {}, {}),
    "static, per channel": Recipe("static", {"per_channel": True}),
    "static, QOperator, uint8": Recipe("static", {"quant_format": "QOperator", **_UINT8}),
    "static, Percentile": Recipe("static", {"calibrate_method": "Percentile"}),
}
_ROOM = JobSettings(seconds=1200, memory_gib=10)
_BATCHES = {"calibration": 4, "evaluation": 1}


def observations(engine: Engine, folder: Path) -> Iterator[tuple[str, Observation]]:
    if not (folder / "evaluation.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        module = folder.name if folder.name in MODELS else "encoders"
        run_module(module, folder, log=folder / "prepare.log")
    data = [folder / f"short-{name}.npz" for name in _BATCHES]
    for file, (name, count) in zip(data, _BATCHES.items(), strict=True):
        save_batches(file, load_batches(folder / f"{name}.npz")[:count])
    for name, recipe in (DEFAULTS | COMMON).items():
        if not (kept := folder / f"{name}.pickle").exists():
            given = read_input(folder / "model.onnx", recipe, data[0], data[1], None)
            with engine.cache.folder() as scratch:
                staged = StagedModel.of(given, scratch / "files")
                outcome = try_recipe(
                    engine, stack_named(RELEASE), given.recipe, staged, settings=_ROOM
                )
            kept.write_bytes(pickle.dumps(outcome.seen))
        yield name, pickle.loads(kept.read_bytes())


def cases_met(known: list[Known], seen: Observation) -> list[str]:
    """Triage names the case of the first flaw. Here every flaw counts, and every warning."""
    flaws = seen.diagnosis.flaws
    views = [replace(seen, diagnosis=replace(seen.diagnosis, flaws=[flaw])) for flaw in flaws]
    column = stack_named(RELEASE).column
    met = [one for view in [seen, *views] for one in recognize(known, view, column).known]
    met += [one for one, _ in warned(known, seen) if column in one.shown_on]
    return sorted({one.module.name for one in met})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmark.reach", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="the work folder")
    work, known = parser.parse_args().work.resolve(), load_known(None)[0]
    met: dict[tuple[str, str], list[str]] = {}
    with Engine() as engine:
        for folder, model in ARCHITECTURES.items():
            for recipe, seen in observations(engine, work / folder):
                cases = cases_met(known, seen)
                print(model, recipe, ", ".join(cases), one_line(seen.trouble or ""), sep=" | ")
                for case in cases:
                    met.setdefault((case, recipe), []).append(model)
    REAL_MODELS_FILE.write_text(as_toml(met), encoding="utf-8")


def as_toml(met: dict[tuple[str, str], list[str]]) -> str:
    lines = [
        f"# Written by benchmark/reach.py, on a CPU with {', '.join(native_cpu().features)}.",
        f'release = "{RELEASE}"',
        f"models = {json.dumps([*ARCHITECTURES.values()])}",
    ]
    for (case, recipe), models in sorted(met.items()):
        fields = Meeting(case, recipe, recipe in DEFAULTS, tuple(models))
        lines += ["\n[[met]]", *(f"{k} = {json.dumps(v)}" for k, v in asdict(fields).items())]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    main()
