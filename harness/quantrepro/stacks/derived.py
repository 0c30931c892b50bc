"""Stacks that differ from a declared one, and are resolved when first made."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from quantrepro.stacks.stack import Stack, package_of


def derive(base: Stack, label: str, requires: Iterable[str]) -> Stack:
    """`base` with other direct requirements, and otherwise as much like it as they allow."""
    return replace(
        base,
        name=f"{base.name}+{label}",
        requires=tuple(requires),
        lock=None,
        like=base.like or (base if base.lock else None),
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
