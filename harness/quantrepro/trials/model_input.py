"""A user's model with its recipe and its data, read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from quantrepro.core.errors import BadInput
from quantrepro.core.progress import Progress, silent
from quantrepro.guest.files import (
    DATA_FILE,
    DATA_FILES,
    EVALUATION_FILE,
    LABELS_FILE,
    QUANTIZED_FOLDER,
    save_batches,
    save_labels,
)
from quantrepro.guest.graphs import Array
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import TRANSFORMS

if TYPE_CHECKING:  # these import onnx, which a log does without
    from quantrepro.inputs.declared import Batch
    from quantrepro.inputs.model import UserModel

FLAGGED = [transform for transform in TRANSFORMS.values() if transform.function]
"""The transforms that have a flag."""


@dataclass(frozen=True)
class ModelInput:
    """A user's model, with what to do to it and the data to do it on."""

    model: "UserModel"
    recipe: Recipe
    batches: "Sequence[Batch]"
    generated: bool = False
    """Whether the data was made up."""
    evaluation: "Sequence[Batch] | None" = None
    """What to compare on, if not on `batches`."""
    reference: "UserModel | None" = None
    """The float model, if `model` is quantized already."""
    labels: Sequence[Array] = ()
    """For each batch that is compared on, if the data has them."""
    notes: Sequence[str] = ()
    """What the user should know of how the data was read."""

    @property
    def has_float_model(self) -> bool:
        return self.recipe.quantizes or bool(self.reference)

    def check_names(self) -> None:
        """For options that a user typed. A reduced model's may name nodes that it has lost."""
        from quantrepro.inputs.names import check_names_in_options  # it imports onnx

        check_names_in_options(self.recipe, self.model.proto)

    def without_weights(self) -> "ModelInput":
        """For work that reads the weights only in trials, from the files."""
        reference = self.reference.without_weights() if self.reference else None
        return replace(self, model=self.model.without_weights(), reference=reference)

    def link_into(self, folder: Path) -> int:
        """Put the models and the data where a job copies them from, and return their size."""
        (self.reference or self.model).link_into(folder)
        if self.reference:
            self.model.link_into(folder / QUANTIZED_FOLDER)
        save_batches(folder / DATA_FILE, self.batches)
        if self.evaluation:
            save_batches(folder / EVALUATION_FILE, self.evaluation)
        save_labels(folder / LABELS_FILE, self.labels)
        data = sum(file.stat().st_size for file in folder.glob(DATA_FILES))
        return self.model.size + (self.reference.size if self.reference else 0) + data


def read_input(
    path: Path,
    recipe: Recipe,
    data: Path | None,
    evaluation: Path | None = None,
    reference: Path | None = None,
    seed: int = 0,
    shapes: Sequence[str] = (),
    processor: str | None = None,
    progress: Progress = silent,
) -> ModelInput:
    """Without `data`, batches are generated. Raises `BadInput` for what does not go together."""
    # These import onnx and numpy, which a log does without.
    from quantrepro.inputs.data_sets import read_data_sets
    from quantrepro.inputs.generated import generate_batches
    from quantrepro.inputs.model import read_model, read_reference

    if not (recipe.tolerance is None or recipe.tolerance >= 0):
        raise BadInput(f"--tolerance takes a relative error from 0 up, not {recipe.tolerance}.")
    model = read_model(path)
    if reference and recipe.quantizes:
        raise BadInput(
            f"--reference is for a model that is quantized already, not --{recipe.mode}."
        )
    control = read_reference(reference, model) if reference else None
    if not recipe.quantizes:
        configured = recipe.options or recipe.pre_process is not None
        # A float16 model is run as it is, unless the options show that it is to be quantized.
        if not (model.quantized or control or (model.has_float16 and not configured)):
            *flags, last = (f"--{transform.name}" for transform in FLAGGED)
            raise BadInput(f"{path} is not quantized yet. Say how: {', '.join(flags)} or {last}.")
        if configured:
            raise BadInput(f"{path} is quantized already, so the quantizer is not called.")
    float_model = control or model
    given, apart = read_data_sets(
        data, evaluation, [float_model, model], processor, progress, outputs_are_kept=True
    )
    if not (given or recipe.transform.calibrates):
        given, apart = apart, None
    batches = given.batches if given else generate_batches(float_model.proto, seed, shapes)
    sets = [each for each in (given, apart) if each]
    labels, notes = (
        sets[-1].labels if sets else (),
        list(dict.fromkeys(n for each in sets for n in each.notes)),
    )
    compared = apart.batches if apart else None
    return ModelInput(model, recipe, batches, not given, compared, control, labels, notes)
