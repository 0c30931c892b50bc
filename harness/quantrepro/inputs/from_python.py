"""Options and data that a program gives as objects, in the forms that the command line takes."""

import json
import os
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from quantrepro.core.errors import BadInput
from quantrepro.guest.files import save_batches
from quantrepro.guest.graphs import Array

File = str | os.PathLike[str]
Data = File | Mapping[str, Array] | Iterable[Mapping[str, Array]]
"""A file or folder as `--data` takes it, one batch, or several."""


def typed_options(options: Mapping[str, Any]) -> list[str]:
    """Return each as `--option` takes it. ORT's enums go by their names."""
    return [f"{key}={_typed(value)}" for key, value in options.items()]


def data_file(data: Data | None, spare: Path) -> Path | None:
    """Return the data's own path or, for batches, the `spare` one, at which they are saved."""
    import numpy as np

    if data is None or isinstance(data, str | os.PathLike):
        return None if data is None else Path(data)
    batches = [data] if isinstance(data, Mapping) else list(data)
    if not (batches and all(isinstance(batch, Mapping) for batch in batches)):
        raise BadInput(
            "Data is a file's path, a dict of arrays by input name, or a list of such dicts."
        )
    save_batches(spare, [{key: np.asarray(value) for key, value in b.items()} for b in batches])
    return spare


def _typed(value: Any) -> str:
    if isinstance(value, Enum | str):
        return value.name if isinstance(value, Enum) else value
    return json.dumps(
        value, default=lambda item: item.name if isinstance(item, Enum) else list(item)
    )
