"""The runtimes that `stacks.toml` declares, their releases, and what `--on` selects."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import Version

from quantrepro.core.columns import Column, in_order
from quantrepro.core.errors import BadInput, unknown
from quantrepro.guest.runtimes import CPU
from quantrepro.stacks.declared import DECLARATIONS, GRACE, read_stacks, releases
from quantrepro.stacks.stack import RuntimeRelease, Stack

PROVIDER = "provider"
"""`provider:NAME` is any provider in an environment of the user's."""


class Program(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    specs: tuple[str, ...]
    download_mb: int
    disk_mb: int
    platform: str | None = None


class Runtime(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`stacks.toml` explains the fields."""

    kind: Literal["provider", "arm", "node", "chromium"]
    title: str
    package: str = "onnxruntime"
    since: str = "0"
    requires: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    platforms: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    slowdown: float = 1
    stand_in: str = ""


class Declarations(msgspec.Struct, frozen=True):
    runtimes: dict[str, Runtime]
    programs: dict[str, Program]
    packages: dict[str, dict[str, date]]


def read_runtimes(path: Path) -> Declarations:
    return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), Declarations)


@cache
def declared_runtimes() -> Declarations:
    return read_runtimes(DECLARATIONS)


def declaration_of(name: str) -> Runtime:
    if family_of(name) == PROVIDER:
        return Runtime("provider", f"ORT's {name.partition(':')[2]} provider")
    # A result may come from an installation that knows another.
    return declared_runtimes().runtimes.get(family_of(name)) or Runtime("provider", name)


def family_of(name: str) -> str:
    """Return `arm64` for `arm64:cortex-a72`."""
    return name.partition(":")[0]


def variant_of(name: str) -> str:
    """Return `cortex-a72` for `arm64:cortex-a72`, and the default one for `arm64`."""
    return name.partition(":")[2] or "".join(declaration_of(name).variants[:1])


def stored_name(name: str) -> str:
    """Return the name that a history has for a runtime: its default variant goes without saying."""
    if family_of(name) not in declared_runtimes().runtimes:
        return name
    return family_of(name) if variant_of(name) == variant_of(family_of(name)) else name


def all_runtimes() -> list[str]:
    return [CPU.name, *declared_runtimes().runtimes]


def in_declared_order(names: Iterable[str]) -> list[str]:
    places = {name: place for place, name in enumerate(all_runtimes())}
    return sorted(set(names), key=lambda name: (places.get(family_of(name), len(places)), name))


def title_of(name: str) -> str:
    if name == CPU.name:
        return "ORT's CPU provider"
    variant = "" if family_of(name) == PROVIDER else variant_of(name)
    return declaration_of(name).title + f" ({variant})" * bool(variant)


def after_runtime(name: str, releases: str) -> str:
    """Return `wasm 1.20.1`. The CPU goes without saying."""
    return releases if name == CPU.name else f"{name} {releases}"


def on_option(name: str) -> list[str]:
    """Return the words that ask a command for a runtime."""
    return [] if name == CPU.name else ["--on", name]


def parse_runtimes(text: str) -> list[str]:
    """Return the runtimes that `--on` names, spelt as they were given."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise BadInput(f"--on is empty. It takes all, or some of {', '.join(all_runtimes())}.")
    each = (all_runtimes() if name.lower() == "all" else [parse_runtime(name)] for name in names)
    distinct: dict[str, str] = {}
    for name in (name for some in each for name in some):
        distinct.setdefault(stored_name(name), name)
    return list(distinct.values())


def parse_runtime(text: str) -> str:
    family, colon, variant = (part.strip() for part in text.partition(":"))
    family, table = family.lower(), declared_runtimes().runtimes
    if family == PROVIDER:
        if not re.fullmatch(r"\w+", variant):
            raise BadInput("Name the provider, as in --on provider:CUDA.")
        return f"{PROVIDER}:{variant}"
    if family not in all_runtimes():
        raise BadInput(
            f"Unknown runtime {text!r}. There are {', '.join(all_runtimes())} and provider:NAME."
        )
    variants = table[family].variants if family in table else ()
    if colon and not variants:
        raise BadInput(f"The runtime {family} has no variants, so it takes no colon.")
    if colon and variant.lower() not in variants:
        raise unknown(f"variant of {family}:", variant, variants)
    return f"{family}{colon}{variant.lower()}"


@cache
def releases_of(name: str) -> tuple[Column, ...]:
    """Return a runtime's own releases, oldest first."""
    if name == CPU.name:
        return releases()
    runtime = declaration_of(name)
    own = declared_runtimes().packages.get(runtime.package) or releases()
    return tuple(in_order(Column(r) for r in own if Version(r) >= Version(runtime.since)))


def install_command(name: str, release: str, *, or_later: bool = False) -> str:
    """Return what installs a release of a runtime for its users."""
    runtime = None if name == CPU.name else declaration_of(name)
    package = runtime.package if runtime else "onnxruntime"
    if runtime and runtime.kind in ("node", "chromium"):
        return f"npm install {package}@{'^' * or_later}{release}"
    wanted = f"'{package}>={release}'" if or_later else f"{package}=={release}"
    plugins = runtime.requires if runtime else ()
    return " ".join(["pip install", *["--upgrade"] * bool(plugins), wanted, *plugins])


def nearest_below(version: str, among: tuple[Column, ...]) -> Column:
    """Return the release of that number, or else the nearest below it, or else the oldest."""
    wanted = Version(Version(version).base_version)
    return next((r for r in reversed(among) if Version(r) <= wanted), among[0])


def on_runtime(base: Stack, name: str, release: Column | None = None) -> Stack:
    """Return `base`, with its quantized models run on a release of a runtime.

    By default that is the one with the number of its own ORT.
    """
    if name == CPU.name:
        return base.on_cpu
    assert base.ort
    if family_of(name) == PROVIDER:
        return replace(base, runs_on=RuntimeRelease(name, Column(base.ort)))
    release = release or nearest_below(base.ort, releases_of(name))
    return replace(base, runs_on=RuntimeRelease(name, release))


def read_provider_stacks(path: Path) -> dict[str, Stack]:
    """Return the stacks in which providers run, by names such as `openvino-1.24.1`."""
    table, stacks = read_runtimes(path), {}
    of_ort = {s.release: s.as_of for s in read_stacks(path).values() if s.release}
    for name, runtime in table.runtimes.items():
        own = table.packages.get(runtime.package)
        days = {Column(release): day + GRACE for release, day in own.items()} if own else of_ort
        for release in in_order(days) if runtime.kind == "provider" else ():
            if Version(release) >= Version(runtime.since):
                stacks[f"{name}-{release}"] = Stack(
                    name=f"{name}-{release}",
                    python="3.11",
                    requires=(f"{runtime.package}=={release}", *runtime.requires),
                    as_of=days[release],
                    lock=path.with_name("locks") / f"{name}-{release}.txt",
                )
    return stacks


@cache
def provider_stacks() -> dict[str, Stack]:
    return read_provider_stacks(DECLARATIONS)


def locked_stacks(path: Path) -> list[Stack]:
    """Return every stack that has a committed lock."""
    return [*read_stacks(path).values(), *read_provider_stacks(path).values()]
