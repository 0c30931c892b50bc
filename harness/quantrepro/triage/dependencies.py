"""Each release's stack with what `--with`, `--without`, `--deps` and PEP 723 ask for."""

import re
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import replace
from datetime import date

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from quantrepro.core.errors import BadInput
from quantrepro.stacks.declared import optional_packages
from quantrepro.stacks.derived import derive, overridden
from quantrepro.stacks.stack import Stack, package_of

_ORT = re.compile(
    r"ort-nightly.*|onnxruntime(-(gpu|directml|openvino|training(-cpu)?|qnn|rocm|migraphx|cann"
    r"|coreml|silicon|armnn|noopenmp|webgpu))?"
)
_IN_EVERY_STACK = ("numpy", "onnx", "protobuf")


def is_ort(package: str) -> bool:
    """Whether it is a build of ORT. Making a stack refuses any other that overwrites ORT."""
    return _ORT.fullmatch(package) is not None


def extra_requirements(typed: Sequence[str], declared: Iterable[str]) -> list[Requirement]:
    """Where `--with` and the script's metadata name one package, `--with` wins."""
    for line in typed:
        if is_ort(package_of(line)):
            raise BadInput(f"--with cannot take {line}. Choose releases with --reported and --ort.")
    lines = [*typed, *(d for d in declared if package_of(d) not in map(package_of, typed))]
    extra = map(_requirement, sorted(lines, key=package_of))
    return [each for each in extra if _adds_something(each)]


def at_any_version(extra: Iterable[Requirement], packages: Collection[str]) -> list[Requirement]:
    """Return the requirements without what they say of these packages' versions."""
    freed = list(map(copy, extra))
    for requirement in freed:
        if package_of(requirement.name) in packages:
            requirement.specifier = SpecifierSet()
    return [each for each in freed if _adds_something(each)]


def without(base: Stack, typed: Iterable[str]) -> Stack:
    """A package that another declares stays, as it would in the reporter's environment."""
    if not (packages := list(map(package_of, typed))):
        return base
    for package in set(packages) - optional_packages():
        optional = ", ".join(sorted(optional_packages()))
        raise BadInput(f"--without takes one of {optional}, not {package!r}.")
    return overridden(base, dict.fromkeys(packages))


def with_extra(base: Stack, extra: list[Requirement]) -> Stack:
    """Resolved as of the release's day or, for an exact pin that is newer, as of the pin's."""
    extra = [each for each in extra if _applies(each, base.python)]
    if base.interpreter or not extra:  # nothing is installed into a user's environment
        return base
    names = list(dict.fromkeys(package_of(requirement.name) for requirement in extra))
    kept = [line for line in base.requires if package_of(line) not in names]
    pins = [
        f"{requirement.name}=={clause.version}"
        for requirement in extra
        for clause in requirement.specifier
        if clause.operator == "==" and "*" not in clause.version
    ]
    return replace(derive(base, "+".join(names), [*kept, *map(str, extra)]), overrides=tuple(pins))


def as_of_today(base: Stack) -> Stack:
    """Return what installing it today gives. The date makes tomorrow's run resolve again."""
    return replace(derive(base, "today", base.requires), as_of=date.today(), like=None)


def _adds_something(requirement: Requirement) -> bool:
    package = package_of(requirement.name)
    return not is_ort(package) and (bool(requirement.specifier) or package not in _IN_EVERY_STACK)


def _applies(requirement: Requirement, python: str) -> bool:
    """Whether its marker holds for some patch of this Python. uv then knows which one it is."""
    minor = python.removesuffix("t")
    pythons = ({"python_version": minor, "python_full_version": f"{minor}.{n}"} for n in range(40))
    return not requirement.marker or any(map(requirement.marker.evaluate, pythons))


def _requirement(line: str) -> Requirement:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        raise BadInput(f"{line!r} is not a requirement, such as torch or torch==2.1.0.") from None
    if requirement.url:
        raise BadInput(f"{line!r} is refused: only wheels from the package index are installed.")
    return requirement
