"""What a comparison finds. It is a likeness, and never a verdict."""

from dataclasses import dataclass
from enum import IntEnum

from quantrepro.core.columns import Column
from quantrepro.reports.contents import Row, Section

Shown = tuple[Section, Row, Column]
"""A scenario, and a release on which it reproduces."""


class Degree(IntEnum):
    CLOSE = 0
    PARTLY = 1
    """The model has the bug's operators and options, but not all that marks it."""
    COMMON = 2
    """Nothing rules the bug out, but it needs only what most models have."""


@dataclass(frozen=True)
class Resemblance:
    degree: Degree
    points: float
    mode: str
    """That of the user's recipe."""
    shared: list[str]
    missing: list[str]
    other_options: list[str]
    """Those that the scenario passes and the user does not, though the bug may not need them."""
    depends_on_values: bool
    """Whether the scenario's control differs from it in nothing that was compared."""


def is_put_first(likeness: Resemblance | None) -> bool:
    return likeness is not None and likeness.degree != Degree.COMMON


def place(likeness: Resemblance | None, gravity: int = 0) -> tuple[float, ...]:
    """Return a key to sort by: the closest first, and then the rest by their gravity."""
    if likeness and is_put_first(likeness):
        return likeness.degree, -likeness.points, gravity
    return Degree.COMMON, gravity, likeness is None
