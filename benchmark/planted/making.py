"""Write a float model, a sound quantized one and one with a planted fault, for each seed.

In ORT's environment: python -m benchmark.planted.making FIRST_SEED COUNT DIR
"""

import copy
import json
import logging
import sys
import warnings
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from benchmark.planted.families import FAMILIES, Family
from benchmark.planted.faults import FAULTS, NoPlace, remove_unused
from benchmark.planted.graphs import Array, Batch, pick
from benchmark.planted.recipes import is_usable

CRASHES_PER_SEED = 10
GRAPHS_PER_SEED = 2000
FAULTS_PER_GRAPH = 10

Outputs = list[Array]


def make(seed: int, folder: Path) -> None:
    """Write a seed's files from a child process, since some faults crash ORT."""
    folder.mkdir(parents=True, exist_ok=True)
    for restart in range(CRASHES_PER_SEED):
        with ProcessPoolExecutor(1, get_context("fork")) as child, suppress(BrokenProcessPool):
            return child.submit(_search, seed, restart, folder).result()
    raise RuntimeError(f"ORT crashed {CRASHES_PER_SEED} times on the models of seed {seed}.")


def _search(seed: int, restart: int, folder: Path) -> None:
    """The seed fixes the fault and the family, so drawing again favours none of them."""
    kinds = [(name, fault) for name, f in FAMILIES.items() for fault in FAULTS if fault != f.lacks]
    family, fault = kinds[seed % len(kinds)]
    evaluated = np.random.default_rng(seed).random() < 0.2
    for draw in range(1, GRAPHS_PER_SEED):
        rng = np.random.default_rng([seed, draw, restart])
        if found := _attempt(rng, folder, FAMILIES[family], fault, evaluated):
            truth = {"seed": seed, "family": family, "fault": fault, **found}
            (folder / "truth.json").write_text(json.dumps(truth, indent=2, default=str) + "\n")
            return
    raise RuntimeError(f"Seed {seed} found no {family} model with a place for the fault {fault}.")


def _attempt(
    rng: np.random.Generator, folder: Path, family: Family, fault: str, evaluated: bool
) -> dict[str, Any] | None:
    """Write one draw's files and return the truth about them, or None if it is of no use."""
    graph = family.graph(rng)
    # Calibrated on a batch or two, a model misses much of other data's range, and is not sound.
    data = graph.batches(pick(rng, [8, 16] if evaluated else [1, 2, 4, 8, 16]))
    measured = graph.batches(pick(rng, [1, 2, 4, 8])) if evaluated else data
    expected = outputs(graph.model, measured)
    if not expected or any(np.ptp(output) == 0 for output in expected):
        return None
    onnx.save(graph.model, folder / "float.onnx")
    try:
        options = family.quantize(rng, folder / "float.onnx", folder / "sound.onnx", data)
    except Exception:  # the quantizers raise every kind
        return None
    model = onnx.load(folder / "sound.onnx")
    if not is_usable(graph.model.graph, model.graph) or not (sound := outputs(model, measured)):
        return None
    if not (planted := _plant(rng, model, fault, measured, sound)):
        return None
    models = {"float": graph.model, "sound": model, "planted": planted[0]}
    if family.wrapper:
        seed = rng.integers(2**32)
        models = {
            name: family.wrapper(np.random.default_rng(seed), m) for name, m in models.items()
        }
    if not all(runs := [outputs(each, measured) for each in models.values()]):
        return None
    expected, sound, wrong = map(graph.what_counts, runs)
    centres = [each.mean() for each in expected]
    centred = ([x - c for x, c in zip(side, centres, strict=True)] for side in (sound, expected))
    if relative_error(*centred) > family.most_error:
        return None
    for name, each in models.items():
        onnx.save(each, folder / f"{name}.onnx")
    _save(folder / "data.npz", data)
    if evaluated:
        _save(folder / "evaluation.npz", measured)
    return {
        "where": planted[1],
        "operators": [node.op_type for node in graph.model.graph.node],
        "options": options,
        "evaluated": evaluated,
        "sound_error": relative_error(sound, expected),
        "planted_error": relative_error(wrong, expected),
    }


def _plant(
    rng: np.random.Generator, model: onnx.ModelProto, fault: str, data: list[Batch], sound: Outputs
) -> tuple[onnx.ModelProto, str] | None:
    """Return a copy whose outputs have other values in the same shapes, and what was done."""
    for _ in range(FAULTS_PER_GRAPH):
        faulty = copy.deepcopy(model)
        try:
            where = FAULTS[fault](rng, faulty.graph)
        except NoPlace:
            continue
        remove_unused(faulty.graph)
        wrong = outputs(faulty, data)
        same_shapes = [each.shape for each in wrong] == [each.shape for each in sound]
        if same_shapes and not all(map(_alike, wrong, sound)):
            return faulty, where
    return None


def outputs(model: onnx.ModelProto, data: list[Batch]) -> Outputs:
    """Return each output, stacked over the batches. Empty unless it runs to finite numbers."""
    try:
        onnx.checker.check_model(model)
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        runs = [session.run(None, batch) for batch in data]
    except Exception:  # ORT's errors have no narrower base
        return []
    stacked = [np.stack(output).astype(np.float64) for output in zip(*runs, strict=True)]
    return stacked if all(np.isfinite(each).all() for each in stacked) else []


def relative_error(actual: Outputs, expected: Outputs) -> float:
    pairs = zip(actual, expected, strict=True)
    return max(float(np.linalg.norm(a - e) / np.linalg.norm(e)) for a, e in pairs)


def _alike(first: Array, second: Array) -> bool:
    """Whether they differ by no more than float32's rounding."""
    return bool(np.linalg.norm(first - second) <= 1e-6 * np.linalg.norm(second))


def _save(path: Path, data: list[Batch]) -> None:
    arrays: dict[str, Any] = {
        f"{n}/{name}": value for n, batch in enumerate(data) for name, value in batch.items()
    }
    np.savez(path, **arrays)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    first, count, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    # Draws that fail are expected, and ORT reports each at length.
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    for seed in range(first, first + count):
        make(seed, folder / str(seed))


if __name__ == "__main__":
    main()
