"""What is being shrunk, and what a pass is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import onnx_ir as ir
from numpy.typing import NDArray

from quantrepro.guest.recipe import Recipe
from quantrepro.reduce import inference, surgery

T = TypeVar("T")
Array = NDArray[Any]
Sample = dict[str, Array]


class Size(NamedTuple):
    """Compared from left to right. Every accepted step lowers it, so reduction ends."""

    functions: int
    nodes: int
    outputs: int
    operands: int
    samples: int
    tensors: int
    numbers: int
    extras: int


@dataclass(frozen=True, eq=False)
class Reproducer:
    """Never changed: a step edits a clone of the model, which shares its tensors."""

    model: ir.Model
    samples: Sequence[Sample]
    recipe: Recipe
    external: frozenset[str] = frozenset()
    """The constants that are saved as external data."""

    @cached_property
    def size(self) -> Size:
        graph, nodes = self.model.graph, list(self.model.graph.all_nodes())
        constants, first = surgery.constants(self.model), self.recipe.pre_process
        omitted = sum(value is None for node in nodes for value in node.inputs)
        extras = len(surgery.annotated(self.model)) + bool(self.external) + omitted
        return Size(
            functions=len(self.model.functions),
            nodes=len(nodes),
            outputs=len(graph.outputs),
            operands=sum(value is not None for node in nodes for value in node.inputs),
            samples=len(self.samples),
            tensors=len(graph.inputs) + sum(len(g.initializers) for g in self.model.graphs()),
            numbers=sum(t.size for t in constants.values()) + sum(a.size for a in self._data),
            extras=extras + _leaves(self.recipe.options) + (0 if first is None else _leaves(first)),
        )

    @cached_property
    def nbytes(self) -> int:
        weights = sum(tensor.nbytes for tensor in surgery.constants(self.model).values())
        return weights + sum(array.nbytes for array in self._data)

    @cached_property
    def unused(self) -> frozenset[str]:
        """What nothing reads. Only `drop_unused` removes it, since a bug may depend on it."""
        return frozenset(surgery.unused(self.model))

    @cached_property
    def types(self) -> dict[str, ir.Value]:
        """Each value as shape inference sees it."""
        return inference.infer(self.model)

    @cached_property
    def flaws(self) -> int:
        return inference.flaws(self.model)

    @property
    def _data(self) -> list[Array]:
        return [array for sample in self.samples for array in sample.values()]

    def edited(self, model: ir.Model, fed: Mapping[str, Sequence[Array]] = {}) -> "Reproducer":
        """Return a reproducer for an edited clone of the model, less all that the edit left unread.

        `fed` holds each sample's value for the inputs that are new or changed.
        """
        surgery.sweep(model, spare=self.unused)
        return self.with_model(model, fed)

    def with_model(self, model: ir.Model, fed: Mapping[str, Sequence[Array]] = {}) -> "Reproducer":
        names = [surgery.name_of(value) for value in surgery.fed_inputs(model)]
        samples = [
            {name: fed[name][number] if name in fed else sample[name] for name in names}
            for number, sample in enumerate(self.samples)
        ]
        external = self.external and self.external.intersection(surgery.constants(model))
        return Reproducer(model, samples, self.recipe, external)


Step = Callable[[], Reproducer | None]
"""Builds one smaller candidate, if it can be built."""

Trace = Callable[[str], Sequence[Array] | None]
"""The values that a tensor of the main graph has in the float model, one for each sample."""

Pass = Callable[[Reproducer, Trace], Iterator[Step]]
"""Yields the steps that it could take from a reproducer, the boldest first."""


def halvings(count: int) -> Iterator[int]:
    """Yield half of `count`, a quarter and so on, down to 1."""
    while count := count // 2:
        yield count


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield all the items, then each half, each quarter and so on, down to each item alone."""
    if items:
        yield items
    for length in halvings(len(items)):
        for start in range(0, len(items), length):
            yield items[start : start + length]


def _leaves(value: Any) -> int:
    parts = value.values() if isinstance(value, Mapping) else value
    return 1 + (sum(map(_leaves, parts)) if isinstance(value, Mapping | list) else 0)
