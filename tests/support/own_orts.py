"""Checkouts and environments of ORT, as a maintainer or a user would have them."""

import os
import shutil
import subprocess

from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import LATEST

TOOLS = "onnxruntime/python/tools"
_NO_BYTECODE = shutil.ignore_patterns("__pycache__")


def package_of(engine, release=LATEST):
    return engine.stacks.get(stack_named(release)).site / "onnxruntime"


def checkout(engine, folder, release=LATEST):
    """A release's quantizer and shape inference, laid out as in ORT's repository."""
    package = package_of(engine, release)
    shutil.copytree(package / "quantization", folder / TOOLS / "quantization", ignore=_NO_BYTECODE)
    shutil.copy(package / "tools/symbolic_shape_infer.py", folder / TOOLS)
    return folder


def edit(folder, file, old, new, count=1):
    """Change a file of a checkout's quantizer."""
    path = folder / TOOLS / "quantization" / file
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, count), "utf-8")
    return folder


def environment(engine, folder, release=LATEST, without=()):
    """A virtual environment with a release's packages, and no bytecode."""
    made = engine.stacks.get(stack_named(release))
    subprocess.run([made.python, "-B", "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    absent = shutil.ignore_patterns("__pycache__", "test", "tests", "_virtualenv*")
    for entry in made.site.iterdir():
        if entry.is_dir() and entry.name.partition("-")[0] not in (*without, "__pycache__"):
            shutil.copytree(entry, site / entry.name, ignore=absent, copy_function=_link)
        elif entry.is_file() and not entry.name.startswith("_virtualenv"):
            shutil.copy(entry, site)
    return folder


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy(source, target)


def contents(folder):
    """Every path in a folder, with its size and the time of its last change."""
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}
