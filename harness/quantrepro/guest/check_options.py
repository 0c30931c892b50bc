"""How a quantized model is checked, once its recipe has been applied."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

NO_ERROR_LIMIT = 1e30
"""A tolerance that only outputs of another shape, or that are not finite, can exceed."""
UNSATURATED = {"session.x64quantprecision": "1"}
"""On a CPU whose int8 sums saturate, this makes ORT hold the weights as uint8."""


class Scrutiny(str, Enum):
    """How closely the numbers are looked at, from the cheapest up."""

    NONE = "none"
    """Not at all: the job ends as soon as it has what it is to hand back."""
    SCREEN = "screen"
    """Ask the judge of numbers only above the recipe's tolerance, and verify every option."""
    BRIEF = "brief"
    """Outputs that are plainly lost need no explanation."""
    FULL = "full"
    WEIGHED = "weighed"
    """For wrong numbers without a fault, also measure what rounding alone costs this model."""


class CheckName(NamedTuple):
    """The function that `--check FILE.py:FUNCTION` names."""

    file: str
    function: str
    folder: str
    """Where the user ran the command, and so where the check's relative paths start."""
    source: str
    """The file's text, which the host has decoded."""

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.function}"


class Baseline(NamedTuple):
    """Another release, whose outputs lie in the working folder."""

    release: str
    decides: bool
    """Whether the numbers are judged against its outputs, in place of the float model's."""
    error: float | None
    """Its own error against the float model."""


@dataclass(frozen=True)
class CheckOptions:
    scrutiny: Scrutiny = Scrutiny.FULL
    other_shape: bool = True
    """Add a batch of another shape, if the model takes one."""
    allow_saturation: bool = False
    """Set where the symptom is not wrong numbers. `Comparison.examined` gives the reason."""
    generated_data: bool = False
    must_load: bool = False
    """Whether a model that is too new for the release counts as a failure."""
    check: CheckName | None = None
    baseline: Baseline | None = None
    time_from: float | None = None
    """Time the model if the float one takes this many seconds for a batch. With 0, even if its
    numbers are wrong."""
    hand_back_model: bool = False
    hand_back_outputs: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> CheckOptions:
        typed = {
            "scrutiny": Scrutiny(fields["scrutiny"]),
            "check": fields["check"] and CheckName(*fields["check"]),
            "baseline": fields["baseline"] and Baseline(*fields["baseline"]),
        }
        return cls(**{**fields, **typed})
