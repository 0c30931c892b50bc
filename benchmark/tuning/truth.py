"""A quantized model's figures, with plain ORT and numpy. As a script, it prints them as JSON."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort

from benchmark.trained.batches import Array, Batch, load_batches
from benchmark.tuning.plan import TASKS


def first_outputs(model: str | bytes, batches: Sequence[Batch]) -> list[Array]:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(model, options)
    name = session.get_outputs()[0].name
    return [session.run([name], batch)[0] for batch in batches]


def figures(figure: str, actual: Sequence[Array], expected: Sequence[Array]) -> dict[str, float]:
    """The figure `cosine` is the worse of the pooled one and the first token's."""
    pairs = [(x.astype(float), y.astype(float)) for x, y in zip(actual, expected, strict=True)]
    if figure == "cosine":
        pooled = _mean([_cosines(x.mean(1), y.mean(1)) for x, y in pairs])
        first = _mean([_cosines(x[:, 0], y[:, 0]) for x, y in pairs])
        return {"cosine": min(pooled, first), "pooled": pooled, "first token": first}
    if figure == "agreement":
        return {"agreement": _mean([x.argmax(-1) == y.argmax(-1) for x, y in pairs])}
    logs = [(_log_softmax(x), _log_softmax(y)) for x, y in pairs]
    return {"kl": _mean([(np.exp(y) * (y - x)).sum(-1) for x, y in logs])}


def _mean(values: Sequence[Array]) -> float:
    return float(np.concatenate([each.ravel() for each in values]).mean())


def _cosines(x: Array, y: Array) -> Array:
    return np.asarray((x * y).sum(-1) / np.linalg.norm(x, axis=-1) / np.linalg.norm(y, axis=-1))


def _log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def _size(model: Path) -> int:
    return sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))


if __name__ == "__main__":
    folder, quantized = map(Path, sys.argv[1:])
    data, original = load_batches(folder / "evaluation.npz"), folder / "model.onnx"
    outputs = [first_outputs(str(model), data) for model in (quantized, original)]
    found = figures(TASKS[folder.name].figure, *outputs)
    print(json.dumps({**found, "size": _size(quantized) / _size(original)}))
