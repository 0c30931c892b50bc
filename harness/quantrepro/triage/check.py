"""What is done to a user's model, and the job that does it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from quantrepro.guest.case import LITTLE_MEMORY_GIB
from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.trials.job import Job
from quantrepro.trials.memory import capacity_gib
from quantrepro.trials.observation import Observation
from quantrepro.trials.watchdog import GIB

TOLERANCE = 0.5
"""Far above the ordinary error of a deep model at 8 bits, and below that of unrelated outputs."""


@dataclass(frozen=True)
class Check:
    mode: Literal["static", "dynamic", "optimizer"]
    """`optimizer` takes a quantized model, and compares graph optimization on against off."""
    options: Mapping[str, Any] = field(default_factory=dict)
    pre_process: Mapping[str, Any] | None = None
    """The options of `quant_pre_process`, if it is to be called."""
    tolerance: float = TOLERANCE

    def job(self, folder: Path, size: int, *, locate: bool = False) -> Job:
        """`folder` holds the model, of `size` bytes, and its data.

        With `locate`, wrong numbers also name the first tensor that diverges, which is slow.
        """
        # A quantizer holds about ten copies of the weights at its peak.
        memory = min(1 + 12 * size / GIB, capacity_gib())
        return Job(
            "quantrepro.guest.checking:check_model",
            {**asdict(self), "locate": locate},
            files=folder,
            seconds=round(120 + 1200 * size / GIB),
            memory_gib=max(LITTLE_MEMORY_GIB, memory),
            watch=CONTROL_PASSED,
        )


def control_passed(seen: Observation) -> bool:
    """Whether the float model ran, or the quantized one with the optimizer off."""
    return CONTROL_PASSED in seen.stderr
