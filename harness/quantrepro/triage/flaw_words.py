"""What the judge of numbers found, in words for people. No code reads them."""

from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind
from quantrepro.reports.document import code

_BY_CAUSE = {
    Cause.SATURATION: "this CPU cuts sums of int8 products to 16 bits, so they saturate in {node}",
    Cause.NODE_LOST: "the quantizer drops {node}",
    Cause.PART_LOST: "the quantizer drops the {part} of {node}",
    Cause.PART_MISAPPLIED: "the quantizer misapplies the {part} of {node}",
    Cause.BIAS_OVERFLOW: "the quantized bias of {node} does not fit in int32",
    Cause.FLOAT_BIAS_OVERFLOW: "graph optimization overflows int32 with the bias of {node}",
    Cause.ZERO_SCALE: "the quantizer gives {node} a scale of 0",
    Cause.SCALE_UNDERFLOW: "the quantizer gives {node} a scale that is too small for float16",
    Cause.RANGE_TOO_WIDE: "the quantizer gives {tensor} too wide a range",
    Cause.RANGE_TOO_NARROW: "the quantizer gives {tensor} too narrow a range",
    Cause.NEGATIVES_LOST: "graph optimization turns negative values into zero in {node}",
    Cause.OUTPUT_MISSING: "graph optimization loses one of the outputs",
    Cause.ONLY_AS_A_WHOLE: "ORT runs the whole model wrongly, though each node is right by itself",
    Cause.PRE_PROCESSING: "pre-processing changes the outputs before anything is quantized",
    Cause.MASK: "the attention mask sets the range of {tensor}, so rounding erases the scores",
    Cause.SHARED_RANGE: "a Concat puts small and large values under one range in {tensor}",
    Cause.OUT_OF_RANGE: "the data lies outside the range that {tensor} was calibrated for",
    Cause.OFFSET: "an offset in {tensor} takes up its range, and rounding erases the rest",
    Cause.WIDE_RANGE: "the range of {tensor} is far wider than its values, so rounding erases them",
    Cause.OUTLIERS: "a few large values set the range of {tensor}, and rounding erases the rest",
    Cause.OVERFLOW: "the values of {tensor} are too large for their new type",
    Cause.UNDERFLOW: "the values of {tensor} are too small for their new type",
    Cause.WEIGHT_SCALE: "one scale covers the whole weight {tensor}, and erases its small values",
    Cause.ADDS_UP: "rounding to so few bits adds up, most of all in {node}",
}
_WITHOUT_A_CAUSE = {
    FlawKind.QUANTIZER: "the quantizer gets {node} wrong",
    FlawKind.OPTIMIZER: "graph optimization gets {node} wrong",
    FlawKind.KERNEL: "one of ORT's kernels gets {node} wrong",
    FlawKind.UNKNOWN: "the quantizer or a kernel gets {node} wrong",
    FlawKind.COLLAPSE: "rounding erases the signal in {tensor}",
}


def describe(flaw: Flaw) -> str:
    """Return a clause that says what goes wrong, and where."""
    tensor = code(flaw.tensor, width=None)
    node = "the outputs" if flaw.operator == OUTPUTS else f"the {flaw.operator} at {tensor}"
    words = _BY_CAUSE[flaw.cause] if flaw.cause else _WITHOUT_A_CAUSE[flaw.kind]
    return words.format(node=node, tensor=tensor, part=flaw.part)


def explain(flaw: Flaw) -> str:
    """Return that clause, and the sentences that say what was measured."""
    return f"{describe(flaw)}. {flaw.evidence}".strip()
