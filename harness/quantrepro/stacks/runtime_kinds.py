"""What it takes to start a runtime's process: one class for each kind of runtime."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from subprocess import CalledProcessError
from typing import TYPE_CHECKING, NamedTuple

from quantrepro import guest
from quantrepro.cache import cache_root, digest
from quantrepro.core.errors import NoAnswer
from quantrepro.judge.placement import Hardware
from quantrepro.stacks import npm, platforms
from quantrepro.stacks.conda_forge import fetched
from quantrepro.stacks.declared import DECLARATIONS, declared, stack_named
from quantrepro.stacks.installer import explain
from quantrepro.stacks.integrity import is_intact, seal
from quantrepro.stacks.runtimes import (
    PROVIDER,
    declaration_of,
    declared_runtimes,
    family_of,
    provider_stacks,
    variant_of,
)
from quantrepro.stacks.stack import Launch, Stack

if TYPE_CHECKING:
    from quantrepro.stacks.making import Stacks

_GUEST = Path(guest.__file__).parent
_CHROMIUMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_ARM_WHEELS = (35_000_000, 120_000_000)
"""About what ORT and numpy for ARM take, to download and on disk."""
# numpy==2.4.6 ; python_full_version < '3.12' \, and the lines with its hashes
_ORT_AND_NUMPY = re.compile(r"(?m)^(?:numpy|onnxruntime)==.*\n(?: +--hash.*\n)+")


class Download(NamedTuple):
    entry: Path
    """Where it lies in the cache."""
    download_bytes: int
    disk_bytes: int


class RuntimeKind:
    """One release of a runtime."""

    def __init__(self, stack: Stack) -> None:
        assert stack.runs_on
        self.quantizer, (self.name, self.release) = stack.on_cpu, stack.runs_on
        self.runtime = declaration_of(self.name)

    @property
    def stacks(self) -> list[Stack]:
        """The Python environments that it needs."""
        return []

    @property
    def programs(self) -> tuple[str, ...]:
        return self.runtime.programs

    def downloads(self) -> list[Download]:
        """Return what it needs besides those stacks."""
        sizes = {name: declared_runtimes().programs[name] for name in self.programs}
        return [
            Download(_home_of(name), each.download_mb * 10**6, each.disk_mb * 10**6)
            for name, each in sizes.items()
        ]

    def why_not_here(self) -> str:
        """Return what this machine lacks, other than a wheel. Empty if it lacks nothing."""
        allowed, here = self.runtime.platforms, platforms.here().name
        if allowed and here not in allowed:
            return (
                f"The runtime {self.name} needs {' or '.join(allowed)}, and this is {here}. "
                "For a provider that you have installed, give --on provider:NAME."
            )
        return ""

    def launch(self, maker: "Stacks") -> Launch:
        """Make what it needs. Raises `NoAnswer` or `NotInstallable`."""
        raise NotImplementedError

    def _made_programs(self, maker: "Stacks") -> dict[str, Path]:
        programs = {name: declared_runtimes().programs[name] for name in self.programs}
        return {
            name: fetched(
                maker.cache, maker.progress, _home_of(name), name, each.specs, each.platform
            )
            for name, each in programs.items()
        }

    def _entry(self, maker: "Stacks", entry: Path, fill: Callable[[Path], None]) -> Path:
        def make(folder: Path) -> None:
            with maker.progress(f"Downloading {entry.name.rpartition('-')[0]}"):
                fill(folder)
            seal(folder)

        return maker.cache.entry(entry.parent.name, entry.name, make, is_intact)

    def _service(self, *python: str | Path) -> tuple[str, ...]:
        boot = ("-X", "utf8", str(_GUEST / "boot.py"), "runtime", self.name)
        return (*map(str, python), *boot)


class DeclaredProvider(RuntimeKind):
    @property
    def stacks(self) -> list[Stack]:
        return [provider_stacks()[f"{family_of(self.name)}-{self.release}"]]

    def launch(self, maker: "Stacks") -> Launch:
        own, homes = maker.get(self.stacks[0]), self._made_programs(maker)
        variables = {name: text.format_map(homes) for name, text in self.runtime.variables.items()}
        packages = {name: v for name, v in own.packages.items() if name.startswith("onnxruntime-")}
        return Launch(self._service(own.python, "-I"), variables, packages, self.runtime.slowdown)


class UsersProvider(RuntimeKind):
    """It finds its drivers by the user's own variables. It runs their model, and no code."""

    def launch(self, maker: "Stacks") -> Launch:
        own = maker.get(self.quantizer)
        return Launch(
            self._service(own.python),
            {**os.environ, **own.variables, "ORT_DISABLE_TELEMETRY": "1"},
            {},
            slowdown=3,
        )


class Arm(RuntimeKind):
    """On an ARM machine it is that machine's own CPU, unless another is named."""

    @property
    def _is_native(self) -> bool:
        return ":" not in self.name and platforms.here().machine.lower() in ("aarch64", "arm64")

    @property
    def stacks(self) -> list[Stack]:
        return [stack_named(self.release)] if self._is_native else []

    @property
    def programs(self) -> tuple[str, ...]:
        return () if self._is_native else self.runtime.programs

    @property
    def _wheels(self) -> Path:
        return _entry_for(f"arm64-{self.release}", self._lock)

    @property
    def _lock(self) -> Path:
        lock = stack_named(self.release).lock
        assert lock
        return lock

    def downloads(self) -> list[Download]:
        return (
            [] if self._is_native else [*super().downloads(), Download(self._wheels, *_ARM_WHEELS)]
        )

    def why_not_here(self) -> str:
        if self._is_native or sys.platform == "linux":
            return ""
        return f"The runtime {self.name} needs QEMU, which emulates a program only on Linux."

    def launch(self, maker: "Stacks") -> Launch:
        if self._is_native:
            return Launch(self._service(maker.get(self.stacks[0]).python, "-I"), {}, {})
        (qemu, python), cpu = self._made_programs(maker).values(), variant_of(self.name)
        site = self._entry(maker, self._wheels, lambda folder: self._install(maker, folder))
        sysroot = qemu / "aarch64-conda-linux-gnu/sysroot"
        libraries = f"LD_LIBRARY_PATH={python / 'lib'}"  # for the emulated program alone
        emulator = (qemu / "bin/qemu-execve-aarch64", "-L", sysroot, "-cpu", cpu, "-E", libraries)
        # numpy's OpenBLAS would pick kernels for the CPU's name, some of which QEMU lacks.
        variables = {"PYTHONPATH": str(site), "OPENBLAS_CORETYPE": "ARMV8"}
        hardware = Hardware(f"{cpu} under QEMU", emulated=True)
        command = self._service(*emulator, python / "bin/python3", "-S", "-P")
        return Launch(command, variables, {}, self.runtime.slowdown, hardware, uses_this_cpu=False)

    def _install(self, maker: "Stacks", target: Path) -> None:
        pins = _ORT_AND_NUMPY.findall(self._lock.read_text(encoding="utf-8"))
        (target.parent / "lock.txt").write_text("".join(pins), encoding="utf-8")
        install = ["pip", "install", f"--target={target}", f"--python={sys.executable}"]
        install += ["--python-version=3.11", "--python-platform=aarch64-manylinux_2_34"]
        install += ["--no-deps", "--require-hashes", "--only-binary=:all:", "-r", "lock.txt"]
        try:
            maker.uv.run(install, target.parent)
        except CalledProcessError as error:
            named = Stack(f"{self.name}-{self.release}", "3.11")
            raise explain(named, error.output, resolving=False) from error


class InNode(RuntimeKind):
    @property
    def stacks(self) -> list[Stack]:
        return [node_stack()]

    @property
    def _lock(self) -> Path:
        lock = npm_lock(DECLARATIONS, self.runtime.package, self.release)
        if not lock.exists():
            raise NoAnswer(f"{lock.stem} has no lock yet. Run `quantrepro lock`.")
        return lock

    def downloads(self) -> list[Download]:
        packages = npm.read_lock(self._lock)
        packed = sum(each.download_bytes for each in packages)
        unpacked = sum(each.disk_bytes for each in packages)
        return [Download(_entry_for(self._lock.stem, self._lock), packed, unpacked)]

    def launch(self, maker: "Stacks") -> Launch:
        node = maker.get(node_stack())

        def install(folder: Path) -> None:
            npm.Npm(node, folder.parent).install(npm.read_lock(self._lock), folder)

        folder = self._entry(maker, _entry_for(self._lock.stem, self._lock), install)
        command = (str(npm.node_in(node)), str(_GUEST / "runtimes/web/serve.mjs"), str(folder))
        packages: Mapping[str, str] = {self.runtime.package: self.release}
        return self._in(Launch(command, {}, packages, self.runtime.slowdown), folder)

    def _in(self, node: Launch, folder: Path) -> Launch:
        return node._replace(command=(*node.command, "wasm"), uses_this_cpu=False)


class InChromium(InNode):
    def why_not_here(self) -> str:
        if find_chromium():
            return ""
        chosen = os.environ.get("QUANTREPRO_CHROMIUM")
        looked = f"QUANTREPRO_CHROMIUM names {chosen}, which is no program" if chosen else ""
        return (
            f"The runtime {self.name} needs Chromium, and {looked or 'there is none on PATH'}. "
            "Install it, or put the path of a Chromium or a Chrome in QUANTREPRO_CHROMIUM."
        )

    def _in(self, node: Launch, folder: Path) -> Launch:
        default = folder / "node_modules" / self.runtime.package / "dist/ort.min.js"
        # The first releases with WebGPU had it only in a build of its own.
        is_default = variant_of(self.name) == "default" and b"shader-f16" in default.read_bytes()
        build = default.name if is_default else "ort.webgpu.min.js"
        return node._replace(
            command=(*node.command, "chromium", str(find_chromium()), build),
            hardware=Hardware("SwiftShader", software_adapter=True),
            uses_this_cpu=False,
            build=build,
        )


_KINDS = {"provider": DeclaredProvider, "arm": Arm, "node": InNode, "chromium": InChromium}


def kind_of(stack: Stack) -> RuntimeKind:
    """Return what runs the quantized models of a stack that does not use the CPU for that."""
    if family_of(stack.runtime) == PROVIDER:
        return UsersProvider(stack)
    return _KINDS[declaration_of(stack.runtime).kind](stack)


def find_chromium() -> str | None:
    chosen = os.environ.get("QUANTREPRO_CHROMIUM")
    return next(filter(None, map(shutil.which, [chosen] if chosen else _CHROMIUMS)), None)


def node_stack() -> Stack:
    return next(stack for name, stack in declared().items() if name.startswith("node-"))


def npm_lock(declarations: Path, package: str, release: str) -> Path:
    return declarations.with_name("locks") / f"{package}-{release}.txt"


def _home_of(program: str) -> Path:
    return cache_root() / "programs" / program


def _entry_for(name: str, lock: Path) -> Path:
    return cache_root() / "runtimes" / f"{name}-{digest(lock)[:10]}"
