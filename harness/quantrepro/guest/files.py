"""A job's files: the model, the batches that go in and come back, and batches of other shapes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from quantrepro.guest.graphs import Array
from quantrepro.guest.models import Summary
from quantrepro.guest.outputs import Outputs, as_array

MODEL_FILE, DATA_FILE, OUTBOX = "model.onnx", "quantrepro-data.npz", "outbox"
EVALUATION_FILE, OUTPUTS_FILE = "quantrepro-evaluation.npz", "quantrepro-outputs.npz"
EXPECTED_FILE = "quantrepro-expected.npz"
LABELS_FILE, LABEL = "quantrepro-labels.npz", "label"
"""It holds an array under that name for each batch that is compared."""
DATA_FILES = "quantrepro-*.npz"
QUANTIZED_FOLDER = "quantrepro-quantized"
"""Holds a `MODEL_FILE` that was quantized elsewhere, with its own external data."""
_NUMBERS_IN_A_TOKEN = 384


def outbox() -> Path:
    """Return the folder for what a job hands back. Call it before leaving the working folder."""
    folder = Path.cwd().with_name(OUTBOX)
    folder.mkdir(exist_ok=True)
    return folder


def save_batches(path: Path, batches: Sequence[Mapping[str, Array]]) -> None:
    """Write an .npz file whose keys are `0/NAME`, `1/NAME` and so on."""
    import numpy as np

    arrays: dict[str, Any] = {
        f"{number}/{name}": value
        for number, batch in enumerate(batches)
        for name, value in batch.items()
    }
    with path.open("wb") as file:
        np.savez(file, **arrays)


class GivenData(NamedTuple):
    """What a recipe is tried on, besides the model."""

    calibration: Sequence[Mapping[str, Any]]
    evaluation: Sequence[Mapping[str, Any]]
    """The batches to compare on, which may be the same object."""
    quantized: Path | None = None
    """The quantized model, if it was made elsewhere."""
    labels: Sequence[Array] = ()
    """For each batch to compare on, if the data has them."""


def read_given_data() -> GivenData:
    """Return what lies in a job's working folder."""
    calibration, apart = read_batches(Path(DATA_FILE)), Path(EVALUATION_FILE)
    evaluation = read_batches(apart) if apart.exists() else calibration
    quantized = Path(QUANTIZED_FOLDER, MODEL_FILE).resolve()
    labels = read_labels(Path(LABELS_FILE))
    return GivenData(calibration, evaluation, quantized if quantized.exists() else None, labels)


def save_labels(path: Path, labels: Sequence[Array]) -> None:
    if labels:
        save_batches(path, [{LABEL: each} for each in labels])


def read_labels(path: Path) -> list[Array]:
    return [batch[LABEL] for batch in read_batches(path)] if path.exists() else []


def hand_back_outputs(name: str, outputs: Outputs) -> None:
    batches = [{str(n): storable(value) for n, value in enumerate(batch)} for batch in outputs]
    save_batches(outbox() / name, batches)


def storable(value: Any) -> Any:
    """Return an array that needs no pickling. A sequence or a map becomes one vector."""
    array = as_array(value)
    return array.astype(str) if array.dtype == object else array


def read_batches(path: Path) -> list[dict[str, Array]]:
    """Read what `save_batches` wrote. A model without inputs gets one empty batch."""
    import numpy as np

    batches: dict[str, dict[str, Array]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key, value in arrays.items():
            number, _, name = key.partition("/")
            batches.setdefault(number, {})[name] = value
    return list(batches.values()) or [{}]


def other_shapes(model: Summary, given: Sequence[Mapping[str, Array]]) -> list[dict[str, Array]]:
    """Return batches to try, unless the given ones differ in shape already.

    They are cut from the first, so that the values stay within the range that was calibrated.
    """
    if len(set(map(shapes_of, given))) != 1:
        return []
    others = [
        {name: _resized(v, model.inputs.get(name, []), halve) for name, v in given[0].items()}
        for halve in (True, False)
    ]
    distinct = {shapes_of(other): other for other in others}
    return [other for shapes, other in distinct.items() if shapes != shapes_of(given[0])]


def shapes_of(batch: Mapping[str, Array]) -> tuple[tuple[int, ...], ...]:
    return tuple(value.shape for value in batch.values())


def _resized(value: Array, free: list[int], halve: bool) -> Array:
    """Return it with twice the rows and, if asked, half of every other free axis."""
    import numpy as np

    for axis in free:
        if axis == 0:
            value = np.concatenate([value, value])
        elif halve:
            value = value.take(range((value.shape[axis] + 1) // 2), axis)
    return value


def cost_of(batch: Mapping[str, Any]) -> int:
    """Return about how many numbers a batch puts through a model."""
    tokens = [v.size for v in batch.values() if v.dtype.kind in "iu" and v.itemsize > 1]
    return int(sum(v.size for v in batch.values()) + _NUMBERS_IN_A_TOKEN * max(tokens, default=0))


def samples_in(batch: Mapping[str, Any]) -> int:
    return next((len(value) for value in batch.values() if value.ndim > 1), 1)
