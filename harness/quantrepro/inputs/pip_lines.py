"""What a notebook's `pip install` lines ask for."""

import argparse
import ast
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from quantrepro.core.decoding import decode
from quantrepro.core.syntax import parse
from quantrepro.guest.notebook_shell import PIP_INSTALL
from quantrepro.inputs.files import is_shown

_WITH_A_VALUE = """
    -C -P -b -f -i -t --abi --build --build-constraint --cache-dir --cert --client-cert
    --config-settings --default-timeout --exists-action --extra-index-url --find-links
    --global-option --group --hash --implementation --index --index-strategy --index-url
    --install-option --keyring-provider --log --no-binary --only-binary --platform --prefix
    --progress-bar --proxy --python --python-version --report --resume-retries --retries --root
    --root-user-action --src --target --timeout --torch-backend --trusted-host --upgrade-strategy
    --use-deprecated --use-feature
"""
"""The options of `pip install`, and of `uv pip install`, whose next word is no package."""
_DEEPEST = 4
"""How many requirements files may lead to each other."""


def installed_by(source: str, folder: Path) -> tuple[list[Requirement], list[str]]:
    """Return what its `pip install` lines ask for, and their words that name no indexed package."""
    wanted, others = [], []
    for word in (
        w for command in _pip_commands(source) for w in _packages(command, folder, folder)
    ):
        try:
            requirement = Requirement(word)
        except InvalidRequirement:
            others.append(word)
            continue
        if requirement.url or word.endswith(".whl"):
            others.append(word)
        else:
            wanted.append(requirement)
    return wanted, others


@cache
def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-r", "--requirement", action="append", default=[])
    parser.add_argument("-c", "--constraint", action="append", default=[])
    parser.add_argument("-e", "--editable", action="append", default=[])
    parser.add_argument("-q", "-v", "-U", "-I", action="count")  # which run together, as in -qr
    parser.add_argument(*_WITH_A_VALUE.split(), dest="passed_over")
    return parser


def _pip_commands(source: str) -> Iterator[str]:
    """Yield what follows each `pip install` that goes through `get_ipython()`."""
    for node in ast.walk(parse(source)) if "get_ipython" in source else ():
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id="get_ipython")))):
                words = (str(a.value) for a in node.args if isinstance(a, ast.Constant))
                yield from PIP_INSTALL.findall(" ".join(words).replace("\\\n", " "))


def _packages(command: str, folder: Path, root: Path, depth: int = 0) -> Iterator[str]:
    # With an open quote or an option that lacks its value, the line failed for its author too.
    with suppress(ValueError, argparse.ArgumentError):
        words = shlex.split(re.sub(r"\s\d?>\s*[/&]\S*", "", command), comments=True)
        options, rest = _parser().parse_known_args(words)
        yield from (word for word in rest if not word.startswith("-"))
        yield from (f"-c {name}" for name in options.constraint)
        yield from (f"-e {name}" for name in options.editable)
        for name in options.requirement:
            places = (folder / name, root / Path(name).name)
            file = next((f for f in places if is_shown(f, root) and f.is_file()), None)
            yield from (
                _listed_in(file, root, depth) if file and depth < _DEEPEST else [f"-r {name}"]
            )


def _listed_in(file: Path, root: Path, depth: int) -> Iterator[str]:
    text = decode(file.read_bytes(), file, any_code_page=True)
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        # numpy==1.26.4 ; python_version < "3.13" --hash=sha256:…  # a comment
        requirement, *options = re.split(
            r"(?:^|\s)(?=-)", re.sub(r"(^|\s)#.*", "", line), maxsplit=1
        )
        yield from filter(None, [requirement.strip()])
        yield from _packages("".join(options), file.parent, root, depth + 1)
