"""The user's own ORT as a stack: a wheel, a folder of source, or an environment."""

import re
import zipfile
from itertools import product
from pathlib import Path

from packaging.tags import Tag, compatible_tags, cpython_tags, platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from quantrepro.cache import digest
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoWheel
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.environments import environment_of, python_in
from quantrepro.stacks.overlays import laid_over, read_source
from quantrepro.stacks.stack import Stack, StackKind, package_of


def candidate(path: Path, release: Column | None = None) -> Stack:
    """Return the stack for whatever is at a path. Source is laid over `release`, or the newest."""
    python = path if path.is_file() and path.suffix != ".whl" else python_in(path)
    if release and (python or path.suffix == ".whl"):
        raise BadInput(f"{path} has its own native code, so it takes no @{release}.")
    if path.suffix == ".whl":
        return _wheel(path)
    if python:
        return environment_of(python)
    if not path.is_dir():
        raise BadInput(f"There is no wheel, folder or Python at {path}.")
    return laid_over(stack_named(release or releases()[-1]), read_source(path), path.resolve())


def release_behind(stack: Stack) -> Column:
    """Return the release to whose history a candidate is held: its own, or else the newest."""
    if stack.runs_on and stack.runs_on.release in releases():
        return stack.runs_on.release
    has_its_own = stack.kind != StackKind.WHEEL and stack.ort in releases()
    return Column(stack.ort) if stack.ort and has_its_own else releases()[-1]


def what_runs(stack: Stack) -> str:
    """Return a sentence that says what a candidate is made of."""
    place = f"`{stack.origin}`"
    if stack.overlay:
        return (
            f"{stack.column} is the Python quantizer in {place}, over ORT {stack.ort}. "
            "The native code is the release's, so an edit of the C++ is not tested."
        )
    if stack.interpreter:
        return f"{stack.column} is ORT {stack.ort} as it is installed for {place}."
    return f"{stack.column} is the wheel {place}."


def _wheel(wheel: Path) -> Stack:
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
        origin=wheel.resolve(),
        kind=StackKind.WHEEL,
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
