"""What `--ort SPEC` selects."""

import bisect
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.guest.runtimes import CPU
from quantrepro.stacks.candidates import candidate
from quantrepro.stacks.declared import declared, releases, stack_named
from quantrepro.stacks.environments import installed_python
from quantrepro.stacks.runtimes import (
    PROVIDER,
    family_of,
    nearest_below,
    on_runtime,
    parse_runtimes,
    releases_of,
)
from quantrepro.stacks.stack import Stack, StackKind

FORMS = (
    "edges, all, latest, a list (1.11.0,1.12.0), a range ('>=1.10,<1.13'), or your own ORT: "
    "installed, or the path of a Python, a virtual environment, a checkout or a wheel"
)
_PACKAGE = r"(onnxruntime-web@|(onnxruntime(-gpu|-web|-openvino)?|ort)\s*(==|[-=:])?)"
"""With any other name, an `@` follows a checkout's folder."""
_RELEASE = re.compile(rf"(?i)latest|({_PACKAGE}\s*)?v?\d+(\.\d+)+")
_COMPARISONS = ("<", ">", "~=", "!", "=")
_DEFAULTS = ("edges", "all", "latest")
"""For a provider of the user's, these mean the environment that is installed."""


class NoSuchRelease(BadInput):
    pass


@dataclass(frozen=True)
class Spec:
    stacks: tuple[Stack, ...]
    """ORT's stacks: the releases, oldest first, and then any candidates."""
    tools: tuple[Stack, ...] = ()
    """The other stacks on which scenarios may run."""
    edges: bool = False
    """Whether each scenario narrows these down to the edges of its own history."""
    left_out: tuple[str, ...] = ()
    """A sentence for each runtime that has none of the releases."""

    def by_runtime(self) -> dict[str, "Spec"]:
        names = dict.fromkeys(stack.runtime for stack in [*self.stacks, *self.tools])
        return {
            name: Spec(
                tuple(stack for stack in self.stacks if stack.runtime == name),
                self.tools if name == CPU.name else (),
                self.edges and family_of(name) != PROVIDER,
            )
            for name in names
        }

    @property
    def candidates(self) -> list[Stack]:
        return [stack for stack in self.stacks if stack.is_candidate]


def parse_spec(text: str) -> Spec:
    text = text.strip()
    if text.lower() in ("edges", "all"):
        tools = tuple(stack for stack in declared().values() if not stack.release)
        return Spec(tuple(map(stack_named, releases())), tools, edges=text.lower() == "edges")
    if text.startswith(_COMPARISONS):
        return Spec(tuple(map(stack_named, _in_range(text))))
    chosen = [declared().get(name) or parse_one(name) for name in listed_in(text)]
    if not chosen:
        raise BadInput(f"--ort is empty. It takes {FORMS}.")
    stacks = dict.fromkeys([*(stack for stack in declared().values() if stack in chosen), *chosen])
    tools = tuple(stack for stack in stacks if stack.kind == StackKind.TOOL)
    return Spec(tuple(stack for stack in stacks if stack not in tools), tools)


def parse_spec_on(text: str, runtimes: Sequence[str]) -> Spec:
    """Return what `--ort` selects on each of these runtimes, counting in its own releases.

    Of several runtimes, one that has none of the releases is left out.
    """
    specs, refusals = [], []
    for name in runtimes:
        try:
            specs.append(_on(text.strip(), name))
        except NoSuchRelease as refusal:
            refusals.append(refusal)
    if not specs:
        raise refusals[0]
    return Spec(
        tuple(stack for spec in specs for stack in spec.stacks),
        tuple(stack for spec in specs for stack in spec.tools),
        any(spec.edges for spec in specs),
        tuple(map(str, refusals)),
    )


def parse_one_on(text: str, runtime: str) -> Stack:
    """Return the stack of one release of a runtime, or of an ORT of the user's on it."""
    if runtime == CPU.name:
        return parse_one(text)
    if family_of(runtime) == PROVIDER:
        return on_runtime(parse_one("installed" if text.strip() in _DEFAULTS else text), runtime)
    if not _RELEASE.fullmatch(text.strip()):
        return on_runtime(parse_one(text), runtime)
    return _release_on(runtime, parse_release(text, runtime))


def only_runtime(text: str, command: str) -> str:
    """Return what `--on` names, for a command that takes one."""
    first, *others = parse_runtimes(text)
    if others:
        raise BadInput(
            f"`{command}` takes one runtime. `quantrepro triage --on all` finds where it fails."
        )
    return first


def _on(text: str, runtime: str) -> Spec:
    if runtime == CPU.name:
        return parse_spec(text)
    if family_of(runtime) != PROVIDER:
        if text.lower() in ("edges", "all"):
            stacks = (_release_on(runtime, release) for release in releases_of(runtime))
            return Spec(tuple(stacks), edges=text.lower() == "edges")
        if text.startswith(_COMPARISONS):
            return Spec(tuple(_release_on(runtime, each) for each in _in_range(text, runtime)))
    if not (chosen := [parse_one_on(name, runtime) for name in listed_in(text)]):
        raise BadInput(f"--ort is empty. It takes {FORMS}.")
    chosen.sort(key=lambda stack: (stack.is_candidate, Version(stack.release or "0")))
    return Spec(tuple(dict.fromkeys(chosen)))


def _release_on(runtime: str, release: Column) -> Stack:
    """The Python release of that number quantizes, or else the nearest below."""
    return on_runtime(stack_named(nearest_below(release, releases())), runtime, release)


def listed_in(text: str) -> list[str]:
    """Return the items of a list. A path may itself hold a comma."""
    if os.path.exists(_path_and_release(text)[0]) and text:
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_one(text: str) -> Stack:
    """Return the stack of one release, or of an ORT of the user's."""
    text = text.strip()
    if text.lower() == "installed":
        return candidate(installed_python())
    path, release = _path_and_release(text)
    is_path = os.path.exists(path) or text.endswith(".whl") or re.search(r"[/\\]", text)
    if text and is_path and not _RELEASE.fullmatch(text):
        return candidate(path, parse_release(release) if release else None)
    if re.fullmatch(r"python[\d.]*", text) and (program := shutil.which(text)):
        return candidate(Path(program))
    return stack_named(parse_release(text))


def _path_and_release(text: str) -> tuple[Path, str]:
    """Split `FOLDER@RELEASE`. A folder's own name may hold an `@`, as in `python@3.12`."""
    text = os.path.expanduser(text)
    folder, _, release = text.rpartition("@")
    has_release = os.path.exists(folder) and not os.path.exists(text)
    return (Path(folder), release) if has_release else (Path(text), "")


def parse_release(text: str, runtime: str = CPU.name) -> Column:
    """Return the release meant by `1.11`, `v1.11.0`, `onnxruntime==1.11.0` or `latest`."""
    among = releases_of(runtime)
    if text.strip().lower() == "latest":
        return among[-1]
    try:
        version = Version(re.sub(rf"(?i)^\s*{_PACKAGE}", "", text))
    except InvalidVersion:
        raise BadInput(
            f"{text!r} is not a release. Give one such as {among[-1]}; --ort also takes {FORMS}."
        ) from None
    known = [Version(release) for release in among]
    if version in known:
        return among[known.index(version)]
    place = bisect.bisect(known, version)
    nearest = ", ".join(among[max(place - 1, 0) : place + 1])
    newer = " `quantrepro lock` looks for newer ones." if place == len(known) else ""
    raise NoSuchRelease(f"Unknown release {text!r}{_of(runtime)}. Nearest: {nearest}.{newer}")


def _in_range(text: str, runtime: str = CPU.name) -> list[Column]:
    among = releases_of(runtime)
    try:
        chosen = list(SpecifierSet(text).filter(among))
    except InvalidSpecifier:
        raise BadInput(f"{text!r} is not a range. --ort takes {FORMS}.") from None
    if not chosen:
        raise NoSuchRelease(
            f"No release{_of(runtime)} is in {text!r}. They run from {among[0]} to {among[-1]}."
        )
    return chosen


def _of(runtime: str) -> str:
    return "" if runtime == CPU.name else f" of {runtime}"
