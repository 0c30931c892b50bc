"""What a scenario did on a real release, as `record` saw it and as its history stores it."""

from typing import Literal

import msgspec

from quantrepro.core.columns import Column

Method = Literal["static", "dynamic", "nbits", "float16"]
Step = Literal[Method, "pre-process", "load", "run"]


class Facts(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    on: Column
    """The release, or the tool's stack, on which it was watched while it showed its bug."""
    steps: tuple[Step, ...] = ()
    """What it asked of ORT. There are none if it failed before that, as in an import."""
    also: tuple[Method, ...] = ()
    """The other methods that showed the same symptom, when each was put in place of its own."""
    invalid_model: bool = False
    """Whether its model is damaged, or one that ORT cannot load even before it is quantized."""
    operators: tuple[str, ...] = ()
    """Those of the first model that it gave to ORT."""
    quantized: tuple[str, ...] = ()
    """The further operators of the models that it loaded after quantizing."""
    options: tuple[str, ...] = ()
    """As `KEY=VALUE`, or as `KEY` alone for a list or a table."""
    features: tuple[str, ...] = ()
    """More about that first model, in the notation of `guest/features.py`."""
    triggers: tuple[str, ...] = ()
    """Those of its operators, options and features that its control does without, and the options
    without which the symptom was gone.
    """

    @property
    def calls_8_bit_quantizer(self) -> bool:
        """Only then was it tried under other methods, and without each of its options."""
        return "static" in self.steps or "dynamic" in self.steps

    @property
    def traits(self) -> frozenset[str]:
        return frozenset([*self.operators, *self.options, *self.features])
