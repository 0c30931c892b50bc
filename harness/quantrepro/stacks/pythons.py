"""Interpreters for stacks: one that uv finds, or else conda-forge's."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from quantrepro.cache import Cache
from quantrepro.core.progress import Progress
from quantrepro.stacks.conda_forge import fetched
from quantrepro.stacks.installer import Uv

_EXECUTABLE = "python.exe" if os.name == "nt" else "bin/python"


class Pythons:
    def __init__(self, cache: Cache, uv: Uv, progress: Progress) -> None:
        self._cache, self._uv, self._progress = cache, uv, progress
        self._found: dict[str, Path] = {}
        self._lock = threading.Lock()

    def get(self, version: str) -> Path:
        threads = "t" if "t" in getattr(sys, "abiflags", "") else ""
        if version == f"{sys.version_info.major}.{sys.version_info.minor}{threads}":
            return Path(sys.executable).resolve()
        with self._lock:
            if version not in self._found:
                found = None if self.was_fetched(version) else self._find(version)
                self._found[version] = found or self._from_conda_forge(version)
            return self._found[version]

    def was_fetched(self, version: str) -> bool:
        return (self._cache.root / "pythons" / version).exists()

    def _find(self, version: str) -> Path | None:
        find = ["python", "find", "--system", "--no-project", "--no-python-downloads"]
        try:
            output = self._uv.run([*find, f"cpython@{version}"], self._cache.scratch)
        except subprocess.CalledProcessError:
            return None
        return Path(output.splitlines()[-1])

    def _from_conda_forge(self, version: str) -> Path:
        number, abi = version.removesuffix("t"), f"cp{version.replace('.', '')}"
        specs = [f"python {number}.*", f"python_abi {number}.* *_{abi}"]
        home = self._cache.root / "pythons" / version
        return fetched(self._cache, self._progress, home, f"Python {version}", specs) / _EXECUTABLE
