"""What can go wrong silently: flaws in a model's numbers, and options that are ignored.

The strings in this module are names, like error codes. Cases match on them with `judged=` and
`IgnoresOption`, stored fingerprints and triage's lines hold them, and the names of findings are
digests of them. So they never change. Code branches on the enums, and `triage/flaw_words.py` has
the sentences for people, which may be reworded freely.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

AGAINST_FLOAT = "the outputs are far from the float model's"
AGAINST_UNOPTIMIZED = "graph optimization changes the outputs"
"""The names of wrong numbers that a tolerance decided, with and without a float model."""
OUTPUTS = "the outputs"
"""Stands for the operator of a flaw that no one node has."""


class FlawKind(str, Enum):
    """A collapse, in which correct rounding loses the signal, or else who is at fault."""

    COLLAPSE = "collapse"
    QUANTIZER = "quantizer"
    OPTIMIZER = "optimizer"
    KERNEL = "kernel"
    UNKNOWN = "unknown"

    @property
    def is_native(self) -> bool:
        """Whether the fault lies in what runs the model, and not in the file."""
        return self in (FlawKind.KERNEL, FlawKind.OPTIMIZER)


class Cause(str, Enum):
    # Of a fault
    SATURATION = "sums of int8 products saturate"
    NODE_LOST = "the node is lost"
    PART_LOST = "its {part} is lost"
    PART_MISAPPLIED = "its {part} is misapplied"
    BIAS_OVERFLOW = "its bias does not fit in int32"
    FLOAT_BIAS_OVERFLOW = "a float bias does not fit in int32"
    ZERO_SCALE = "a scale is 0"
    SCALE_UNDERFLOW = "its scale is too small for float16"
    RANGE_TOO_WIDE = "its range is too wide"
    RANGE_TOO_NARROW = "its range is too narrow"
    NEGATIVES_LOST = "negative values become zero"
    OUTPUT_MISSING = "an output is missing"
    ONLY_AS_A_WHOLE = "only the whole model goes wrong"
    PRE_PROCESSING = "pre-processing changes them"
    # Of a collapse
    MASK = "the attention mask sets the range of the scores"
    SHARED_RANGE = "its inputs share one range"
    OUT_OF_RANGE = "the data lies outside the calibrated range"
    OFFSET = "an offset sets the range"
    WIDE_RANGE = "its range is far wider than its values"
    OUTLIERS = "a few large values set the range"
    OVERFLOW = "its values are too large for the type"
    UNDERFLOW = "its values are too small for the type"
    WEIGHT_SCALE = "one scale covers the whole weight"
    ADDS_UP = "rounding to so few bits adds up"


CAUSES_IN_A_RANGE = frozenset(
    {Cause.RANGE_TOO_WIDE, Cause.RANGE_TOO_NARROW, Cause.MASK, Cause.SHARED_RANGE}
    | {Cause.OUT_OF_RANGE, Cause.OFFSET, Cause.WIDE_RANGE, Cause.OUTLIERS}
)
_FLAW_NAMES = {
    FlawKind.COLLAPSE: "a collapse at {operator}",
    FlawKind.QUANTIZER: "the quantizer is at fault in {operator}",
    FlawKind.OPTIMIZER: "the optimizer is at fault in {operator}",
    FlawKind.KERNEL: "a kernel is at fault in {operator}",
    FlawKind.UNKNOWN: "the quantizer or a kernel is at fault in {operator}",
}


@dataclass(frozen=True)
class Flaw:
    """Something that the judge of numbers found: a fault, or a collapse."""

    kind: FlawKind
    operator: str
    cause: Cause | None
    """That of a fault may be unknown."""
    tensor: str
    evidence: str
    """What was measured, in sentences."""
    nodes: tuple[str, ...] = ()
    """The names of the nodes that would have to stay in float. A node need not have one."""
    operators: tuple[str, ...] = ()
    """Those nodes' operators."""
    part: str = ""
    """The attribute, or `bias`, that is lost or misapplied."""
    times_expected: float | None = None
    """The node's error over its expected quantization error, if that was measured and is finite."""

    @property
    def cause_name(self) -> str:
        return self.cause.value.format(part=self.part) if self.cause else ""

    @property
    def name(self) -> str:
        """The same for the same flaw, in any model and on any release."""
        where = _FLAW_NAMES[self.kind].format(operator=self.operator)
        return f"{where}: {self.cause_name}" if self.cause else where


def name_in(message: str) -> str:
    """Return the flaw's name with which a reproducer's exception starts, if it has one."""
    return message.partition(". ")[0]


class Breach(str, Enum):
    """How a quantized model breaks an option's promise.

    `{of}` stands for the operator that reads the weights, and `{}` for any other detail.
    """

    SAME_WITHOUT = "the model is the same without it"
    NOT_READ = "the release does not read it"
    WEIGHT_TYPE = "the weights{of} have another type"
    ACTIVATION_TYPE = "an activation has another type"
    MANY_SCALES = "the weights{of} have many scales"
    ONE_SCALE = "the weights{of} have one scale"
    ALL_EIGHT_BITS = "the weights{of} use all eight bits"
    ASYMMETRIC_WEIGHTS = "the weights{of} are not symmetric"
    SYMMETRIC_WEIGHTS = "the weights{of} are still symmetric"
    ASYMMETRIC_ACTIVATION = "an activation's range is not symmetric"
    ASYMMETRIC_CALIBRATION = "an activation's range is not symmetric under {}"
    UNRESTRICTED_ZERO_POINT = "a zero point is neither the lowest level nor the middle"
    NARROW_ACTIVATION = "an activation has a narrower range"
    NARROW_WEIGHT = "a weight has a narrower range"
    QUANTIZED_ANYWAY = "a {} is quantized all the same"
    TWO_ACTIVATIONS = "a MatMul of two activations is quantized"
    SUBGRAPH_IN_FLOAT = "a MatMul in a subgraph stays in float"
    INTEGER_WEIGHTS = "weights are stored as integers"
    SHARED_PAIR = "two nodes share one pair"
    PRODUCT_OUTPUT = "the output of a product is quantized"
    OTHER_OUTPUT = "the output of another operator is quantized"
    ACTIVATION_REMOVED = "an activation is removed"
    STANDARD_DOMAIN = "a {} is of the standard domain"
    OTHER_AXIS = "the scales lie along another axis"
    WEIGHT_OVERRIDE = "a weight does not get its {}"
    ACTIVATION_OVERRIDE = "an activation does not get its {}"
    INTERNAL_WEIGHTS = "weights stay in the model's file"
    BLOCK_ATTRIBUTE = "MatMulNBits has another {}"
    ZERO_POINTS = "MatMulNBits has zero points"
    NO_ZERO_POINTS = "MatMulNBits has no zero points"
    QUANTIZED_OPERATOR = "the model has a quantized operator"


@dataclass(frozen=True)
class IgnoredOption:
    """The quantizer took an option, and did not do what it says."""

    option: str
    breach: Breach
    place: str = ""
    """A tensor or an operator at which it shows."""
    detail: str = ""
    reader: str = ""
    """The operator that reads the weights, for a breach in weights."""

    @property
    def name(self) -> str:
        """The same for the same breach, in any model and on any release."""
        return self.breach.value.format(self.detail, of=f" of {self.reader}" if self.reader else "")

    def __str__(self) -> str:
        place = f" See `{self.place}`." if self.place else ""
        return f"{ignored_option_name(self.option, self.name)}.{place}"


def ignored_option_name(option: str, breach: str) -> str:
    return f"{option} is ignored: {breach}"
