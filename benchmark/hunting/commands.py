"""The parts that run the real command: a long hunt, and hunts on old releases."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from quantrepro.known.symptoms import load_known

RELEASES = ("1.11.0", "1.17.0", "1.32.0")
_PERIODS, _PAUSE = 6, 5


def _start(folder: Path, release: str, seconds: int, jobs: int) -> psutil.Popen:
    command = [sys.executable, "-m", "quantrepro", "hunt", f"--ort={release}", f"--jobs={jobs}"]
    command += [f"--seconds={seconds}", f"--out={folder / release}"]
    with (folder / f"{release}.log").open("w") as log:
        return psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)


def _findings(folder: Path, release: str, process: psutil.Popen) -> list[dict[str, list[str]]]:
    if process.wait():
        raise SystemExit((folder / f"{release}.log").read_text()[-2000:])
    hunted = json.loads((folder / release / "hunt.json").read_text())
    graphs = sum(hunted["searches"][0]["fates"].values())
    print(f"{release}: {graphs:,} graphs, {len(hunted['findings'])} findings", flush=True)
    return list(hunted["findings"])


def again(folder: Path, releases: Sequence[str], seconds: int, jobs: int) -> None:
    """A finding counts for no case if several could name it, or if it only blocks that case."""
    sought = {each.name for each in load_known(None)[0] if each.scenarios}
    found: set[str] = set()
    for release in releases:
        findings = _findings(folder, release, _start(folder, release, seconds, jobs))
        named = [
            {name.partition(".")[0] for name in sought & {*each["known"]}} for each in findings
        ]
        cases = {name for names in named if len(names) == 1 for name in names}
        print(f"  {', '.join(sorted(cases))}", flush=True)
        found |= cases
    print(f"In all, {len(found)} cases: {', '.join(sorted(found))}")


def steady(folder: Path, seconds: int, jobs: int) -> None:
    """Print the memory of the command and of all its processes, and their files' size."""
    process = _start(folder, RELEASES[-1], seconds, jobs)
    began = time.monotonic()
    for period in range(1, _PERIODS + 1):
        samples = []
        while time.monotonic() - began < period * seconds / _PERIODS and process.poll() is None:
            time.sleep(_PAUSE)
            with suppress(psutil.Error, OSError):  # a worker or a file has just gone
                samples.append(_sample(process))
        own, whole, disk = ([each / 2**20 for each in part] for part in zip(*samples, strict=True))
        print(
            f"to minute {period * seconds / _PERIODS / 60:3.0f}: the command {max(own):4.0f} MiB, "
            f"all processes {statistics.median(whole):4.0f} MiB (peak {max(whole):4.0f}), "
            f"files {statistics.median(disk):4.1f} MiB (peak {max(disk):4.1f})",
            flush=True,
        )
    _findings(folder, RELEASES[-1], process)


def _sample(process: psutil.Popen) -> tuple[int, int, int]:
    """The command's scratch folder in the cache is the one whose lock it holds."""
    memory = [each.memory_info().rss for each in [process, *process.children(recursive=True)]]
    held = (Path(file.path) for file in process.open_files())
    scratch = {path.parent for path in held if path.name == "alive"}
    size = 0
    for path in (path for folder in scratch for path in folder.rglob("*")):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return memory[0], sum(memory), size
