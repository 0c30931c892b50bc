"""The options that say what to do with a user's model, for every command that takes one."""

from collections.abc import Iterator
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.commands.display import progress_bars
from quantrepro.core.errors import BadInput
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import AlreadyQuantized
from quantrepro.inputs.arguments import parse_options
from quantrepro.trials.model_input import FLAGGED, ModelInput, read_input

_FLAGS = [(t.name, Annotated[bool, Parameter(help=f"Call {t.function}.")], False) for t in FLAGGED]
_TransformFlags: Any = make_dataclass("_TransformFlags", _FLAGS, frozen=True)


@Parameter(name="*", group="For a model", show_default=False)
@dataclass(frozen=True, kw_only=True)
class ModelOptions(_TransformFlags):  # type: ignore[misc]
    option: tuple[str, ...] = ()
    """KEY=VALUE for the quantizer, such as weight_type=QUInt8. Repeat it for more."""
    pre_process: bool = False
    """Call quant_pre_process first."""
    data: Path | None = None
    """Texts in a .txt, .csv or .jsonl file, a folder of images, or arrays in .npz or .npy files."""
    processor: str | None = None
    """The folder or hub name of the tokenizer or image processor, if it is not beside the model."""
    shape: tuple[str, ...] = ()
    """INPUT=1x3x224x224 or AXIS=128, for generated data. Repeat it for more."""
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0
    """For generated data. Default: 0."""
    tolerance: float | None = None
    """The relative error above which numbers are wrong. By default the judge needs none."""

    def read(
        self, path: Path, reference: Path | None = None, evaluation: Path | None = None
    ) -> ModelInput:
        """Raises `BadInput` for anything that can be told without a stack."""
        if saved := None if reference else self.saved_recipe(path):
            return read_input(path, saved, path.with_suffix(".npz"), evaluation)
        recipe = self.recipe()
        with progress_bars() as progress:
            sources = self.data, evaluation, reference
            given = read_input(
                path, recipe, *sources, self.seed, self.shape, self.processor, progress
            )
        given.check_names()
        return given

    def given(self) -> Iterator[tuple[str, object]]:
        """Yield each flag that was given, with its value."""
        for name, value in vars(self).items():
            if value != getattr(ModelOptions(), name):
                for one in value if isinstance(value, tuple) else [value]:
                    yield f"--{name.replace('_', '-')}", one

    def saved_recipe(self, path: Path) -> Recipe | None:
        """Without options, a result of `reduce` or `hunt` has its recipe and data beside it."""
        if self != ModelOptions():
            return None
        from quantrepro.reduce.outputs import described  # it imports onnx, which a log does without

        saved = described(path)
        return saved.recipe if saved and saved.recipe.quantizes else None

    def recipe(self) -> Recipe:
        chosen = [transform.name for transform in FLAGGED if getattr(self, transform.name)]
        if len(chosen) > 1:
            raise BadInput(f"Give --{chosen[0]} or --{chosen[1]}, not both.")
        if self.data and (self.shape or self.seed):
            raise BadInput(
                "--shape and --seed are for generated data, so they cannot go with --data."
            )
        mode, options = chosen[0] if chosen else AlreadyQuantized.name, parse_options(self.option)
        return Recipe(mode, options, {} if self.pre_process else None, self.tolerance)
