"""What was seen of one job's process. The trial fills it in, and the host adds to it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from quantrepro.judge.figures import Quality, Timing
from quantrepro.judge.flaws import Flaw, IgnoredOption
from quantrepro.judge.placement import Hardware, Placement

# Timeout (0:00:20)!
_TIMED_OUT = re.compile(r"Timeout \((\d+):(\d\d):([\d.]+)\)!\nThread ")


class Stage(str, Enum):
    """What a job is doing. Setting up and comparing are done by our own code.

    A failure in set-up or build is an `error`, and so is one in compare unless it is a `Mismatch`.
    One in the scenario or in the release's stages may be a symptom, except in the reference run,
    which is the control. One in the user's check is their slip, unless it is an `AssertionError`.
    """

    SET_UP = "set-up"
    IMPORT = "import"
    BUILD = "build"
    SCENARIO = "scenario"
    """A scenario's or a script's own code, with the calls to ORT that it makes directly."""
    QUANTIZE = "quantize"
    LOAD = "load"
    RUN = "run"
    COMPARE = "compare"
    CHECK = "check"
    """The function that a user gave to `--check`."""


@dataclass(frozen=True)
class Missing:
    """A module of ORT, a name in it or an argument of that, which a release does not have."""

    module: str
    name: str = ""
    argument: str = ""
    caller: str = ""
    """The package that asked for it, unless the script itself did."""

    @property
    def word(self) -> str:
        """Its own name, which stays the same where its function moves to another module."""
        return self.argument or (self.name or self.module).rpartition(".")[2]


@dataclass(frozen=True)
class Origin:
    """Where an exception came from in a user's script, and what that suggests."""

    statement: str | None = None
    """The script's file and line, unless ORT or onnx raised it."""
    accident: bool = False
    """Whether it is neither the release's exception nor a check of the script's."""
    lacks: str | None = None
    """Set if the script asked for something that the release does not have."""
    needs: str | None = None
    """Set if the script lacks a package or a file."""
    printed: str | None = None
    """For an exit, the exception that was printed last. A test runner exits with 1 for any."""
    missing: Missing | None = None
    in_stack: bool = False
    """Whether ORT or onnx raised it."""
    place: str | None = None
    """For a file that the script needs, where it looked, if that is within the job's folder."""
    in_the_way: str | None = None
    """The same, for a folder that lies where the script would make something."""


@dataclass(frozen=True)
class Failure:
    """An exception that was raised in a stack, or that a log shows."""

    type: str
    message: str
    functions: tuple[str, ...] = ()
    """From the outermost to the innermost."""
    traceback: str = ""
    wrong_numbers: str | None = None
    """The name of what a failed comparison found, or of the symptom that it looked for."""
    origin: Origin = Origin()
    out_of_memory: bool = False
    """Whether it is a failed allocation, which is no answer unless a symptom names it."""
    by_judge: bool = False
    """Whether the judge of numbers decided, so that `wrong_numbers` names the first flaw."""
    ignored: IgnoredOption | None = None
    missing_module: str = ""
    """The top-level module that could not be found, if that caused it."""

    def __str__(self) -> str:
        if self.wrong_numbers or self.origin.needs or self.ignored:
            return self.origin.needs or self.message
        where = self.origin.statement or (self.functions and f"in {self.functions[-1]}")
        where = f" ({where})" if where else ""
        if self.type == "SystemExit" and self.origin.statement:
            how = "with status" if self.message.isdecimal() else "saying"
            after = f", after {self.origin.printed}" if self.origin.printed else ""
            return f"the script exited {how} {self.message}{where}{after}"
        return (f"{self.type}: {self.message}".rstrip() if self.message else self.type) + where


class Unjudged(str, Enum):
    """Why a node was not judged. Each value follows "since"."""

    ALONE = "there is no float model"
    RANDOM = "the results are random"
    NO_NUMBERS = "the results are not numbers"
    NAN = "the float nodes give NaN on the same inputs"
    UNREACHED = "the judge could not run that part by itself"
    IDLE = "this data never runs that branch or loop"
    NESTED = "it is unknown whether this data runs that branch"


@dataclass(frozen=True)
class NotJudged:
    """A node that the judge of numbers could not compare with the float model's."""

    node: str
    """Its name or, if it has none, that of its first output."""
    operator: str
    reason: str
    """A few words without names, to follow "since": nodes with the same are listed together."""


@dataclass(frozen=True)
class LeftFloat:
    """Weights that the quantized model still has in float, all for one reason."""

    operator: str
    reason: str
    """It follows "since". It is empty for a model that was quantized elsewhere."""
    weights: list[str]
    share: float
    """Of the numbers in all of the model's weights."""


class BulkCause(str, Enum):
    FEW_WEIGHTS = "few weights"
    STORED_TWICE = "stored twice"
    NOT_QUANTIZED = "not quantized"
    ROUNDED_ON_EVERY_RUN = "rounded on every run"
    ROUNDED_CONSTANTS = "rounded constants"
    SKIPPED_CONSTANTS = "skipped constants"


@dataclass(frozen=True)
class Bulk:
    """Where the bytes of a file that did not shrink are."""

    cause: BulkCause
    names: str = ""
    """The operators whose weights are not quantized, or the weight that is stored twice."""
    share: float = 0
    """How much of the file that accounts for."""


@dataclass
class Diagnosis:
    """What further runs showed about the numbers. Any of it may be unknown."""

    tensor: str | None = None
    """The first tensor that diverges."""
    operator: str | None = None
    """The operator that computes that tensor."""
    numbers: int = 0
    """How many numbers the shortest output has, over all batches."""
    rounding: float | None = None
    """The float model's error when its inputs and weights are rounded to 8 bits."""
    expected_error: float | None = None
    """The relative error that quantizing would cost without the faults."""
    flaws: list[Flaw] = field(default_factory=list)
    """The one to mend first comes first."""
    judged: int = 0
    """How many quantized nodes were compared with the float model's."""
    not_judged: list[NotJudged] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """What the outputs have lost, each as the start of a sentence."""
    saturation_excused: bool = False
    """Whether sums saturate on this CPU, and that was let pass since another symptom was sought."""

    @property
    def diverges(self) -> str | None:
        return self.tensor and f"{self.tensor} ({self.operator})"


@dataclass
class Observation:
    failure: Failure | None = None
    stage: Stage = Stage.SCENARIO
    """Where the job failed, if it did."""
    unsupported: str | None = None
    """What the release lacks."""
    other_platform: bool = False
    """Whether it is this system, CPU or environment, and not the release, that lacks something."""
    refusal: str | None = None
    """The message with which the quantizer deliberately declined its work, if it did."""
    unread_option: str | None = None
    """The key of `extra_options` that the release does not read, if that is what it lacks."""
    too_new: str | None = None
    """The same, for a model that has to load all the same."""
    limit: str | None = None
    """What stopped the job from outside, such as a limit of time."""
    over_budget: bool = False
    """Whether that was the job's own limit of time or memory, which the user can raise."""
    signal: str | None = None
    exit_status: int | None = None
    """Set only if the process ended itself before the job did."""
    stdout: str = ""
    stderr: str = ""
    """File descriptor 2. Of a flood: both ends, and the lines that were watched for."""
    compared: bool = False
    """Whether a quantized model was run, and its outputs were looked at."""
    inconclusive: str | None = None
    """Why a comparison that passed says nothing, such as that every output was empty."""
    remarks: list[str] = field(default_factory=list)
    """What a reader should know, though it does not decide the verdict."""
    measured: dict[str, float] = field(default_factory=dict)
    circumstances: list[str] = field(default_factory=list)
    """Of the last transform: its name, `opset=N`, and each option as `KEY` and as `KEY=VALUE`."""
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    left_float: list[LeftFloat] = field(default_factory=list)
    quality: Quality | None = None
    timing: Timing | None = None
    bulk: Bulk | None = None
    """Why the file is hardly smaller than the float model's, if it is."""
    in_reference: bool = False
    """Whether it failed in `Trial.run_reference`, and so with no quantizer or optimizer at work."""
    reference_shapes: int = 0
    """At how many input shapes the reference ran. It is 0 until the reference has passed."""
    reference_bytes: int = 0
    """How much had been written to file descriptor 2 by then."""
    reference_stderr: str = ""
    """That part of `stderr`."""
    all_zero: bool = False
    """Whether every number that the reference gave is 0, so that no release could be `clean`."""
    imported: bool = False
    """Whether any process of the job imported the stack's ORT."""
    called: bool = False
    """Whether any process of a script gave ORT work to do."""
    returned: Any = None
    """What the job's function returned, as JSON."""
    runtime: str = "cpu"
    """The name of the runtime that runs the quantized models."""
    hardware: Hardware | None = None
    placement: Placement | None = None
    """It is set once a quantized model has been handed to a runtime other than the CPU."""
    runtime_hung_for: float | None = None
    seconds: float = 0
    peak_bytes: int = 0
    quantizer_bytes: int = 0
    """The process's peak memory while it quantized. Only Linux tells."""

    @property
    def hung_for(self) -> float | None:
        """The seconds after which `Trial.within` ended the process, or the host the runtime's."""
        if self.runtime_hung_for:
            return self.runtime_hung_for
        found = _TIMED_OUT.search(self.stderr) if self.exit_status == 1 else None
        return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3]) if found else None

    @property
    def ending(self) -> str | None:
        """The signal, exit or exception that ended the job early, in words."""
        if self.signal:
            return f"killed by {self.signal}"
        if self.hung_for:
            return f"it hangs: it had not ended after {self.hung_for:g} s"
        if self.exit_status is not None:
            return f"the process exited with status {self.exit_status} before the end"
        return str(self.failure) if self.failure else None

    @property
    def trouble(self) -> str | None:
        """Why the job did not get to its end, if it did not."""
        return self.limit or self.unsupported or self.ending

    @property
    def no_answer(self) -> str | None:
        """Why this says nothing about the release: a limit, or a failure of our own code."""
        mismatch = self.failure and (self.failure.type == "Mismatch" or self.failure.ignored)
        if self.stage == Stage.CHECK and self.ending and not (mismatch or self.limit):
            return f"the check itself failed, which is not ORT's doing: {self.ending}"
        ours = self.stage == Stage.SET_UP or (self.stage == Stage.COMPARE and not mismatch)
        if ours and self.ending and not self.limit:
            return f"quantrepro itself failed, in its {self.stage.value} stage: {self.ending}"
        exhausted = self.failure and self.failure.out_of_memory
        return self.limit or ("it ran out of memory" if exhausted else None)

    @property
    def quantized_nothing(self) -> bool:
        return bool(self.failure and self.failure.type == "NothingQuantized")

    @property
    def reference_is_unfit(self) -> bool:
        """Whether the reference ran, but nothing can be compared with what it gave."""
        return bool(self.failure and self.failure.type == "UnfitReference")

    @property
    def later_stderr(self) -> str:
        """What was written to file descriptor 2 after the reference had passed."""
        return self.stderr[len(self.reference_stderr) :]
