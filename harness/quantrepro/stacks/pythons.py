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
from quantrepro.stacks.integrity import is_intact, seal
from quantrepro.stacks.settings import redacted

_EXECUTABLE = "python.exe" if os.name == "nt" else "bin/python"
_HOME = "quantrepro-home"
"""The file that says where an interpreter must lie. It looks for its certificates there."""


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
        home = self._cache.root / "pythons" / version

        def fetch(prefix: Path) -> None:
            import asyncio

            with self._progress(f"Downloading Python {version}"):
                try:
                    asyncio.run(_install(version, prefix, home, self._cache))
                except Exception as error:  # rattler's exceptions share no base
                    self._cache.raise_if_cancelled()
                    raise NoAnswer(
                        f"Python {version} is not on PATH, and could not be fetched from "
                        f"conda-forge: {redacted(str(error), dict(os.environ))}"
                    ) from None
            (prefix / _HOME).write_bytes(bytes(home))
            seal(prefix)

        def works_here(prefix: Path) -> bool:
            return is_intact(prefix) and (prefix / _HOME).read_bytes() == bytes(home)

        return self._cache.entry("pythons", version, fetch, works_here) / _EXECUTABLE


async def _install(version: str, prefix: Path, home: Path, cache: Cache) -> None:
    """Install into `prefix` an interpreter that will be moved to `home`."""
    import rattler

    number, abi = version.removesuffix("t"), f"cp{version.replace('.', '')}"
    downloads = prefix.with_name("downloads")
    records = await rattler.solve(
        ["conda-forge"],
        [f"python {number}.*", f"python_abi {number}.* *_{abi}"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    cache.raise_if_cancelled()
    await rattler.install(
        records, prefix, cache_dir=downloads, show_progress=False, alternative_target_prefix=home
    )
