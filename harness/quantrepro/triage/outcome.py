"""What one trial of a user's script or model came to. Everything here is a pure function."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.guest.drift import REFUSAL
from quantrepro.guest.scripts import SKIPPED
from quantrepro.inputs.log import parse_log
from quantrepro.stacks.stack import Stack
from quantrepro.triage.check import Check, control_passed
from quantrepro.triage.known import Known
from quantrepro.triage.signature import Signature, failure_of, stable_text
from quantrepro.trials.observation import Failure, Observation

_TOO_NEW = re.compile(
    r"Unknown model file format version|Unsupported model IR version: \d+|ir_version.* is higher"
    r"|Opset \d+ is under development|Unsupported opset-version"
    f"|{REFUSAL.pattern}"
)
_BOILERPLATE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:"
    r"|Non-zero status code returned |\S*\d{4}-\d\d-\d\d [\d:.]+ \[\w:onnxruntime:[^\]]*\] "
)


class Kind(Enum):
    PASSED = auto()
    FAILED = auto()
    SUSPECT = auto()
    """It failed in a way that is more often the input's fault than the release's."""
    UNFIT = auto()
    """The float model does not run, or the script lacks a package or a file."""
    UNSUPPORTED = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Reading:
    kind: Kind
    detail: str = ""
    signature: Signature | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    column: str
    stack: Stack
    reading: Reading
    seen: Observation = field(default_factory=Observation)
    packages: Mapping[str, str] = field(default_factory=dict)
    known: Sequence[Known] = ()
    """The known symptoms that explain its failure."""
    matched: str | None = None
    """The line in which `--match` was found."""

    @property
    def kind(self) -> Kind:
        return Kind.FAILED if self.matched is not None else self.reading.kind

    @property
    def detail(self) -> str:
        return self.reading.detail if self.matched is None else self.matched

    @property
    def gist(self) -> str:
        """The detail, without the boilerplate that would fill a short line."""
        return _BOILERPLATE.sub("", self.detail)

    @property
    def failed(self) -> bool:
        return self.kind in (Kind.FAILED, Kind.SUSPECT)

    @property
    def error(self) -> float | None:
        """A model's relative error against its control."""
        error: float | None = self.seen.notes.get("measured", {}).get("relative error")
        return error

    @property
    def wrong_numbers(self) -> bool:
        return self.matched is None and bool(self.seen.failure and self.seen.failure.wrong_numbers)

    @property
    def cured_below(self) -> float:
        """The error that counts as a cure: wrong numbers may merely slip under the tolerance."""
        return self.error / 2 if self.wrong_numbers and self.error else math.inf

    def same_as(self, other: "Outcome") -> bool:
        if self.matched is not None or other.matched is not None:
            return self.matched is not None and other.matched is not None
        if not (self.failed and other.failed):
            return self.kind == other.kind and self.reading.signature == other.reading.signature
        if self.known and other.known:
            return any(mine.same_bug(theirs) for mine in self.known for theirs in other.known)
        return self.reading.signature == other.reading.signature


def read_model_trial(seen: Observation, check: Check) -> Reading:
    if ended := _ended_early(seen):
        return ended
    if not seen.trouble:
        return Reading(Kind.PASSED)
    failure, signature = seen.failure, failure_of(seen)
    detail = failure.message if failure and failure.wrong_numbers else seen.trouble
    if failure and failure.type == "UnfitControl":
        return Reading(Kind.UNFIT, failure.message, signature)
    if failure and failure.type == "NothingQuantized":
        return Reading(Kind.SUSPECT, failure.message, signature)
    if control_passed(seen):
        return Reading(Kind.FAILED, detail, signature)
    if check.mode != "optimizer":
        return Reading(Kind.UNFIT, f"the float model fails: {detail}", signature)
    # That a quantized model does not load is a report in itself. Running also depends on the data.
    running = failure and failure.functions[-1:] == ("run",)
    return Reading(Kind.SUSPECT if running else Kind.FAILED, detail, signature)


def read_script_trial(seen: Observation, *, explained: bool) -> Reading:
    """`explained` says that a case names the failure, which is then never a missing feature."""
    if ended := _ended_early(seen):
        return ended
    if not seen.trouble or seen.exit_status == 0:
        return Reading(Kind.PASSED)
    failure, notes = seen.failure, seen.notes
    if not failure:
        return Reading(Kind.FAILED, seen.trouble, failure_of(seen))
    if failure.type == "SystemExit":
        return _exited(seen, failure)
    if not explained:
        if refusal := _TOO_NEW.search(failure.message):
            return Reading(Kind.UNSUPPORTED, f"this release says: {refusal[0]}")
        if missing := notes.get("missing"):
            return Reading(Kind.UNFIT, _needs(*missing), Signature("exception", *missing))
        if notes.get("lacks"):
            return Reading(Kind.UNSUPPORTED, notes["lacks"])
    signature, detail = failure_of(seen), seen.trouble
    if signature and (statement := notes.get("statement")):
        # The script is the same on every release, so its line tells its checks apart.
        signature = signature._replace(inside=statement)
        detail = f"{failure.type}: {failure.message.strip()}".removesuffix(": ") + f" ({statement})"
    suspect = notes.get("accident") and not explained
    return Reading(Kind.SUSPECT if suspect else Kind.FAILED, detail, signature)


def find(pattern: re.Pattern[str], seen: Observation) -> str | None:
    """The line of the exception, the signal or file descriptor 2 in which a pattern shows."""
    failure = f"{seen.failure.type}: {seen.failure.message}" if seen.failure else ""
    death = seen.trouble if seen.signal else None
    for text in (failure, death or "", seen.stderr.replace(CONTROL_PASSED, "")):
        if found := pattern.search(text):
            start = text.rfind("\n", 0, found.start()) + 1
            return text[start : found.end()] + text[found.end() :].partition("\n")[0]
    return None


def _ended_early(seen: Observation) -> Reading | None:
    if seen.limit:
        return Reading(Kind.ERROR, seen.limit)
    if seen.unsupported and seen.unsupported.endswith(f"status {SKIPPED}"):
        said = re.findall(r"(?m)^unsupported: (.+)", seen.stderr)
        return Reading(Kind.UNSUPPORTED, said[-1] if said else seen.unsupported)
    return Reading(Kind.UNSUPPORTED, seen.unsupported) if seen.unsupported else None


def _exited(seen: Observation, failure: Failure) -> Reading:
    """A test runner exits with 1 whatever failed, so what it last reported counts too."""
    statement = seen.notes.get("statement") or ""
    status = "with status" if failure.message.isdecimal() else "saying"
    detail = f"the script exited {status} {failure.message} ({statement})"
    text = stable_text(failure.message)
    for raised in parse_log(f"{seen.stdout}\n{seen.stderr}").exceptions[-1:]:
        detail += f", after {raised.type}: {raised.first_line}"
        text = f"{raised.type}: {stable_text(raised.first_line)}"
    return Reading(Kind.FAILED, detail, Signature("exit", "", text, statement))


def _needs(kind: str, name: str) -> str:
    if kind == "package":
        return f"the script imports {name}, which is not installed. Add its package with --with"
    return f"the script needs {name}, which is not beside it"
