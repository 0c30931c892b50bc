"""A call to make inside a stack, and the command and environment that it starts with."""

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quantrepro import guest
from quantrepro.guest.case import LITTLE_MEMORY_GIB
from quantrepro.stacks.stack import HOST, Environment

_ALLOWED = (
    *("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    # Without these, Windows has no sockets and no shell, and Python no `platform.machine()`.
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "NUMBER_OF_PROCESSORS"),
    *("PROCESSOR_ARCHITECTURE", "PROCESSOR_IDENTIFIER", "PROGRAMDATA", "PROGRAMFILES"),
    "APPDATA",  # where the host's own packages may be, after `pip install --user`
)
_FOR_THIS_CPU = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
"""Old builds of OpenBLAS need them on some CPUs. An emulated one may lack what they ask for."""
_ALLOWED_FOR_DOWNLOADS = (
    *("HF_ENDPOINT", "HF_HUB_DISABLE_XET", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
)
_ALWAYS = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONUTF8": "1",  # for any Python that a job starts, as `-X utf8` is for its own
    # A process with threads cannot be forked safely, and the trials already fill the cores.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""A quantizer copies a model many times, and in small pages half of its time goes to faults."""


@dataclass(frozen=True)
class Job:
    call: Callable[..., Any]
    """A function of `quantrepro.guest`. Its arguments, and what it returns, cross as JSON."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    files: Path | None = None
    """A folder whose contents are copied into the working folder."""
    outbox: Path | None = None
    """A path that does not exist yet, and becomes the folder of files that the job hands back."""
    seconds: float = 120
    memory_gib: float = LITTLE_MEMORY_GIB
    fresh: bool = False
    """Whether it needs a process that has imported nothing."""
    huge_pages: bool = False
    """Whether its process, which must be fresh, asks for memory in large pages where it can."""
    downloads: bool = False
    """Whether it may see the settings that reach a model hub."""
    watch: str = ""
    """A regular expression for the lines of file descriptor 2 that are kept even in a flood."""
    confined: bool = False
    """Whether it runs in the sandbox, as a stranger's code does."""


def emulator() -> list[str]:
    """Return the command that stands in for the CPU, if the user chose one."""
    return shlex.split(os.environ.get("QUANTREPRO_EMULATOR", ""))


def worker_command(environment: Environment, *arguments: str) -> list[str]:
    boot = [*("-X", "utf8"), str(Path(guest.__file__).with_name("boot.py")), *arguments]
    if environment.stack == HOST:  # -I would hide an onnx installed with `pip install --user`
        return [str(environment.python), "-E", "-P", *boot]
    # An environment of the user's may find its packages through PYTHONPATH or the user's folder.
    isolated = [] if environment.stack.interpreter else ["-I"]
    under = emulator() if environment.stack.ort else []
    return [*under, str(environment.python), *isolated, *boot]


def worker_variables(
    environment: Environment | None = None, *, downloads: bool = False
) -> dict[str, str]:
    """Return a job's variables. The stack's `python` comes first on its `PATH`."""
    names = [*_ALLOWED, *(_ALLOWED_FOR_DOWNLOADS if downloads else ())]
    names += () if emulator() else _FOR_THIS_CPU
    variables = {name: os.environ[name] for name in names if name in os.environ}
    if environment:
        variables["PATH"] = os.pathsep.join([str(environment.python.parent), *os.get_exec_path()])
        variables |= environment.variables
    return {**variables, **_ALWAYS}


def slowdown() -> int:
    """Return the factor by which limits of time grow."""
    return 20 if emulator() else 1
