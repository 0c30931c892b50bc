"""What someone with a model to ship asks of `triage`, beyond a recipe and its data."""

from dataclasses import dataclass
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.checks import check_named
from quantrepro.stacks.spec import parse_one_on
from quantrepro.stacks.stack import Stack
from quantrepro.trials.model_input import ModelInput


@dataclass(frozen=True, kw_only=True)
class ShippingOptions:
    check: str | None = None
    """FILE.py:FUNCTION, your own metric. It gets (actual, expected, batch), and asserts."""
    eval_data: Path | None = None
    """Compare on this data, and calibrate on --data."""
    reference: Path | None = None
    """The float model of a model that is quantized already."""
    quantize_on: str | None = None
    """Quantize once on this release, and run the result on each of --ort."""
    baseline: str | None = None
    """Compare each release's outputs with this one's."""
    speed: bool = False
    """Time the quantized model against the float one, on every release."""
    save: Path | None = None
    """Keep the quantized model in this file, if it passes."""


class Shipping:
    """Those options, checked against the model. Raises `BadInput` for any that cannot apply."""

    def __init__(self, options: ShippingOptions, given: ModelInput | None, runtime: str) -> None:
        self.options = options
        self.check = check_named(options.check) if options.check is not None else None
        self.quantize_on = _one_stack("--quantize-on", options.quantize_on, CPU.name)
        self.baseline = _one_stack("--baseline", options.baseline, runtime)
        quantizes = bool(given and given.recipe.quantizes)
        self.one_file = bool(given and (self.quantize_on or not quantizes))
        """Whether every release runs the same quantized model."""
        self.must_load = self.one_file and bool(
            self.quantize_on or self.baseline or runtime != CPU.name
        )
        if given and not quantizes:
            already = f"{given.model.path} is quantized already"
            if self.quantize_on:
                raise BadInput(f"{already}, so it needs no --quantize-on. Use --baseline alone.")
            if options.save:
                raise BadInput(f"{already}, so there is nothing to --save.")
            if options.speed and not given.reference:
                raise BadInput(f"{already}. --speed needs its float model: give --reference.")


def _one_stack(flag: str, typed: str | None, runtime: str) -> Stack | None:
    if typed is None:
        return None
    try:
        return parse_one_on(typed, runtime)
    except BadInput as error:
        raise BadInput(f"{flag} takes one release, or an ORT of your own. {error}") from error
