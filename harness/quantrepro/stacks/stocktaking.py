"""Asking the package index which files the locks' hashes stand for, and how large they are."""

import io
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.tags import parse_tag

from quantrepro.core.progress import Progress
from quantrepro.stacks.index import listing
from quantrepro.stacks.inventory import (
    INVENTORY,
    SHORT,
    SOURCE,
    File,
    Inventory,
    Pin,
    lock_digest,
    pins_in,
    read_inventory,
)
from quantrepro.stacks.platforms import tags_for
from quantrepro.stacks.runtimes import locked_stacks
from quantrepro.stacks.stack import Stack, package_of

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage, PyPISimple

_WORTH_MEASURING = 25_000_000
_USUAL_GROWTH = 3.6
"""How much larger a smaller wheel is once unpacked, on average."""
_END = 4_000_000
"""The bytes at the end of a wheel that hold its table of contents, with room to spare."""


def take_stock(declarations: Path, progress: Progress) -> Path | None:
    """Bring the inventory beside the declarations up to their locks. Return it if it changed."""
    path = declarations.with_name(INVENTORY.name)
    old, stacks = read_inventory(path), locked_stacks(declarations)
    locks = {stack: stack.lock.read_text(encoding="utf-8") for stack in stacks if stack.lock}
    new = Inventory({stack.name: lock_digest(lock) for stack, lock in locks.items()})
    if new.locks == old.locks:
        return None
    found: dict[str, dict[str, File]] = {}
    wanted: dict[str, list[tuple[Stack, Pin]]] = {}
    for stack, lock in locks.items():
        for pin in pins_in(lock):
            kept = found.setdefault(pin.requirement, {})
            if old.locks.get(stack.name) == new.locks[stack.name]:
                kept |= {file.hash: file for file in old.files_of(pin)}
            else:
                wanted.setdefault(package_of(pin.requirement), []).append((stack, pin))
    for package, uses in wanted.items():
        with progress(f"Listing the wheels of {package}"), listing(package) as (listed, client):
            for stack, pin in uses:
                usable = [file for file in listed if _is_usable(file, pin, stack)]
                known = found[pin.requirement]
                if not known.keys() >= set(map(_hash, usable)):
                    known |= {file.hash: file for file in _sized(usable, client)}
    new.files = {pin: sorted(files.values()) for pin, files in found.items()}
    new.write(path)
    return path


def _hash(file: "DistributionPackage") -> str:
    return file.digests.get("sha256", "")[:SHORT]


def _tags(file: "DistributionPackage") -> str:
    is_wheel = file.package_type == "wheel"
    return "-".join(file.filename.removesuffix(".whl").split("-")[-3:]) if is_wheel else SOURCE


def _is_usable(file: "DistributionPackage", pin: Pin, stack: Stack) -> bool:
    """Whether the stack could install this file for the pin, on some platform."""
    if _hash(file) not in pin.hashes:
        return False
    if package_of(pin.requirement) in map(package_of, stack.sdists):
        return file.package_type == "sdist"
    if file.package_type != "wheel":
        return False
    tags = parse_tag(_tags(file))
    return not tags.isdisjoint(tags_for(stack.python, [tag.platform for tag in tags]))


def _sized(files: Collection["DistributionPackage"], client: "PyPISimple") -> list[File]:
    """Return one version's files. They are taken to unpack as its Linux x86-64 wheel does."""
    sizes = {file.url: file.size or _size(file.url, client) for file in files}
    sample = max(files, key=lambda f: ("linux" in f.filename and "x86_64" in f.filename, f.url))
    growth = _USUAL_GROWTH
    if sample.package_type == "wheel" and sizes[sample.url] > _WORTH_MEASURING:
        growth = _unpacked_size(sample.url, client) / sizes[sample.url]
    return [File(_hash(f), _tags(f), sizes[f.url], round(sizes[f.url] * growth)) for f in files]


def _size(url: str, client: "PyPISimple") -> int:
    reply = client.s.head(url, allow_redirects=True, timeout=60)
    reply.raise_for_status()
    return int(reply.headers["Content-Length"])


def _unpacked_size(url: str, client: "PyPISimple") -> int:
    reply = client.s.get(url, headers={"Range": f"bytes=-{_END}"}, timeout=300)
    reply.raise_for_status()
    with zipfile.ZipFile(io.BytesIO(reply.content)) as wheel:
        return sum(member.file_size for member in wheel.infolist())
