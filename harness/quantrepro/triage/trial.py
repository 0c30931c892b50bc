"""One finished trial of a user's script or model, before it is known what the symptom is."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from quantrepro.core.columns import Column
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import BulkCause, Stage
from quantrepro.judge.verdict import Judgement, Verdict, judge
from quantrepro.known.symptoms import Known
from quantrepro.triage.flaw_words import describe
from quantrepro.trials.outcome import Outcome
from quantrepro.trials.sameness import same_failure

# [ONNXRuntimeError] : 1 : FAIL : Load model from q.onnx failed:, the node that ORT spells out
# before its error, a place in ORT's source, or a log line's time and place
_BOILERPLATE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:"
    r"|(?s:/\S+/openvino/.*\[OpenVINO-EP\].*\n(?=\S))"  # its reason is the last line
    r"|(?s:In Node, .*? , Error )|/\S+\.(?:cc|h):\d+ [^()]*\(.*?\)(?: const)? (?=[A-Z\w])"
    r"|^.*?ERROR_MESSAGE: |Non-zero status code returned "
    r"|\S*\d{4}-\d\d-\d\d [\d:.]+ \[\w:onnxruntime:[^\]]*\] "
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TriageTrial(Outcome):
    column: Column
    known: Sequence[Known] = ()
    """The known symptoms that explain its failure."""
    matched: str | None = None
    """The line in which `--match` was found."""
    resembles: Sequence[tuple[Known, str]] = ()
    """The known symptoms that it shows but cannot be, each with the reason."""
    as_run: Outcome | None = None
    """The outcome before a script's conventions were applied, so that it can be read again."""

    @cached_property
    def judgement(self) -> Judgement:
        """What the judge says when no symptom is sought."""
        return judge((), self.seen, known=lambda: [(k.name, k.symptom) for k in self.known])

    @property
    def passed(self) -> bool:
        return self.matched is None and self.judgement.verdict == Verdict.CLEAN

    @property
    def unfit(self) -> bool:
        """Whether the float model does not run, or the script lacks a package or a file."""
        needs = self.seen.failure and self.seen.failure.origin.needs
        return bool(self.fingerprint and self.matched is None and (self.seen.in_reference or needs))

    @property
    def failed(self) -> bool:
        """Whether it ended in something that could be the symptom."""
        return self.matched is not None or bool(self.fingerprint and not self.unfit)

    @property
    def suspect(self) -> bool:
        """Whether it failed in a way that is more often the input's fault than the release's."""
        if not (failure := self.seen.failure) or self.matched is not None:
            return False
        # That a quantized model does not load is a report in itself. Running depends on the data.
        never_ran = self.seen.stage == Stage.RUN and not self.seen.reference_shapes
        return never_ran or failure.origin.accident or self.seen.quantized_nothing

    @property
    def detail(self) -> str:
        if self.matched is not None:
            return self.matched
        if self.passed or self.seen.trouble or self.seen.inconclusive or self.seen.reference_shapes:
            return self.judgement.detail
        return f"the script never {'called' if self.seen.imported else 'imported'} onnxruntime"

    @property
    def gist(self) -> str:
        """The detail, without the boilerplate that would fill a short line."""
        return self.own_words or _BOILERPLATE.sub("", self.detail)

    @property
    def own_words(self) -> str | None:
        """How it failed, where that is our own finding and no error of the release's."""
        if self.failure and self.seen.quantized_nothing and self.matched is None:
            return self.failure.message
        return describe(self.flaws[0]) if self.judged_wrong else None

    @property
    def wrong_numbers(self) -> bool:
        return self.matched is None and bool(self.seen.failure and self.seen.failure.wrong_numbers)

    @property
    def judged_wrong(self) -> bool:
        """Whether it failed of its first flaw, and not of a tolerance, a baseline or a check."""
        return self.matched is None and bool(self.failure and self.failure.by_judge)

    @property
    def saturates(self) -> bool:
        """Whether it failed for no other reason than that this CPU cuts sums of int8 products."""
        return bool(self.seen.failure) and {f.cause for f in self.flaws} == {Cause.SATURATION}

    @property
    def is_slower(self) -> bool:
        return bool(self.seen.timing and self.seen.timing.is_slower)

    @property
    def could_be_smaller(self) -> bool:
        """Whether its file hardly shrank, though it has weights enough."""
        return bool(self.seen.bulk and self.seen.bulk.cause != BulkCause.FEW_WEIGHTS)

    @property
    def cured_below(self) -> float:
        """The error that counts as a cure: wrong numbers may merely slip under the tolerance."""
        return self.error / 2 if self.wrong_numbers and self.error else math.inf

    def same_as(self, other: "TriageTrial") -> bool:
        if self.matched is not None or other.matched is not None:
            return self.matched is not None and other.matched is not None
        if self.failed and other.failed and self.known and other.known:
            return any(mine.same_bug(theirs) for mine in self.known for theirs in other.known)
        if self.fingerprint or other.fingerprint:
            return self.unfit == other.unfit and same_failure(self, other)
        return self.judgement.verdict == other.judgement.verdict
