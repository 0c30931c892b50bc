"""The systems and the families of CPUs to which a scenario can be confined."""

from __future__ import annotations

import platform
import sys


def places_here() -> dict[str, bool]:
    """Return each name that `Trial.only_on` takes, with whether this process runs there."""
    # Windows names the hardware, even to a Python that it emulates.
    machine = "amd64" if "(AMD64)" in sys.version else platform.machine().lower()
    return {
        "Linux": sys.platform == "linux",
        "macOS": sys.platform == "darwin",
        "Windows": sys.platform == "win32",
        "x86": machine in ("x86_64", "amd64"),
        "ARM": machine in ("aarch64", "arm64"),
    }
