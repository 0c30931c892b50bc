"""Programs from conda-forge, fetched once into the cache."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer
from quantrepro.core.progress import Progress
from quantrepro.stacks.integrity import is_intact, seal
from quantrepro.stacks.settings import redacted

_HOME = "quantrepro-home"
"""The file that says where a program must lie. Python looks for its certificates there."""
_EMULATED_SYSTEM = {"__unix": "0", "__linux": "5.14", "__glibc": "2.34"}
"""That of the libraries that come with QEMU."""


def fetched(
    cache: Cache,
    progress: Progress,
    home: Path,
    title: str,
    specs: Sequence[str],
    emulated: str | None = None,
) -> Path:
    """Return the cache entry `home`, with these packages installed in it. Raises `NoAnswer`.

    They are for this machine, or else for a Linux that is `emulated`, such as `linux-aarch64`.
    """

    def fetch(prefix: Path) -> None:
        import asyncio

        with progress(f"Downloading {title}"):
            try:
                asyncio.run(_install(specs, prefix, home, cache, emulated))
            except Exception as error:  # rattler's exceptions share no base
                cache.raise_if_cancelled()
                raise NoAnswer(
                    f"{title} is not on PATH, and could not be fetched from conda-forge: "
                    f"{redacted(str(error), dict(os.environ))}"
                ) from None
        (prefix / _HOME).write_bytes(bytes(home))
        seal(prefix)

    def works_here(prefix: Path) -> bool:
        return is_intact(prefix) and (prefix / _HOME).read_bytes() == bytes(home)

    return cache.entry(home.parent.name, home.name, fetch, works_here)


def _system(emulated: str | None) -> list[Any]:
    """Return what the solver may take the system to have."""
    import rattler

    if not emulated:
        return rattler.VirtualPackage.detect()
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _EMULATED_SYSTEM.items()
    ]


async def _install(
    specs: Sequence[str], prefix: Path, home: Path, cache: Cache, emulated: str | None
) -> None:
    """Install into `prefix` what will be moved to `home`."""
    import rattler

    downloads = prefix.with_name("downloads")
    platform = rattler.Subdir(emulated) if emulated else rattler.Subdir.current()
    records = await rattler.solve(
        ["conda-forge"],
        list(specs),
        platforms=[platform, "noarch"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=_system(emulated),
    )
    cache.raise_if_cancelled()
    await rattler.install(
        records,
        prefix,
        platform=platform,
        cache_dir=downloads,
        show_progress=False,
        alternative_target_prefix=home,
    )
