"""The recipe: what is done to a model, as data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from quantrepro.guest.transforms import EXTERNAL_DATA, TRANSFORMS, Transform


@dataclass(frozen=True)
class Recipe:
    """`recipe_steps.run_recipe` runs one, and `generate` writes the same steps as source."""

    mode: str
    """The name of its transform."""
    options: Mapping[str, Any] = field(default_factory=dict)
    pre_process: Mapping[str, Any] | None = None
    """The options of `quant_pre_process`, if it is to be called."""
    tolerance: float | None = None
    """The relative error above which the numbers are wrong. Without one, the judge decides."""
    option_to_verify: str | None = None
    """An option that must do what its documentation promises."""
    option_that_must_change_output: str | None = None
    """An option without which the quantized model must be another."""
    seconds: float | None = None
    """The time after which it counts as a hang."""
    opset: int | None = None
    """The opset to which onnx converts the model first. Only remedies have one."""
    rewrites: Sequence[str] = ()
    """The functions of `rewrites.py` that prepare the model. Only the search sets this, or the
    next two."""
    later: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """Other transforms with their options, each of which takes some of the nodes that are left."""
    drops_copies: bool = False
    """Whether the copies that a quantizer makes of a shared weight are removed."""

    @property
    def transform(self) -> Transform:
        return TRANSFORMS[self.mode]

    @property
    def passes(self) -> list[tuple[str, Mapping[str, Any]]]:
        return [(self.mode, self.options), *self.later]

    @property
    def keeps_weights_apart(self) -> bool:
        return bool(self.options.get(EXTERNAL_DATA))

    @property
    def quantizes(self) -> bool:
        """If not, the model is quantized already, and no quantizer is called."""
        return bool(self.transform.function)
