"""A trial of a recipe on a user's model: its files and its job."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantrepro.engine.job import Job
from quantrepro.engine.memory import capacity_gib
from quantrepro.engine.watchdog import GIB
from quantrepro.guest.case import LITTLE_MEMORY_GIB
from quantrepro.guest.checking import check_model
from quantrepro.guest.files import DATA_FILE, save_batches
from quantrepro.guest.recipe import Recipe

if TYPE_CHECKING:  # these import onnx, which a log does without
    from quantrepro.inputs.declared import Batch
    from quantrepro.inputs.model import UserModel


@dataclass(frozen=True)
class ModelInput:
    """A user's model, with what to do to it and the data to do it on."""

    model: "UserModel"
    recipe: Recipe
    batches: "Sequence[Batch]"
    generated: bool = False
    """Whether the data was made up."""

    def link_into(self, folder: Path) -> int:
        """Put the model and its data where a job copies them from, and return their size."""
        self.model.link_into(folder)
        save_batches(folder / DATA_FILE, self.batches)
        return self.model.size + (folder / DATA_FILE).stat().st_size


def recipe_job(
    recipe: Recipe, files: Path, size: int, other_shape: bool, *, locate: bool, weigh: bool
) -> Job:
    """`check_model` explains the options. `files` holds the model and data, of `size` bytes."""
    options = {"other_shape": other_shape, "locate": locate, "weigh": weigh}
    return sized_job(check_model, {"recipe": asdict(recipe), **options}, files, size)


def sized_job(call: Callable[..., Any], arguments: dict[str, Any], files: Path, size: int) -> Job:
    """Return a job whose limits grow with the `size` of its files, in bytes."""
    # A quantizer holds about ten copies of the weights at its peak.
    memory = max(LITTLE_MEMORY_GIB, min(1 + 12 * size / GIB, capacity_gib()))
    seconds = round(120 + 1200 * size / GIB)
    return Job(call, arguments, files, seconds=seconds, memory_gib=memory)
