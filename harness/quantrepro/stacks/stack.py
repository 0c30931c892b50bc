"""What a stack is, before and after it is made."""

import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from quantrepro.core.columns import Column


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
    """A candidate build of ORT, which stands in for a release."""

    @property
    def release(self) -> Column | None:
        """The ORT release that this stack stands for: none for a tool or a candidate."""
        return Column(self.ort) if self.ort and self.name.startswith("ort-") else None

    @property
    def column(self) -> Column:
        """Its place in a history or a report: the release, or else its name."""
        return self.release or Column(self.name)


HOST = Stack("host", python="")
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
