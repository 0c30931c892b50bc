"""The options that say what to do with a user's model, for `triage` and `reduce` alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.errors import BadInput
from quantrepro.triage.check import OPTIMIZER_TOLERANCE, TOLERANCE, Check

if TYPE_CHECKING:
    from quantrepro.inputs.declared import Batch
    from quantrepro.inputs.model import UserModel


@Parameter(name="*", group="For a model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    static: Annotated[bool, Parameter(help="Call quantize_static.")] = False
    dynamic: Annotated[bool, Parameter(help="Call quantize_dynamic.")] = False
    option: Annotated[
        tuple[str, ...],
        Parameter(
            help="KEY=VALUE for the quantizer, such as weight_type=QUInt8. Repeat it for more.",
            json_list=False,
            show_default=False,
        ),
    ] = ()
    pre_process: Annotated[bool, Parameter(help="Call quant_pre_process first.")] = False
    data: Annotated[
        Path | None, Parameter(help="An .npz or .npy file, or a test_data_set folder.")
    ] = None
    shape: Annotated[
        tuple[str, ...],
        Parameter(
            help="INPUT=1x3x224x224 or AXIS=128, for generated data. Repeat it for more.",
            json_list=False,
            show_default=False,
        ),
    ] = ()
    seed: Annotated[int, Parameter(help="For generated data.", validator=Number(gte=0))] = 0
    tolerance: Annotated[
        float | None,
        Parameter(
            help=f"The relative error above which numbers are wrong. Default: {TOLERANCE}, or "
            f"{OPTIMIZER_TOLERANCE} for a model that is quantized already.",
            validator=Number(gte=0),
        ),
    ] = None

    def read(self, path: Path) -> "tuple[UserModel, Check, list[Batch]]":
        """Raises `BadInput` for anything that can be told without a stack."""
        # These import onnx and numpy, which a log does without.
        from quantrepro.inputs.arguments import parse_options
        from quantrepro.inputs.data import load_batches
        from quantrepro.inputs.generated import generate_batches
        from quantrepro.inputs.model import read_model

        if self.static and self.dynamic:
            raise BadInput("Give --static or --dynamic, not both.")
        if self.data and (self.shape or self.seed):
            raise BadInput(
                "--shape and --seed are for generated data, so they cannot go with --data."
            )
        options, model = parse_options(self.option), read_model(path)
        if not (self.static or self.dynamic):
            if not model.quantized:
                raise BadInput(f"{path} is not quantized yet. Say how: --static or --dynamic.")
            if options or self.pre_process:
                raise BadInput(f"{path} is quantized already, so the quantizer is not called.")
        usual = TOLERANCE if self.static or self.dynamic else OPTIMIZER_TOLERANCE
        check = Check(
            "static" if self.static else "dynamic" if self.dynamic else "optimizer",
            options,
            {} if self.pre_process else None,
            usual if self.tolerance is None else self.tolerance,
        )
        if self.data:
            return model, check, load_batches(self.data, model.proto)
        return model, check, generate_batches(model.proto, self.seed, self.shape)
