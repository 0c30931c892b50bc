"""Stacks that differ from a declared one, and are resolved when first made."""

import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from packaging.tags import Tag, compatible_tags, cpython_tags, platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from quantrepro.cache import digest
from quantrepro.core.errors import BadInput, NoWheel, unknown
from quantrepro.stacks.declared import releases, runtime_requirements, stack_named
from quantrepro.stacks.stack import Stack, StackKind, package_of


def derive(base: Stack, label: str, requires: Iterable[str]) -> Stack:
    """`base` with other direct requirements, and otherwise as much like it as they allow."""
    return replace(
        base,
        name=f"{base.name}+{label}",
        requires=tuple(requires),
        lock=None,
        like=base if base.lock else base.like,
    )


def overridden(base: Stack, versions: Mapping[str, str | None]) -> Stack:
    """`base` with packages at other versions. `None` leaves one out, unless another needs it."""
    # Leaving out what the stack never asked for changes nothing, and the locked stack will do.
    direct = set(map(package_of, base.requires))
    versions = {name: v for name, v in versions.items() if v or package_of(name) in direct}
    if not versions:
        return base
    label = "+".join(f"{name}-{v}" if v else f"no-{name}" for name, v in versions.items())
    changed = {package_of(name) for name in versions}
    kept = [line for line in base.requires if package_of(line) not in changed]
    pins = tuple(f"{name}=={version}" for name, version in versions.items() if version)
    return replace(derive(base, label, [*kept, *pins]), overrides=pins)


def on_runtime(base: Stack, name: str) -> Stack:
    """`base` with the packages of a runtime, on which its trials then run quantized models."""
    if name not in runtime_requirements():
        raise unknown("runtime", name, runtime_requirements())
    added = runtime_requirements()[name]
    return replace(derive(base, name, [*base.requires, *added]) if added else base, runtime=name)


def candidate(wheel: Path) -> Stack:
    """Return the newest release's stack, with a wheel in place of that release."""
    if not wheel.is_file():
        raise BadInput(f"There is no wheel at {wheel}.")
    try:
        package, version, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename as error:
        raise BadInput(f"{error}. Keep the name that the build gave the wheel.") from error
    try:
        with zipfile.ZipFile(wheel) as archive:
            if "onnxruntime/__init__.py" not in archive.namelist():
                raise BadInput(f"{wheel} is not a build of ORT: it has no onnxruntime package.")
    except zipfile.BadZipFile as error:
        raise BadInput(f"{wheel} is truncated, or is not a wheel: {error}.") from error
    newest = stack_named(releases()[-1])
    others = [line for line in newest.requires if package_of(line) != "onnxruntime"]
    return Stack(
        name=f"wheel-{version}-{digest(wheel)[:8]}",
        python=_python_for(wheel, tags, newest.python),
        requires=(f"{package} @ {wheel.resolve().as_uri()}", *others),
        ort=str(version),
        like=newest,
        wheel=wheel.resolve(),
        kind=StackKind.CANDIDATE,
    )


def _python_for(wheel: Path, tags: frozenset[Tag], usual: str) -> str:
    """Return the `usual` Python if the wheel runs on it, and else the one that it was built for."""
    platforms = list(platform_tags())
    named = (re.fullmatch(r"(?:cp|py)3(\d+)", tag.interpreter) for tag in tags)
    minors = sorted(int(found[1]) for found in named if found and int(found[1]) >= 8)
    for minor, threads in product([int(usual.partition(".")[2]), *minors], ("", "t")):
        native = cpython_tags((3, minor), [f"cp3{minor}{threads}"], platforms)
        if not tags.isdisjoint([*native, *compatible_tags((3, minor), f"cp3{minor}", platforms)]):
            return f"3.{minor}{threads}"
    raise NoWheel(
        f"{wheel.name} cannot run here, so nothing was tried. It is built for "
        f"{', '.join(sorted(map(str, tags)))}, and trials run on CPython 3.8 or later on "
        f"{platforms[0]}. Gate it on the platform that it is built for."
    )
