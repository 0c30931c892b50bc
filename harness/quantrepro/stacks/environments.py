"""A Python of the user's own, with the ORT that it has. Nothing is installed or written there."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import msgspec

from quantrepro import guest
from quantrepro.cache import Cache
from quantrepro.core.errors import BadInput, NotInstallable
from quantrepro.core.text import listed, one_line
from quantrepro.stacks.declared import optional_packages
from quantrepro.stacks.stack import Environment, Interpreter, Stack, StackKind, package_of

_PROGRAMS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_NEEDED = ("onnxruntime", "onnx", "numpy")
_DECISIVE = ("onnx", "numpy", "protobuf", "ml-dtypes", "flatbuffers")
_FINDING_PACKAGES = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE")
_OLDEST_PYTHON = (3, 8)
_VERSION = re.compile(rb"""(?m)^__version__ = ["']([\w.+-]+)["']""")


class _Description(msgspec.Struct):
    """What `guest/describing.py` prints."""

    executable: str
    version: tuple[int, int]
    user_base: str
    path: list[str]
    files: dict[str, str]
    packages: dict[str, str]


def installed_python() -> Path:
    if not (program := shutil.which("python") or shutil.which("python3")):
        raise BadInput("`installed` is the first `python` on PATH, and there is none.")
    return Path(program)


def python_in(folder: Path) -> Path | None:
    """Return the interpreter of a virtual or a conda environment."""
    return next(filter(Path.is_file, (folder / name for name in _PROGRAMS)), None)


def environment_of(python: Path) -> Stack:
    """Ask an interpreter what it has. Raises `BadInput` unless it could quantize."""
    said = _describe(python)
    if said.version < _OLDEST_PYTHON:
        raise BadInput(f"{python} is older than Python 3.8, which trials need.")
    if lacking := [name for name in _NEEDED if name not in said.files]:
        raise BadInput(
            f"The environment of {python} lacks {listed(lacking)}, so nothing was run. "
            "quantrepro installs nothing there. Add what it lacks, or give --ort a release."
        )
    executable, ort = Path(said.executable), Path(said.files["onnxruntime"])
    if not (version := _VERSION.search(ort.read_bytes())):
        raise BadInput(f"{python} imports {ort} as onnxruntime, and that is no build of ORT.")
    # Results are made for sharing, so they do not list all that a user has installed.
    wanted, versions = {*_DECISIVE, *optional_packages()}, said.packages.items()
    packages = {package_of(name): v for name, v in versions if package_of(name) in wanted}
    packages["onnxruntime"] = version[1].decode()
    variables = {name: os.environ[name] for name in _FINDING_PACKAGES if os.environ.get(name)}
    if path := variables.get("PYTHONPATH"):  # a trial has a working folder of its own
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
    variables["PYTHONUSERBASE"] = said.user_base  # and a home of its own
    # Another folder on the path may be the user's whole project.
    folders = [Path(each) for each in said.path if each.endswith("-packages")]
    folders += [Path(file).parent for file in said.files.values()]
    place = hashlib.sha256(os.fsencode(f"{executable}\0{ort}")).hexdigest()[:8]
    return Stack(
        name=f"env-{packages['onnxruntime']}-{place}",
        python=".".join(map(str, said.version)),
        ort=packages["onnxruntime"],
        origin=executable,
        kind=StackKind.ENVIRONMENT,
        interpreter=Interpreter(executable, ort.parents[1], packages, variables, tuple(folders)),
    )


def as_it_is(stack: Stack, cache: Cache) -> Environment:
    """Python would write bytecode beside the user's packages, so it is told to use our cache."""
    own = stack.interpreter
    assert own
    if stack.requires:
        raise NotInstallable("nothing is installed into an environment of yours")
    bytecode = cache.entry("bytecode", stack.name, Path.mkdir)
    variables = {**own.variables, "PYTHONPYCACHEPREFIX": str(bytecode)}
    folders = (*own.folders, bytecode)
    return Environment(stack, own.executable, dict(own.packages), own.site, variables, folders)


def _describe(python: Path) -> _Description:
    script = Path(guest.__file__).with_name("describing.py").read_text(encoding="utf-8")
    command = [os.path.abspath(python), "-B", "-c", script, *_NEEDED]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        return msgspec.json.decode(done.stdout.strip().rpartition(b"\n")[2], type=_Description)
    except (OSError, subprocess.TimeoutExpired) as error:
        why = getattr(error, "strerror", None) or "it does not answer"
    except msgspec.DecodeError:
        why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it says nothing"
    raise BadInput(f"{python} is no wheel, and does not run as Python 3: {one_line(why)}.")
