"""A graph under construction, in which each tensor's shape is known."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from quantrepro.hunt.graphs.numbers import DATA_STYLES, WEIGHT_STYLES, Array, Source, styled

T = TypeVar("T")
Shape = tuple[int, ...]

FREE, UNKNOWN = -1, -2
"""Sizes in a shape: that of the dynamic axis, and one that is computed from it."""
LEAST_FREE = 3
CONTRIB = "com.microsoft"
EVEN_ODDS = "even odds"
"""The condition under which a piece's rare forms are as likely as its usual ones."""
_MOST_WEIGHTS = 300_000


class Tensor(NamedTuple):
    name: str
    shape: Shape
    type: int | None = None
    """ONNX's number for it, unless it is the graph's float type."""

    @property
    def rank(self) -> int:
        return len(self.shape)


class Unfit(Exception):
    """A piece needs a size that is not fixed in the tensor that it was given, or is too large."""


def fixed(*sizes: int) -> Shape:
    if any(size < 0 for size in sizes):
        raise Unfit
    return sizes


def least(size: int) -> int:
    """Return the smallest value that a size can have when the graph runs."""
    return {FREE: LEAST_FREE, UNKNOWN: 1}.get(size, size)


def resized(size: int, change: Callable[[int], int]) -> int:
    return change(size) if size > 0 else UNKNOWN


def with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    """Return a shape with these sizes in place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class Builder:
    """The structure is drawn from `random` alone, so other `numbers` give the same graph."""

    def __init__(
        self,
        random: Random,
        numbers: Source,
        opset: int,
        conditions: Container[str],
        data: str,
        weights: str,
    ) -> None:
        self.random, self.numbers, self.opset, self.conditions = random, numbers, opset, conditions
        self.dtype = np.dtype("float16" if "float16" in conditions else "float32")
        self.type = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.inputs: dict[Tensor, Callable[[Shape], Array]] = {}
        """Each with what makes its value for a batch."""
        self.results: list[Tensor] = []
        self.weights: list[Tensor] = []
        self._data, self._weights, self._count = DATA_STYLES[data], WEIGHT_STYLES[weights], 0

    def chance(self, share: float = 0.5) -> bool:
        return self.random.random() < (0.5 if EVEN_ODDS in self.conditions else share)

    def one_of(self, *choices: T) -> T:
        return self.random.choice(choices)

    def maybe(self, *choices: T, since: int = 0) -> T | None:
        """Return a value for an attribute, or as often `None`, which leaves it out."""
        if EVEN_ODDS in self.conditions and self.opset >= since:
            return self.one_of(*choices, None)
        return self.one_of(*choices) if self.opset >= since and self.chance() else None

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def spelt(self, axis: int, rank: int) -> int:
        """Return an axis, counted from either end."""
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def input(self, shape: Shape) -> Tensor:
        tensor = Tensor(self.name("x"), shape)
        self.inputs[tensor] = lambda sizes: styled(self._data, sizes, self.numbers)
        return tensor

    def whole_numbers(self, shape: Shape, low: int, high: int, dtype: str = "int64") -> Tensor:
        """Return a constant or an input, from `low` up to but not including `high`."""

        def draw(sizes: Shape) -> Array:
            return np.asarray(self.numbers.randint(low, high, sizes), dtype)

        if min(shape, default=1) > 0 and self.chance(0.4):
            return self.constant(draw(shape), dtype)
        tensor = Tensor(self.name("i"), shape, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        self.inputs[tensor] = draw
        return tensor

    def constant(self, values: Any, dtype: Any = None, stem: str = "c") -> Tensor:
        array, name = np.asarray(values, dtype or self.dtype), self.name(stem)
        stored = numpy_helper.from_array(array, name)
        if "Constant nodes" in self.conditions and self.chance(0.7):
            self._add("Constant", [], [name], value=stored)
        else:
            self.initializers.append(stored)
        return Tensor(name, array.shape, None if array.dtype == self.dtype else stored.data_type)

    def ints(self, values: Any) -> Tensor:
        return self.constant(values, "int64")

    def scalar(self, value: float | None) -> Tensor | None:
        """Return an optional input that is one number: absent, stored or computed."""
        if value is None:
            return None
        stored = self.constant(value)
        computed = "computed weights" in self.conditions and self.chance(0.6)
        return self.node("Identity", [stored], ()) if computed else stored

    def weight(self, shape: Shape, terms: int = 1, *, always_constant: bool = False) -> Tensor:
        """Return weights for a sum of so many `terms`: new ones, shared ones, or an input."""
        if math.prod(fixed(*shape)) > _MOST_WEIGHTS:
            raise Unfit
        alike = [each for each in self.weights if each.shape == shape]
        if alike and "shared weights" in self.conditions:
            return self.one_of(*alike)
        if "computed weights" in self.conditions and not always_constant and self.chance(0.6):
            return self.input(fixed(*shape))
        style = self._weights if len(shape) > 1 else WEIGHT_STYLES["normal"]
        values = styled(style, fixed(*shape), self.numbers) / math.sqrt(terms)
        self.weights.append(self.constant(values, stem="w"))
        return self.weights[-1]

    def positive(self, shape: Shape) -> Tensor:
        return self.constant(self.numbers.uniform(0.5, 2, fixed(*shape)), stem="w")

    def operand(self, shape: Shape) -> Tensor:
        """Return a tensor of this shape: one that the graph has, a new input, or weights."""
        if UNKNOWN in shape:
            raise Unfit
        alike = [t for t in [*self.inputs, *self.results] if t.shape == shape and t.type is None]
        if alike and self.chance(0.35):
            return self.one_of(*alike)
        return self.input(shape) if FREE in shape or self.chance(0.4) else self.weight(shape)

    def broadcast(self, shape: Shape) -> Shape:
        """Return a shape that broadcasts to this one."""
        whole = self.chance()
        sizes = [size if size != UNKNOWN and (whole or self.chance()) else 1 for size in shape]
        return tuple(sizes if whole else sizes[self.between(0, len(sizes)) :])

    def node(
        self, operator: str, inputs: Sequence[Tensor | None], shape: Shape, **attributes: Any
    ) -> Tensor:
        return self.node_of_many(operator, inputs, [Tensor("", shape)], **attributes)[0]

    def node_of_many(
        self,
        operator: str,
        inputs: Sequence[Tensor | None],
        outputs: Iterable[Tensor],
        **attributes: Any,
    ) -> list[Tensor]:
        """`outputs` give the shapes and types. An input or an attribute of `None` is left out."""
        names = [tensor.name if tensor else "" for tensor in inputs]
        spelt_out = None in inputs[-1:] and self.chance(0.1)  # as an empty name
        kept = self._most_inputs(operator, attributes) if spelt_out else 0
        while len(names) > kept and not names[-1]:
            names.pop()
        made = [tensor._replace(name=self.name("t")) for tensor in outputs]
        self._add(operator, names, [tensor.name for tensor in made], **attributes)
        self.results += made
        return made

    def with_list(
        self,
        operator: str,
        x: Tensor,
        shape: Shape,
        since: int = 13,
        axes: Sequence[int] | None = None,
        **attributes: Any,
    ) -> Tensor:
        """Add a node whose `axes` are an attribute before an opset, and an input `since` then."""
        if axes is not None and self.opset >= since:
            return self.node(operator, [x, self.ints(axes)], shape, **attributes)
        return self.node(operator, [x], shape, axes=axes, **attributes)

    def declared(self, tensor: Tensor) -> onnx.ValueInfoProto:
        sizes = [{FREE: "N", UNKNOWN: None}.get(size, size) for size in tensor.shape]
        return helper.make_tensor_value_info(tensor.name, tensor.type or self.type, sizes)

    def _most_inputs(self, operator: str, attributes: dict[str, Any]) -> float:
        if "domain" in attributes:  # onnx has no schema for it
            return math.inf
        return onnx.defs.get_schema(operator, self.opset).max_input

    def _add(self, operator: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        name = None if "unnamed nodes" in self.conditions else f"{operator}_{outputs[0]}"
        self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
