"""What is done to a user's model, and the job that does it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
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
OPTIMIZER_TOLERANCE = 0.2
"""With the optimizer on and off the weights are the same, and only activations round otherwise."""


@dataclass(frozen=True)
class Check:
    mode: Literal["static", "dynamic", "optimizer"]
    """`optimizer` takes a quantized model, and compares graph optimization on against off."""
    options: Mapping[str, Any] = field(default_factory=dict)
    pre_process: Mapping[str, Any] | None = None
    """The options of `quant_pre_process`, if it is to be called."""
    tolerance: float = TOLERANCE
    other_shape: bool = True
    """Whether to compare at one more shape than the data has, if the model takes it."""

    def job(self, folder: Path, size: int, *, locate: bool = False) -> Job:
        """`folder` holds the model, of `size` bytes, and its data.

        With `locate`, wrong numbers also name the first tensor that diverges, which is slow.
        """
        arguments = {**asdict(self), "locate": locate}
        job = job_for("quantrepro.guest.checking:check_model", arguments, folder, size)
        return replace(job, watch=CONTROL_PASSED)


def job_for(call: str, arguments: Mapping[str, Any], files: Path, size: int) -> Job:
    """A job whose limits grow with the `size` of its files, in bytes."""
    # A quantizer holds about ten copies of the weights at its peak.
    memory = max(LITTLE_MEMORY_GIB, min(1 + 12 * size / GIB, capacity_gib()))
    seconds = round(120 + 1200 * size / GIB)
    return Job(call, arguments, files, seconds=seconds, memory_gib=memory)


def control_passed(seen: Observation) -> bool:
    """Whether the float model ran, or the quantized one with the optimizer off."""
    return "shapes" in seen.notes or CONTROL_PASSED in seen.stderr
