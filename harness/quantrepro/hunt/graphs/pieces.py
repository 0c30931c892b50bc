"""The table of pieces: an operator or a pattern, with all that may vary in it.

To add one, write its function in one of the modules that `assembly` imports, under `@piece`.
Let it write all that is valid, such as an input that its mode ignores: a quantizer may not.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from quantrepro.hunt.graphs.builder import Builder, Tensor

Build = Callable[[Builder, Tensor], Tensor]
"""Adds nodes that read a tensor, and returns their result."""
F = TypeVar("F", bound=Callable[..., Tensor])

ANY_RANK = (0, 1, 2, 3, 4, 5)
WITH_AXES = ANY_RANK[1:]


class Piece(NamedTuple):
    operators: tuple[str, ...]
    """Those that it is there to try."""
    build: Build
    ranks: Sequence[int]
    since: int
    """The oldest opset in which it can be written."""


PIECES: dict[str, Piece] = {}


def piece(
    *operators: str, ranks: Sequence[int] = WITH_AXES, since: int = 0, name: str = ""
) -> Callable[[F], F]:
    """List a function as one piece, which is named for its first operator unless it has a name."""

    def listed(build: F) -> F:
        PIECES[name or operators[0]] = Piece(operators, build, ranks, since)
        return build

    return listed


def piece_for_each(
    *operators: str, ranks: Sequence[int] = WITH_AXES, since: int = 0
) -> Callable[[F], F]:
    """List a function that also takes an `operator`, as a piece for each of these."""

    def listed(build: F) -> F:
        for operator in operators:
            piece(operator, ranks=ranks, since=since)(partial(build, operator=operator))
        return build

    return listed
