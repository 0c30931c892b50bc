"""Batches of inputs in an .npz file, under the keys `0/INPUT`, `1/INPUT` and so on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Batch = dict[str, Array]


def save_batches(path: Path, batches: Iterable[Batch]) -> None:
    arrays: dict[str, Any] = {
        f"{number}/{name}": array
        for number, batch in enumerate(batches)
        for name, array in batch.items()
    }
    np.savez(path, **arrays)


def load_batches(path: Path) -> list[Batch]:
    batches: dict[int, Batch] = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            number, name = key.split("/", 1)
            batches.setdefault(int(number), {})[name] = array
    return [batches[number] for number in sorted(batches)]
