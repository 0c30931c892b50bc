"""A model's outputs, which may be tensors, sequences or maps, as arrays."""

from __future__ import annotations

from typing import Any, Sequence

Outputs = Sequence[Sequence[Any]]
"""For each batch, a model's outputs."""


def flattened(values: Sequence[Any]) -> Any:
    """Return one vector, from tensors, from sequences of them, or from a classifier's maps."""
    import numpy as np

    def vectors(value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [np.array([value[key] for key in sorted(value)])]
        if isinstance(value, list):
            return [vector for item in value for vector in vectors(item)]
        return [np.ravel(value)]

    return np.concatenate(vectors(list(values)) or [np.zeros(0)])


def as_array(value: Any) -> Any:
    """Return a tensor as it is, and a sequence or a map as one vector."""
    import numpy as np

    return value if isinstance(value, np.ndarray) else flattened([] if value is None else [value])
