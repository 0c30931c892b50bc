"""Programs from conda-forge, fetched once into the cache."""

import os
from collections.abc import Sequence
from pathlib import Path

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer
from quantrepro.core.progress import Progress
from quantrepro.stacks.integrity import is_intact, seal
from quantrepro.stacks.settings import redacted

_HOME = "quantrepro-home"
"""The file that says where a program must lie. Python looks for its certificates there."""


def fetched(cache: Cache, progress: Progress, home: Path, title: str, specs: Sequence[str]) -> Path:
    """Return the cache entry `home`, with these packages installed in it. Raises `NoAnswer`."""

    def fetch(prefix: Path) -> None:
        import asyncio

        with progress(f"Downloading {title}"):
            try:
                asyncio.run(_install(specs, prefix, home, cache))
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


async def _install(specs: Sequence[str], prefix: Path, home: Path, cache: Cache) -> None:
    """Install into `prefix` what will be moved to `home`."""
    import rattler

    downloads = prefix.with_name("downloads")
    records = await rattler.solve(
        ["conda-forge"],
        list(specs),
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    cache.raise_if_cancelled()
    await rattler.install(
        records, prefix, cache_dir=downloads, show_progress=False, alternative_target_prefix=home
    )
