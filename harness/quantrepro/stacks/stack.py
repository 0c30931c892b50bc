"""What a stack is, before and after it is made."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.placement import Hardware


class StackKind(Enum):
    RELEASE = auto()
    """One of ORT's releases, perhaps with other packages beside it."""
    WHEEL = auto()
    """A build of ORT, installed in place of the newest release."""
    SOURCE = auto()
    """A release with other Python source for its quantizer. The native code is the release's."""
    ENVIRONMENT = auto()
    """A Python of the user's, which is used as it is and never written to."""
    TOOL = auto()
    """An exporter, or a quantizer of another project, which may bring an ORT of its own."""
    HOST = auto()


@dataclass(frozen=True)
class Overlay:
    """Python source to lay over a release's."""

    name: str
    """It holds a digest of the files."""
    files: Mapping[str, bytes] = field(compare=False, repr=False)
    """By path within the `onnxruntime` package. They include the whole quantizer."""


@dataclass(frozen=True)
class Interpreter:
    """What a Python of the user's said of itself."""

    executable: Path
    site: Path
    """The folder that holds its `onnxruntime`."""
    packages: Mapping[str, str] = field(compare=False)
    variables: Mapping[str, str] = field(compare=False)
    """Those by which it finds its packages."""
    folders: tuple[Path, ...]
    """Where it imports from."""


class RuntimeRelease(NamedTuple):
    name: str
    """As `--on` spells it."""
    release: Column


class Launch(NamedTuple):
    """How to start a runtime's process."""

    command: tuple[str, ...]
    variables: Mapping[str, str]
    packages: Mapping[str, str]
    """Those that make it what it is, with their versions."""
    slowdown: float = 1
    """The factor by which limits of time grow."""
    hardware: Hardware = Hardware("")
    uses_this_cpu: bool = True
    """Whether this CPU's features choose its kernels, or those of the nodes that it hands back."""
    build: str = ""
    """For a browser, the file of onnxruntime-web that its page loads."""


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
    origin: Path | None = None
    """A candidate's wheel, folder or interpreter."""
    # A stack that has no lock is cached under its `repr`, and these change nothing in it.
    kind: StackKind = field(default=StackKind.TOOL, repr=False)
    runs_on: RuntimeRelease | None = field(default=None, repr=False)
    """Where its trials run quantized models, unless that is its own CPU provider."""
    overlay: Overlay | None = field(default=None, repr=False)
    interpreter: Interpreter | None = field(default=None, repr=False)

    @property
    def runtime(self) -> str:
        return self.runs_on.name if self.runs_on else CPU.name

    @property
    def on_cpu(self) -> "Stack":
        return replace(self, runs_on=None) if self.runs_on else self

    @property
    def running_ort(self) -> str | None:
        """The version of what runs its quantized models."""
        return self.runs_on.release if self.runs_on else self.ort

    @property
    def label(self) -> str:
        """Its name in a result or a test's id, such as `ort-1.20.1` or `wasm-1.20.1`."""
        if not self.runs_on:
            return self.name
        own = f"ort-{self.ort}" if self.kind == StackKind.RELEASE else ""
        rest = self.name.removeprefix(own) if own else f"+{self.name}"
        return f"{self.runs_on.name}-{self.runs_on.release}{rest}"

    @property
    def in_words(self) -> str:
        """As in `1.20.1`, or `wasm 1.20.1`."""
        return f"{self.runtime} {self.column}" if self.runs_on else self.column

    @property
    def is_candidate(self) -> bool:
        """Whether it is the user's own ORT, which is held to a release's history."""
        return self.kind in (StackKind.WHEEL, StackKind.SOURCE, StackKind.ENVIRONMENT)

    @property
    def as_typed(self) -> str:
        """What selects it after `--ort`."""
        return f"{self.origin}@{self.ort}" if self.overlay else str(self.origin or self.column)

    @property
    def without_overlay(self) -> "Stack":
        """The stack that its overlay is laid over."""
        if not self.overlay:
            return self
        name = self.name.replace(self.overlay.name, f"ort-{self.ort}")
        like = None if self.lock else self.like
        return replace(
            self, name=name, like=like, origin=None, kind=StackKind.RELEASE, overlay=None
        )

    @property
    def release(self) -> Column | None:
        """The release of its runtime that this stack stands for: none for a tool or a candidate."""
        version = self.running_ort
        return Column(version) if version and self.kind == StackKind.RELEASE else None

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
    """The folder that holds its `onnxruntime`, if it has one. The host has none."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What its Python needs in its environment."""
    folders: tuple[Path, ...] = ()
    """What its Python reads outside its own folder and the standard library."""
    launch: Launch | None = None
    """For a stack with another runtime than the CPU."""


def package_of(requirement: str) -> str:
    """Return the normalized name that a requirement starts with."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
