"""Reading what a finished job left in its folder."""

import re
import shutil
import signal
from pathlib import Path

import msgspec

from quantrepro.trials.observation import Observation
from quantrepro.trials.processes import Exit
from quantrepro.trials.watchdog import Watch

_KEPT_AT_EACH_END = 16_384
_LEAST_FREE_DISK = 2**20


def collect(watch: Watch, ended: Exit) -> Observation:
    seconds, folder = watch.seconds, watch.folder
    try:
        seen = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Observation)
    except (OSError, msgspec.DecodeError):
        seen = _cut_short(ended.status)
    watch.saw(max(ended.peak_bytes, seen.peak_bytes))
    # On a full disk a warning is lost without a trace, and any write may fail in any words.
    full = "the disk is full" if shutil.disk_usage(folder).free < _LEAST_FREE_DISK else None
    return msgspec.structs.replace(
        seen,
        limit=watch.limit or full or seen.limit,
        signal=None if watch.limit else seen.signal,
        stdout=excerpt(folder / "stdout"),
        stderr=excerpt(folder / "stderr", watch.job.watch),
        seconds=seconds,
        peak_bytes=watch.peak_bytes,
    )


def excerpt(path: Path, watch: str = "") -> str:
    """A file's text or, if it is long, its ends and the first lines between that match `watch`."""
    if not path.exists():
        return ""
    size = path.stat().st_size
    if size <= 2 * _KEPT_AT_EACH_END:
        return path.read_bytes().decode(errors="replace")
    with path.open("rb") as file:
        head = file.read(_KEPT_AT_EACH_END)
        file.seek(-_KEPT_AT_EACH_END, 2)
        tail = file.read()
    kept = [head.decode(errors="replace"), f"[… {size:,} bytes in all …]"]
    kept += _matching_lines(path, re.compile(watch)) if watch else []
    return "\n".join([*kept, tail.decode(errors="replace")])


def _matching_lines(path: Path, pattern: re.Pattern[str]) -> list[str]:
    found: list[str] = []
    with path.open(encoding="utf-8", errors="replace") as file:
        while len(found) < 5 and (block := file.read(2**20) + file.readline(2**16)):
            for line in block.splitlines():
                if match := pattern.search(line):
                    found.append(line[max(match.start() - 500, 0) : match.end() + 500])
    return found[:5]


def _cut_short(status: int) -> Observation:
    if status >= 0:
        return Observation(exit_status=status)
    name = {member.value: member.name for member in signal.Signals}.get(-status, str(-status))
    if name == "SIGKILL":
        return Observation(limit="it was killed from outside, most likely for want of memory")
    return Observation(signal=name)
