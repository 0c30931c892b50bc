"""What a stack is, before and after it is made."""

import re
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from pathlib import Path

from quantrepro.core.columns import Column
from quantrepro.guest.runtimes import CPU


class StackKind(Enum):
    RELEASE = auto()
    """One of ORT's releases, perhaps with other packages beside it."""
    CANDIDATE = auto()
    """A build of ORT that stands in for a release, and is held to the newest one's history."""
    TOOL = auto()
    """An exporter, or a quantizer of another project, which may bring an ORT of its own."""
    HOST = auto()


@dataclass(frozen=True)
class Stack:
    """A Python environment to be made. `stacks.toml` explains the fields that it shares."""

    name: str
    python: str
    """As in `3.11`, or `3.14t` for a free-threaded build."""
    requires: tuple[str, ...] = ()
    as_of: date | None = None
    bare: tuple[str, ...] = ()
    sdists: tuple[str, ...] = ()
    ort: str | None = None
    lock: Path | None = None
    """The committed lock. A stack without one is resolved when first made."""
    like: "Stack | None" = field(default=None, compare=False, repr=False)
    """A locked stack whose versions are kept wherever the requirements allow."""
    overrides: tuple[str, ...] = ()
    """Exact pins among `requires` that move `as_of` forward to their own day."""
    wheel: Path | None = None
    """The file of a candidate."""
    # A stack that has no lock is cached under its `repr`, and these change nothing in it.
    kind: StackKind = field(default=StackKind.TOOL, repr=False)
    runtime: str = field(default=CPU.name, repr=False)
    """The name of the runtime on which its trials run quantized models."""

    @property
    def is_candidate(self) -> bool:
        return self.kind == StackKind.CANDIDATE

    @property
    def as_typed(self) -> str:
        """What selects it after `--ort`."""
        return str(self.wheel or self.column)

    @property
    def release(self) -> Column | None:
        """The ORT release that this stack stands for: none for a tool or a candidate."""
        return Column(self.ort) if self.ort and self.kind == StackKind.RELEASE else None

    @property
    def column(self) -> Column:
        """Its place in a history or a report: the release, or else its name."""
        return self.release or Column(self.name)


HOST = Stack("host", python="", kind=StackKind.HOST)
"""The harness's own interpreter, which writes hand-made graphs with its onnx."""


@dataclass(frozen=True)
class Environment:
    """A stack that has been made."""

    stack: Stack
    python: Path
    packages: dict[str, str]
    """The exact version of everything installed."""
    site: Path | None = None
    """Its site-packages folder. The host has none."""


def package_of(requirement: str) -> str:
    """Return the normalized name that a requirement starts with."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
