"""The files that the locks' hashes stand for. `quantrepro lock` keeps them in `wheels.json`."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from quantrepro.core.authorship import generated
from quantrepro.core.writer import Writer
from quantrepro.stacks.declared import DECLARATIONS

INVENTORY = DECLARATIONS.with_name("wheels.json")
SOURCE = "source"
"""What stands for the tags of a source archive."""
SHORT = 8
"""The digits of a hash that are kept, which tell apart the files of one version."""

# numpy==1.19.2 ; sys_platform == 'win32' \
#     --hash=sha256:04c7d4eb…
_PIN = re.compile(r"(?m)^([\w.-]+==[^\s;]+)(?: ; ([^\\\n]+))?((?:[\s\\]+--hash=\S+)*)")


class Pin(NamedTuple):
    requirement: str
    """As in `numpy==1.19.2`."""
    marker: str
    hashes: frozenset[str]


class File(NamedTuple):
    hash: str
    tags: str
    """As in `cp38-cp38-win_amd64`."""
    download_bytes: int
    unpacked_bytes: int


@dataclass
class Inventory:
    locks: dict[str, str] = field(default_factory=dict)
    """By stack, the digest of the lock whose files are here."""
    files: dict[str, list[File]] = field(default_factory=dict)
    """By pin, the files that the Python of some stack can install on some platform."""

    def files_of(self, pin: Pin) -> list[File]:
        return [file for file in self.files.get(pin.requirement, []) if file.hash in pin.hashes]

    def write(self, path: Path) -> None:
        def lines(table: dict[str, str] | dict[str, list[File]]) -> str:
            entries = (msgspec.json.encode({key: table[key]}) for key in sorted(table))
            return ",\n".join(entry.decode()[1:-1] for entry in entries)

        text = f'{{"locks":{{\n{lines(self.locks)}\n}},"files":{{\n{lines(self.files)}\n}}}}\n'
        Writer().write({path: text.encode()}, generated)


def read_inventory(path: Path) -> Inventory:
    return msgspec.json.decode(path.read_bytes(), type=Inventory) if path.exists() else Inventory()


@cache
def shipped() -> Inventory:
    return read_inventory(INVENTORY)


def lock_digest(lock: str) -> str:
    return hashlib.sha256(lock.encode()).hexdigest()[:16]


def pins_in(lock: str) -> list[Pin]:
    return [
        Pin(pin, marker.strip(), frozenset(h[:SHORT] for h in hashes.split("sha256:")[1:]))
        for pin, marker, hashes in _PIN.findall(lock)
    ]
