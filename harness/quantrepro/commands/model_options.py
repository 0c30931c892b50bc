"""The options that say what to do with a user's model, for `triage` and `reduce` alike."""

from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.core.errors import BadInput
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import TRANSFORMS, AlreadyQuantized
from quantrepro.inputs.arguments import parse_options
from quantrepro.trials.recipes import ModelInput

_FLAGGED = [transform for transform in TRANSFORMS.values() if transform.function]
_FLAGS = [(t.name, Annotated[bool, Parameter(help=f"Call {t.function}.")], False) for t in _FLAGGED]
_TransformFlags: Any = make_dataclass("_TransformFlags", _FLAGS, frozen=True)


@Parameter(name="*", group="For a model", show_default=False)
@dataclass(frozen=True, kw_only=True)
class ModelOptions(_TransformFlags):  # type: ignore[misc]
    option: tuple[str, ...] = ()
    """KEY=VALUE for the quantizer, such as weight_type=QUInt8. Repeat it for more."""
    pre_process: bool = False
    """Call quant_pre_process first."""
    data: Path | None = None
    """An .npz or .npy file, or a test_data_set folder."""
    shape: tuple[str, ...] = ()
    """INPUT=1x3x224x224 or AXIS=128, for generated data. Repeat it for more."""
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0
    """For generated data. Default: 0."""
    tolerance: Annotated[float | None, Parameter(validator=Number(gte=0))] = None
    """The relative error above which numbers are wrong. Default: 0.5, or 0.2 if it is quantized."""

    def read(self, path: Path) -> ModelInput:
        """Raises `BadInput` for anything that can be told without a stack."""
        # These import onnx and numpy, which a log does without.
        from quantrepro.inputs.data import load_batches
        from quantrepro.inputs.generated import generate_batches
        from quantrepro.inputs.model import read_model

        chosen = [transform for transform in _FLAGGED if getattr(self, transform.name)]
        if len(chosen) > 1:
            raise BadInput(f"Give --{chosen[0].name} or --{chosen[1].name}, not both.")
        if self.data and (self.shape or self.seed):
            raise BadInput(
                "--shape and --seed are for generated data, so they cannot go with --data."
            )
        options, model = parse_options(self.option), read_model(path)
        if not chosen:
            if not model.quantized:
                flags = " or ".join(f"--{transform.name}" for transform in _FLAGGED)
                raise BadInput(f"{path} is not quantized yet. Say how: {flags}.")
            if options or self.pre_process:
                raise BadInput(f"{path} is quantized already, so the quantizer is not called.")
        transform = chosen[0] if chosen else AlreadyQuantized()
        tolerance = transform.tolerance if self.tolerance is None else self.tolerance
        recipe = Recipe(transform.name, options, {} if self.pre_process else None, tolerance)
        if self.data:
            return ModelInput(model, recipe, load_batches(self.data, model.proto))
        return ModelInput(model, recipe, generate_batches(model.proto, self.seed, self.shape), True)
