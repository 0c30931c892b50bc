"""The one call that tries a recipe: from a runtime, a recipe and data to an outcome."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.engine.memory import capacity_gib
from quantrepro.engine.watchdog import GIB
from quantrepro.guest.case import LITTLE_MEMORY_GIB
from quantrepro.guest.check_options import CheckOptions
from quantrepro.guest.checking import check_model
from quantrepro.guest.models import LARGE
from quantrepro.guest.recipe import Recipe
from quantrepro.stacks.stack import Stack
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.outcome import JobSettings, Outcome, outcome_of


@dataclass(frozen=True)
class StagedModel:
    """A folder with a model and its data, from which any number of trials can start."""

    folder: Path
    size: int
    """In bytes."""
    generated_data: bool = False
    alone: bool = False
    """Whether it is quantized already, and came without its float model."""

    @classmethod
    def of(cls, given: ModelInput, folder: Path) -> "StagedModel":
        return cls(folder, given.link_into(folder), given.generated, not given.has_float_model)


def try_recipe(
    engine: Engine,
    stack: Stack,
    recipe: Recipe,
    model: StagedModel,
    options: CheckOptions = CheckOptions(),  # noqa: B008 (it is frozen)
    settings: JobSettings = JobSettings(),  # noqa: B008
) -> Outcome:
    """Quantize with the stack's ORT, run the result on the stack's runtime, and judge it."""
    options = replace(options, generated_data=model.generated_data)
    arguments = {"recipe": asdict(recipe), "options": asdict(options)}
    job = sized_job(check_model, arguments, model.folder, model.size)
    outcome = outcome_of(engine, stack, job, settings)
    if model.alone and not (outcome.seen.reference_is_unfit or stack.runs_on):
        outcome.seen.in_reference = False  # a quantized model that does not load is a report itself
    return outcome


def sized_job(
    call: Callable[..., Any], arguments: dict[str, Any], files: Path | None, size: int
) -> Job:
    """Return a job whose limits grow with the `size` of its files, in bytes."""
    # A quantizer holds about ten copies of the weights at its peak.
    memory = max(LITTLE_MEMORY_GIB, min(1 + 12 * size / GIB, capacity_gib()))
    seconds = round(300 + 2400 * size / GIB)
    job = Job(call, arguments, files, seconds=seconds, memory_gib=memory)
    return replace(job, fresh=True, huge_pages=True) if size >= LARGE else job
