"""The inputs that a model declares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from quantrepro.core.errors import BadInput
from quantrepro.guest.graphs import weight_names

Batch = dict[str, NDArray[Any]]
"""One call's values, by input name."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    axes: tuple[int | str, ...] | None
    """A size, or a symbolic axis's name, which may be empty. `None` where the rank is unknown."""

    def fits(self, shape: tuple[int, ...]) -> bool:
        if self.axes is None:
            return True
        sizes = zip(self.axes, shape, strict=False)
        return len(shape) == len(self.axes) and all(isinstance(a, str) or a == n for a, n in sizes)

    def is_like(self, other: "Input | None") -> bool:
        """Whether one batch can feed both. Floats of two widths can be converted."""
        if not other or not (
            self.dtype == other.dtype or self.dtype.kind + other.dtype.kind == "ff"
        ):
            return False
        if self.axes is None or other.axes is None:
            return True
        sizes = zip(self.axes, other.axes, strict=False)
        same = all(isinstance(a, str) or isinstance(b, str) or a == b for a, b in sizes)
        return same and len(self.axes) == len(other.axes)

    def __str__(self) -> str:
        axes = ["…"] if self.axes is None else ["?" if a == "" else str(a) for a in self.axes]
        return f"{self.name} ({self.dtype.name}[{','.join(axes)}])"


def inputs_of(model: onnx.ModelProto) -> list[Input]:
    """Return those that must be fed: an old model also lists its weights as inputs."""
    weights = weight_names(model.graph)
    return [_input(value) for value in model.graph.input if value.name not in weights]


def _input(value: onnx.ValueInfoProto) -> Input:
    tensor = value.type.tensor_type
    if not tensor.elem_type:
        raise BadInput(
            f"The input {value.name!r} is not a tensor, so it cannot be fed from a file. "
            "Triage a script that feeds it instead."
        )
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if tensor.elem_type == onnx.TensorProto.STRING:
        dtype = np.dtype(str)
    if dtype.type.__module__ != "numpy":
        raise BadInput(f"The input {value.name!r} is {dtype.name}, which numpy cannot feed to ORT.")
    # Some exporters write -1 for an axis of any size.
    axes = tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param
        for axis in tensor.shape.dim
    )
    return Input(value.name, dtype, axes if tensor.HasField("shape") else None)
