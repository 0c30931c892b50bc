"""What a job on a user's model does besides applying the recipe and comparing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence


@dataclass(frozen=True)
class Asked:
    other_shape: bool = True
    """Add a batch of another shape, if the model takes one."""
    weigh: bool = False
    """For wrong numbers without a fault, measure what ordinary rounding costs this model."""
    brief: bool = False
    """Whether outputs that are plainly lost need no explanation."""
    allow_saturation: bool = False
    """Set where the symptom is not wrong numbers. `Comparison.examined` gives the reason."""
    generated: bool = False
    """Whether the data was made up."""
    check: Sequence[str] | None = None
    """The fields of a `CheckName`."""
    must_load: bool = False
    """Whether a model that is too new for the release counts as a failure."""
    baseline: str | None = None
    """The release whose outputs lie in the working folder."""
    baseline_decides: bool = False
    baseline_error: float | None = None
    """That release's own error against the float model."""
    hand_back_model: bool = False
    hand_back_outputs: bool = False
    judges: bool = True
    """If not, the job ends as soon as it has what it is to hand back."""
