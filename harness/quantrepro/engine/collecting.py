"""Reading what a finished job left in its folder."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from quantrepro.engine.crashes import outside_cause, signal_of
from quantrepro.engine.processes import Exit
from quantrepro.engine.watchdog import Watch
from quantrepro.guest.files import OUTBOX
from quantrepro.guest.import_log import CALLED, IMPORTS_FILE
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.streams import stream_text
from quantrepro.stacks.declared import optional_packages
from quantrepro.stacks.stack import Environment, package_of

_KEPT_AT_EACH_END = 16_384
_LEAST_FREE_DISK = 2**20
_LARGEST_RECORD = 2**28


def collect(environment: Environment, watch: Watch, ended: Exit) -> Observation:
    """Return the job's observation, and move what it handed back to where the job says."""
    seconds, folder, job = watch.seconds, watch.folder, watch.job
    seen = _read(folder / "observation.json") or _cut_short(folder, ended.status)
    watch.saw(max(ended.peak_bytes, seen.peak_bytes))
    # On a full disk a warning is lost without a trace, and any write may fail in any words.
    full = "the disk is full" if shutil.disk_usage(folder).free < _LEAST_FREE_DISK else None
    lines = lines_of(folder / IMPORTS_FILE)
    imports = [line.partition("\t")[::2] for line in dict.fromkeys(lines)]
    seen.imported, seen.called = bool(imports), CALLED in lines
    seen.limit = watch.limit or full or seen.limit or _wrong_release(environment, imports)
    if seen.failure and seen.failure.functions[-1:] == ("_compile_bytecode",):
        name = environment.stack.name
        seen.limit = f"the bytecode of {name} is damaged. Run `quantrepro cache prune {name}`"
    if lacking := _lacking_package(environment, seen):
        seen.unsupported = f"this environment lacks the package {lacking}"
        seen.failure, seen.other_platform = None, True
    seen.over_budget = watch.over_budget
    seen.signal = None if watch.limit else seen.signal
    seen.seconds, seen.peak_bytes = seconds, watch.peak_bytes
    seen.stdout = excerpt(folder / "stdout")
    stderr, divide = folder / "stderr", seen.reference_bytes
    seen.reference_stderr = excerpt(stderr, job.watch, end=divide)
    seen.stderr = seen.reference_stderr + excerpt(stderr, job.watch, start=divide)
    if job.outbox and (folder / OUTBOX).exists():
        shutil.move(folder / OUTBOX, job.outbox)
    return seen


def lines_of(path: Path) -> list[str]:
    return _content(path).decode(errors="replace").splitlines()


def excerpt(path: Path, watch: str = "", start: int = 0, end: int | None = None) -> str:
    """Return a part of a file or, if it is long, its ends and the first lines that match."""
    size = path.stat().st_size if end != 0 and path.exists() else 0
    end = size if end is None else min(end, size)
    if end <= start:
        return ""
    with path.open("rb") as file:
        file.seek(start)
        if end - start <= 2 * _KEPT_AT_EACH_END:
            return stream_text(file.read(end - start))
        head = stream_text(file.read(_KEPT_AT_EACH_END))
        file.seek(start)
        found: list[str] = []
        while watch and len(found) < 5 and (left := end - file.tell()) > 0:
            block = (file.read(min(left, 2**20)) + file.readline(2**16))[:left]
            found += _matching_lines(stream_text(block), re.compile(watch))
        file.seek(end - _KEPT_AT_EACH_END)
        tail = stream_text(file.read(_KEPT_AT_EACH_END))
    return "\n".join([head, f"[… {end - start:,} bytes in all …]", *found[:5], tail])


def _wrong_release(environment: Environment, imports: list[tuple[str, str]]) -> str | None:
    """Return why the job did not try its stack's ORT, given each version and file imported."""
    stack = environment.stack

    def is_in(site: Path | None, file: str) -> bool:
        return bool(site and Path(file).resolve() == (site / "onnxruntime/__init__.py").resolve())

    for version, file in imports if stack.ort and environment.site else ():
        if file and not is_in(environment.site, file):
            return f"it imported {file} in place of ORT {stack.ort}"
        # A candidate's name need not agree with what it calls itself.
        if file and version and version != stack.ort and not stack.is_candidate:
            return f"it imported ORT {version} in place of {stack.ort}"
    return None


def _lacking_package(environment: Environment, seen: Observation) -> str | None:
    """Return the package that every stack has for ORT's sake, and that a user's own lacked."""
    package = package_of(seen.failure.missing_module) if seen.failure else ""
    return package if environment.stack.interpreter and package in optional_packages() else None


def _matching_lines(text: str, pattern: re.Pattern[str]) -> list[str]:
    matches = filter(None, map(pattern.search, text.splitlines()))
    return [match.string[max(match.start() - 500, 0) : match.end() + 500] for match in matches]


def _content(path: Path) -> bytes:
    """Return nothing for a file that is missing, or larger than any that a worker writes."""
    with suppress(OSError):
        if path.stat().st_size <= _LARGEST_RECORD:
            return path.read_bytes()
    return b""


def _read(path: Path) -> Observation | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(_content(path), type=Observation)
    return None


def _cut_short(folder: Path, status: int) -> Observation:
    seen = _read(folder / "progress.json") or Observation(stage=Stage.SET_UP)
    if cause := outside_cause(status):
        seen.limit = cause
    elif name := signal_of(status, excerpt(folder / "stderr")):
        seen.signal = name
    else:
        seen.exit_status = status
    return seen
