"""Running a stranger's script under bubblewrap: no network, no home, one writable folder."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import quantrepro
from quantrepro.core.errors import BadInput
from quantrepro.guest.system import copy_files
from quantrepro.judge.observation import Observation, Stage
from quantrepro.stacks.stack import Environment

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime"),
)
_READ_BY_THE_HOST = ("stdout", "stderr", "progress.json", "observation.json", "imports")


def require_sandbox() -> None:
    """Refuse to go on unless a sandbox can be made here."""
    if sys.platform != "linux":
        raise BadInput(
            "--sandbox needs bubblewrap, which only Linux has, so nothing was run. Use a Linux "
            "container or virtual machine, or read the script and run it without --sandbox."
        )
    if not shutil.which("bwrap"):
        raise BadInput("--sandbox needs bubblewrap (bwrap) on PATH, so nothing was run.")
    probe = subprocess.run([*_command(), "true"], capture_output=True, text=True, check=False)
    if probe.returncode:
        raise BadInput(f"--sandbox cannot work here, so nothing was run. {probe.stderr.strip()}")


def sandbox(environment: Environment, files: Path) -> Callable[[Path], list[str]]:
    """Return a job's wrapper. It copies `files` itself, as they cannot be seen from inside."""
    python = environment.python
    readable = [python.parents[1], Path(quantrepro.__file__).parent]
    for interpreter in {python.parent / python.readlink(), python.resolve()}:
        if not any(map(interpreter.is_relative_to, _SYSTEM)):
            # Only these: the prefix itself may be ~/.local, which holds much else.
            readable += [interpreter.parent, interpreter.parents[1] / "lib"]

    def wrapper(folder: Path) -> list[str]:
        (folder / "work").mkdir()
        copy_files(files, folder / "work")
        command = _command()
        for path in readable:
            command += ["--ro-bind-try", str(path), str(path)]
        command += ["--bind", str(folder), str(folder)]
        # As mount points, these cannot be replaced by links to files that the host would read.
        for path in (folder / name for name in _READ_BY_THE_HOST):
            path.touch()
            command += ["--bind", str(path), str(path)]
        # multiprocessing keeps its locks there. In memory, no limit would count what is written.
        (folder / "shm").mkdir()
        command += ["--bind", str(folder / "shm"), "/dev/shm"]
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--"]

    return wrapper


def unwrapped(seen: Observation) -> Observation:
    """bubblewrap turns a fatal signal into an exit status, and its own failure is no verdict."""
    if seen.exit_status and seen.stage == Stage.SET_UP:
        limit = f"the sandbox did not start: {seen.stderr.strip()[-300:]}"
        return replace(seen, limit=seen.limit or limit)
    number = (seen.exit_status or 0) - 128
    if number not in set(signal.Signals):
        return seen
    if number == signal.SIGKILL:
        return replace(seen, limit=seen.limit or "it was killed from outside")
    return replace(seen, exit_status=None, signal=signal.Signals(number).name)


def _command() -> list[str]:
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for path in _SYSTEM:
        command += ["--ro-bind-try", path, path]
    return [*command, "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"]
