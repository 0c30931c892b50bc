"""The files and tensors that the host gives a job, and that a job hands back."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array

MODEL_FILE, DATA_FILE, OUTBOX = "model.onnx", "quantrepro-data.npz", "outbox"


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
        np.savez(file, allow_pickle=False, **arrays)


def read_batches(path: Path) -> list[dict[str, Array]]:
    """Read what `save_batches` wrote. A model without inputs gets one empty batch."""
    import numpy as np

    batches: dict[str, dict[str, Array]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key, value in arrays.items():
            number, _, name = key.partition("/")
            batches.setdefault(number, {})[name] = value
    return list(batches.values()) or [{}]
