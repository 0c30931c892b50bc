"""Running a stranger's code under bubblewrap.

It has no network, sees no other process, and of the files only the system's programs, its stack and
its job's folder. Only that folder can be written, and it is deleted after the job.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import quantrepro
from quantrepro.cache import Cache
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.progress import Progress
from quantrepro.engine.job import emulator
from quantrepro.guest.bytecode import UNCOMPILED_FILE
from quantrepro.guest.import_log import IMPORTS_FILE
from quantrepro.guest.origins import IN_SANDBOX
from quantrepro.guest.system import copy_files
from quantrepro.stacks.conda_forge import fetched
from quantrepro.stacks.stack import Environment

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
_SYSTEM = (
    # Not all of /usr: a container's own project, with its secrets, is often in /usr/src.
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in _PROGRAMS),
    *("/nix/store", "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime", "/etc/os-release", "/etc/fonts"),
)
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_TEMPORARY = {"/tmp": "tmp", "/var/tmp": "tmp", "/dev/shm": "shm"}
"""Each is a folder within the job's. In memory, no limit would count what is written there."""
_READ_BY_THE_HOST = (
    *("stdout", "stderr", "progress.json", "observation.json"),
    *(IMPORTS_FILE, UNCOMPILED_FILE),
)
_USER = "quantrepro"
_HOST_NAME = "sandbox"


class Sandbox:
    """Raises `BadInput` where code cannot be confined."""

    def __init__(self, cache: Cache, progress: Progress) -> None:
        if sys.platform != "linux":
            raise _refusal("It needs bubblewrap, which only Linux has.")
        try:
            self._program = shutil.which("bwrap") or _from_conda_forge(cache, progress)
        except NoAnswer as error:
            raise _refusal(f"{str(error).rstrip('.')}.") from error
        command = [*self._command(), "/bin/sh", "-c", ":"]
        probe = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if probe.returncode:
            raise _refusal(
                "It needs user namespaces, which most containers forbid, and which Ubuntu allows "
                "after `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. "
                f"{probe.stderr.strip()}"
            )

    def prepare(self, environment: Environment, folder: Path, files: Path | None) -> list[str]:
        """Fill a job's folder, and return the command that its process runs under."""
        (folder / "work").mkdir()
        if files:  # they cannot be seen from inside
            copy_files(files, folder / "work")
        command = self._command()
        for place, name in _TEMPORARY.items():
            (folder / name).mkdir(exist_ok=True)
            command += ["--bind", str(folder / name), place]
        (folder / "etc").mkdir()
        for name, text in _settings(folder).items():
            (folder / "etc" / name).write_bytes(os.fsencode(text))
            command += ["--ro-bind", str(folder / "etc" / name), f"/etc/{name}"]
        for path in dict.fromkeys(map(str, _needed_by(environment))):
            command += ["--ro-bind-try", path, path]
        command += ["--bind", str(folder), str(folder)]
        # As mount points, these cannot be replaced by links or pipes that the host would read.
        for file in (folder / name for name in _READ_BY_THE_HOST):
            file.touch()
            command += ["--bind", str(file), str(file)]
        # Without the second, a model hub's client retries for half a minute before it says so.
        for name, value in {"USER": _USER, "HF_HUB_OFFLINE": "1", IN_SANDBOX: "1"}.items():
            command += ["--setenv", name, value]
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--"]

    def _command(self) -> list[str]:
        command = [self._program, *_ISOLATION, "--hostname", _HOST_NAME]
        for path in _SYSTEM:
            command += ["--ro-bind-try", path, path]
        return [*command, "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"]


def status_inside(status: int) -> int:
    """Return a status as `subprocess` gives it: bubblewrap exits with 128 more than a signal."""
    return 128 - status if status - 128 in set(signal.Signals) else status


def clear_away(folder: Path) -> None:
    """Delete what confined code left, however deep or locked, and follow none of its links."""
    command = ["/bin/sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', str(folder)]
    subprocess.run(command, capture_output=True, check=False)


def _refusal(reason: str) -> BadInput:
    return BadInput(
        "Nothing was run, since a script runs in a sandbox, and none can be made here. If you have "
        f"read the script and trust it, add --no-sandbox to run it with your rights.\n{reason}"
    )


def _from_conda_forge(cache: Cache, progress: Progress) -> str:
    home = cache.root / "programs/bubblewrap"
    return str(fetched(cache, progress, home, "bubblewrap", ["bubblewrap"]) / "bin/bwrap")


def _settings(home: Path) -> dict[str, str]:
    """Return the files of /etc by which a program finds its user and its own machine."""
    return {
        "passwd": f"{_USER}:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n",
        "group": f"{_USER}:x:{os.getgid()}:\n",
        "hosts": f"127.0.0.1 localhost {_HOST_NAME}\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }


def _needed_by(environment: Environment) -> Iterator[Path]:
    """Yield what a stack's Python needs to read, beyond the system's folders."""
    python = environment.python
    yield Path(quantrepro.__file__).parent
    beyond = [Path(found) for program in emulator()[:1] if (found := shutil.which(program))]
    # Only these: an interpreter's prefix may be ~/.local, and a user's environment may lie in
    # their project's own folder. Both hold much else.
    if environment.stack.interpreter:
        beyond += [python, python.parents[1] / "pyvenv.cfg"]
    else:
        yield python.parents[1]
    for interpreter in _chain_of_links(python):
        beyond += [interpreter, interpreter.parents[1] / "lib"]
    beyond += environment.folders
    libraries = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    beyond += [path for path in libraries if path.is_absolute() and path.name in ("lib", "lib64")]
    yield from (path for path in beyond if not any(map(path.is_relative_to, _SYSTEM)))


def _chain_of_links(file: Path) -> list[Path]:
    """Return each file to which a link leads in turn, and the real one."""
    if not file.is_symlink():
        return [file.resolve()]
    target = Path(os.path.normpath(file.parent / file.readlink()))
    return [target, *_chain_of_links(target)]
