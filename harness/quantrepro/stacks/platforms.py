"""The kinds of machine that people have, and the wheels that each can install."""

import platform
import sys
from dataclasses import dataclass
from functools import cache

from packaging.markers import Marker
from packaging.tags import Tag, compatible_tags, cpython_tags, mac_platforms

_NEWEST = {"Darwin": (40, 0), "Linux": (2, 60)}
"""A macOS and a glibc that no wheel is too new for."""
_OLD_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_SPELT = {"x86_64": "x86-64", "AMD64": "x86-64", "Darwin": "macOS"}


@dataclass(frozen=True)
class Platform:
    system: str
    machine: str
    """Both as the module `platform` spells them."""
    version: tuple[int, int] | None = None
    """That of macOS or of glibc. `None` is any that is recent."""
    musl: bool = False

    @property
    def name(self) -> str:
        words = [_SPELT.get(word, word) for word in (self.system, self.machine)]
        return " ".join(words) + " with musl" * self.musl

    @property
    def name_and_version(self) -> str:
        if not self.version:
            return self.name
        number = ".".join(map(str, self.version))
        if self.system == "Darwin":
            return self.name.replace(" ", f" {number.removesuffix('.0')} ")
        return f"{self.name} with glibc {number}"

    def wheel_platforms(self) -> list[str]:
        """Return the last parts of the names of the wheels that run here, best first."""
        if self.system == "Windows":
            return ["win32" if self.machine == "x86" else f"win_{self.machine.lower()}"]
        if self.system not in _NEWEST:
            return [f"{self.system}_{self.machine}".lower()]
        version = self.version or _NEWEST[self.system]
        if self.system == "Darwin":
            return list(mac_platforms(version, self.machine))
        kinds = ["musllinux_1_2", "musllinux_1_1"] if self.musl else []
        for minor in [] if self.musl else range(version[1], 4, -1):
            kinds += filter(None, [f"manylinux_2_{minor}", _OLD_MANYLINUX.get(minor)])
        return [f"{kind}_{self.machine}" for kind in [*kinds, "linux"]]


USUAL = {
    each.name: each
    for each in (
        Platform("Linux", "x86_64"),
        Platform("Linux", "aarch64"),
        Platform("Darwin", "arm64"),
        Platform("Darwin", "x86_64"),
        Platform("Windows", "AMD64"),
        Platform("Windows", "ARM64"),
    )
}


def here() -> Platform:
    """Return this interpreter's platform, which under an emulator is not the hardware's."""
    system = platform.system()
    machine = "AMD64" if "(AMD64)" in sys.version else platform.machine()
    if system == "Linux":
        library, version = platform.libc_ver()
        if library != "glibc":
            return Platform(system, machine, musl=True)
    else:
        # A Python that was built before macOS 11 calls every later one 10.16.
        version = platform.mac_ver()[0].removeprefix("10.16")
    major, minor, *_ = f"{version}.0".split(".")
    return Platform(system, machine, (int(major), int(minor)) if major else None)


def tags_for(python: str, platforms: list[str]) -> list[Tag]:
    """Return the tags of the wheels that a CPython such as `3.8` can install, best first."""
    minor = int(python.removesuffix("t").partition(".")[2])
    native = cpython_tags((3, minor), [f"cp{python.replace('.', '')}"], platforms)
    return [*native, *compatible_tags((3, minor), f"cp3{minor}", platforms)]


@cache
def ranked_tags(python: str, on: Platform) -> dict[Tag, int]:
    return {tag: rank for rank, tag in enumerate(tags_for(python, on.wheel_platforms()))}


@cache
def marker_holds(marker: str, python: str, on: Platform) -> bool:
    """Whether a requirement with this environment marker, which may be empty, is installed."""
    number, windows = python.removesuffix("t"), on.system == "Windows"
    return not marker or Marker(marker).evaluate(
        {
            "implementation_name": "cpython",
            "os_name": "nt" if windows else "posix",
            "platform_machine": on.machine,
            "platform_python_implementation": "CPython",
            "platform_system": on.system,
            "python_full_version": f"{number}.99",
            "python_version": number,
            "sys_platform": "win32" if windows else on.system.lower(),
        }
    )
