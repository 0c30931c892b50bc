"""What became of one graph. Only a failure can lead to a finding."""

import math
import re
from enum import StrEnum

from quantrepro.judge.flaws import OUTPUTS, Cause, FlawKind
from quantrepro.judge.observation import Observation, Stage

# "Gather only supports QOperator format currently", "Only block sizes 16 and 32 are supported"
_REFUSAL = re.compile(
    r"(?i)\bonly\b[^.]*\bsupport|\bsupport[^.]*\bonly\b|not support|n't support|requires onnx opset"
    r"|^Unsupported option|is not present in the model"
)
_DELIBERATE = ("ValueError", "NotImplementedError", "RuntimeError", "AssertionError")
_SURE_FAULT = 6
"""Times the expected quantization error. Luck gives a few in thousands of sound graphs 5."""
_NOTHING_TO_CALIBRATE = ("No data is collected", "Histogram has not been collected")


class GraphOutcome(StrEnum):
    """Each value follows a count of graphs."""

    PASSED = "passed"
    FAILED = "failed"
    COLLAPSED = "lost their signal to correct rounding"
    DOUBTFUL = "erred little more than rounding explains"
    REFUSED = "were refused as unsupported"
    IDLE = "had nothing to quantize or compare"
    MISSED = "did not run in float"
    FELL_BACK = "were left to the CPU"
    SHARED = "failed on the CPU too"
    IN_FLOAT_TOO = "failed there in float too"
    UNANSWERED = "gave no answer"


def graph_outcome(seen: Observation) -> GraphOutcome:
    failure, flaws = seen.failure, seen.diagnosis.flaws
    if seen.in_reference:
        return GraphOutcome.MISSED
    if seen.no_answer:
        return GraphOutcome.UNANSWERED
    if seen.unsupported:
        return GraphOutcome.REFUSED
    if not seen.ending and seen.placement and seen.placement.fell_back:
        return GraphOutcome.FELL_BACK
    if not seen.ending:
        return GraphOutcome.IDLE if seen.inconclusive or not seen.compared else GraphOutcome.PASSED
    if failure and seen.stage == Stage.QUANTIZE:
        if seen.quantized_nothing or failure.message.startswith(_NOTHING_TO_CALIBRATE):
            return GraphOutcome.IDLE
        if failure.type in _DELIBERATE and _REFUSAL.search(failure.message):
            return GraphOutcome.REFUSED
    if failure and failure.wrong_numbers and flaws:
        # Where every step is right and no range is to blame, rounding has merely added up.
        blameless = flaws[0].kind == FlawKind.UNKNOWN and flaws[0].operator == OUTPUTS
        if blameless or flaws[0].kind == FlawKind.COLLAPSE or flaws[0].cause == Cause.ADDS_UP:
            return GraphOutcome.COLLAPSED
        if not flaws[0].cause and (flaws[0].times_expected or math.inf) < _SURE_FAULT:
            return GraphOutcome.DOUBTFUL
    return GraphOutcome.FAILED


def fails_aloud(seen: Observation) -> bool:
    """Whether the release stopped with an error or a crash of its own."""
    is_silent = seen.failure and (seen.failure.wrong_numbers or seen.failure.ignored)
    return graph_outcome(seen) == GraphOutcome.FAILED and not is_silent
