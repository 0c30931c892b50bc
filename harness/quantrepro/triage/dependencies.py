"""Each release's stack with what `--with`, `--without`, `--deps` and PEP 723 ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from packaging.requirements import InvalidRequirement, Requirement

from quantrepro.core.errors import BadInput
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.derived import derive, overridden
from quantrepro.stacks.stack import Stack, package_of

_ORT = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")
_IN_EVERY_STACK = ("numpy", "onnx", "protobuf")


def extra_requirements(typed: Iterable[str], declared: Iterable[str]) -> list[Requirement]:
    """Where `--with` and the script's metadata name one package, `--with` wins."""
    extra = {package_of(line): _requirement(line) for line in declared}
    for line in typed:
        if package_of(line) in _ORT:
            raise BadInput(f"--with cannot take {line}. Choose releases with --reported and --ort.")
        extra[package_of(line)] = _requirement(line)
    return [
        requirement
        for package, requirement in sorted(extra.items())
        if package not in _ORT and (requirement.specifier or package not in _IN_EVERY_STACK)
    ]


def without(bases: Sequence[Stack], typed: Iterable[str]) -> list[Stack]:
    """A package that another declares stays, as it would in the reporter's environment."""
    packages = list(map(package_of, typed))
    held = {package_of(line) for release in releases() for line in stack_named(release).requires}
    optional = held - {*_ORT, *_IN_EVERY_STACK}
    for package in set(packages) - optional:
        raise BadInput(f"--without takes one of {', '.join(sorted(optional))}, not {package!r}.")
    return [overridden(base, dict.fromkeys(packages)) for base in bases]


def with_extra(base: Stack, extra: list[Requirement]) -> Stack:
    """Resolved as of the release's day or, for an exact pin that is newer, as of the pin's."""
    if not extra:
        return base
    names = [package_of(requirement.name) for requirement in extra]
    kept = [line for line in base.requires if package_of(line) not in names]
    pins = [
        f"{requirement.name}=={clause.version}"
        for requirement in extra
        for clause in requirement.specifier
        if clause.operator == "==" and "*" not in clause.version
    ]
    return replace(derive(base, "+".join(names), [*kept, *map(str, extra)]), overrides=tuple(pins))


def as_of_today(base: Stack) -> Stack:
    """What installing it today gives. The date makes tomorrow's run resolve again."""
    return replace(derive(base, "today", base.requires), as_of=date.today(), like=None)


def _requirement(line: str) -> Requirement:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        raise BadInput(f"{line!r} is not a requirement, such as torch or torch==2.1.0.") from None
    if requirement.url:
        raise BadInput(f"{line!r} is refused: only wheels from the package index are installed.")
    return requirement
