"""Interpreters for stacks: one that uv finds, or else conda-forge's."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer
from quantrepro.core.progress import Progress
from quantrepro.stacks.installer import Uv

_EXECUTABLE = "python.exe" if os.name == "nt" else "bin/python"


class Pythons:
    def __init__(self, cache: Cache, uv: Uv, progress: Progress) -> None:
        self._cache, self._uv, self._progress = cache, uv, progress
        self._found: dict[str, Path] = {}
        self._lock = threading.Lock()

    def get(self, version: str) -> Path:
        if version == f"{sys.version_info.major}.{sys.version_info.minor}":
            return Path(sys.executable).resolve()
        with self._lock:
            if version not in self._found:
                fetched = (self._cache.root / "pythons" / version).exists()
                found = None if fetched else self._find(version)
                self._found[version] = found or self._from_conda_forge(version)
            return self._found[version]

    def _find(self, version: str) -> Path | None:
        find = ["python", "find", "--system", "--no-project", "--no-python-downloads"]
        try:
            output = self._uv.run([*find, f"cpython@{version}"], self._cache.scratch)
        except subprocess.CalledProcessError:
            return None
        return Path(output.splitlines()[-1])

    def _from_conda_forge(self, version: str) -> Path:
        def fetch(prefix: Path) -> None:
            import asyncio

            with self._progress(f"Downloading Python {version}"):
                try:
                    asyncio.run(_install(version, prefix, self._cache))
                except Exception as error:  # rattler's exceptions share no base
                    self._cache.raise_if_cancelled()
                    raise NoAnswer(
                        f"Python {version} is not on PATH, and could not be fetched from "
                        f"conda-forge: {error}"
                    ) from error

        return self._cache.entry("pythons", version, fetch) / _EXECUTABLE


async def _install(version: str, prefix: Path, cache: Cache) -> None:
    import rattler

    downloads = prefix.with_name("downloads")
    records = await rattler.solve(
        ["conda-forge"],
        [f"python {version}.* *_cpython"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    cache.raise_if_cancelled()
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
