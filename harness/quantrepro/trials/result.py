"""A trial's result, and the JSON Lines files that hold results."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from quantrepro.core.authorship import JsonLines
from quantrepro.core.columns import Column
from quantrepro.core.cpu import Cpu
from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.judge.observation import Observation
from quantrepro.judge.placement import Hardware, Placement
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.stack import Stack

FORMAT = 1

Status = Literal["as recorded", "repaired", "skipped", "differs", "no answer"]


class Shard(Struct, frozen=True):
    index: int
    count: int
    sizes: tuple[int, ...]
    """How many trials each shard of the run has, so that any of them shows what is missing."""


class Result(Struct, frozen=True, kw_only=True):
    """One line of a result file. `docs/formats.md` explains the fields."""

    format: int = FORMAT
    case: str
    scenario: str
    stack: str
    ort: str | None
    verdict: Verdict
    expected: Verdict | None
    seconds: float
    column: Column
    status: Status
    problem: str = ""
    symptom: str | None = None
    detail: str = ""
    traceback: str = ""
    stderr: str = ""
    signal: str | None = None
    peak_bytes: int = 0
    measured: dict[str, float] = {}
    repeats: tuple[Verdict, ...] = ()
    no_wheel: bool = False
    python: str = ""
    packages: dict[str, str] = {}
    cpu: Cpu | None = None
    rerun: str = ""
    module: str | None = None
    shard: Shard | None = None
    control: str | None = None
    remarks: tuple[str, ...] = ()
    remains: tuple[str, ...] = ()
    runtime: str = "cpu"
    hardware: str = ""
    emulated: bool = False
    software_adapter: bool = False
    nodes_run: dict[str, list[str]] = {}
    nodes_on_cpu: dict[str, list[str]] = {}
    fell_back: bool = False

    @property
    def id(self) -> str:
        return f"{self.case}::{self.scenario}[{self.stack}]"

    @property
    def started(self) -> bool:
        """False where it was left out, or its stack could not be made."""
        return bool(self.packages) or not (self.no_wheel or self.verdict == Verdict.ERROR)

    @property
    def is_wrong(self) -> bool:
        """Whether it fails its run."""
        return self.status in ("differs", "no answer")

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def runtime_fields(stack: Stack, seen: Observation) -> dict[str, Any]:
    """Return the fields by which every JSON line of a trial says where it really ran."""
    hardware, placed = seen.hardware or Hardware(""), seen.placement or Placement()
    return {
        "runtime": stack.runtime,
        "hardware": hardware.name,
        "emulated": hardware.emulated,
        "software_adapter": hardware.software_adapter,
        "nodes_run": placed.ran,
        "nodes_on_cpu": placed.on_cpu,
        "fell_back": placed.fell_back,
    }


RESULT_LINES = JsonLines(Result)


class _Versioned(Struct):
    format: int


def read_results(path: Path) -> list[Result]:
    """Return a file's results, but for a last line that a killed run left unfinished."""
    try:
        lines = decode(path.read_bytes(), path).split("\n")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    results = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            if (version := msgspec.json.decode(line, type=_Versioned).format) > FORMAT:
                raise BadInput(f"{path} has format {version}. Upgrade quantrepro to read it.")
            results.append(msgspec.json.decode(line, type=Result))
        except msgspec.DecodeError as error:
            if not (number == len(lines) and results and "truncated" in str(error)):
                raise BadInput(f"{path}, line {number}, is not a result: {error}.") from error
    return results


def falls_short(results: Collection[Result]) -> bool:
    """Whether no trial ran, or one has no answer that its history does not expect to be skipped."""
    unrun = (r for r in results if r.no_wheel and r.expected != Verdict.UNSUPPORTED)
    errors = (result for result in results if result.status == "no answer")
    return all(result.no_wheel for result in results) or any(unrun) or any(errors)


def exit_status(results: Collection[Result]) -> int:
    return 1 if any(r.status == "differs" for r in results) else 3 if falls_short(results) else 0
