"""What `--ort SPEC` selects."""

import bisect
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.stacks.candidates import candidate
from quantrepro.stacks.declared import declared, releases, stack_named
from quantrepro.stacks.environments import installed_python
from quantrepro.stacks.stack import Stack, StackKind

FORMS = (
    "edges, all, latest, a list (1.11.0,1.12.0), a range ('>=1.10,<1.13'), or your own ORT: "
    "installed, or the path of a Python, a virtual environment, a checkout or a wheel"
)
_RELEASE = re.compile(r"(?i)latest|((onnxruntime(-gpu)?|ort)\s*(==|[-=:])?\s*)?v?\d+(\.\d+)+")


@dataclass(frozen=True)
class Spec:
    stacks: tuple[Stack, ...]
    """ORT's stacks: the releases, oldest first, and then any candidates."""
    tools: tuple[Stack, ...] = ()
    """The other stacks on which scenarios may run."""
    edges: bool = False
    """Whether each scenario narrows these down to the edges of its own history."""

    @property
    def candidates(self) -> list[Stack]:
        return [stack for stack in self.stacks if stack.is_candidate]


def parse_spec(text: str) -> Spec:
    text = text.strip()
    if text.lower() in ("edges", "all"):
        tools = tuple(stack for stack in declared().values() if not stack.release)
        return Spec(tuple(map(stack_named, releases())), tools, edges=text.lower() == "edges")
    if text.startswith(("<", ">", "~=", "!", "=")):
        return Spec(tuple(map(stack_named, _in_range(text))))
    chosen = [declared().get(name) or parse_one(name) for name in listed_in(text)]
    if not chosen:
        raise BadInput(f"--ort is empty. It takes {FORMS}.")
    stacks = dict.fromkeys([*(stack for stack in declared().values() if stack in chosen), *chosen])
    tools = tuple(stack for stack in stacks if stack.kind == StackKind.TOOL)
    return Spec(tuple(stack for stack in stacks if stack not in tools), tools)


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


def parse_release(text: str) -> Column:
    """Return the release meant by `1.11`, `v1.11.0`, `onnxruntime==1.11.0` or `latest`."""
    if text.strip().lower() == "latest":
        return releases()[-1]
    try:
        version = Version(re.sub(r"(?i)^\s*(onnxruntime(-gpu)?|ort)\s*(==|[-=:])?", "", text))
    except InvalidVersion:
        raise BadInput(
            f"{text!r} is not a release. Give one such as {releases()[-1]}; --ort also takes "
            f"{FORMS}."
        ) from None
    known = [Version(release) for release in releases()]
    if version in known:
        return releases()[known.index(version)]
    place = bisect.bisect(known, version)
    nearest = ", ".join(releases()[max(place - 1, 0) : place + 1])
    newer = " `quantrepro lock` looks for newer ones." if place == len(known) else ""
    raise BadInput(f"Unknown release {text!r}. Nearest: {nearest}.{newer}")


def _in_range(text: str) -> list[Column]:
    try:
        chosen = list(SpecifierSet(text).filter(releases()))
    except InvalidSpecifier:
        raise BadInput(f"{text!r} is not a range. --ort takes {FORMS}.") from None
    if not chosen:
        raise BadInput(
            f"No release is in {text!r}. They run from {releases()[0]} to {releases()[-1]}."
        )
    return chosen
