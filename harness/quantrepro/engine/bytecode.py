"""Compiling the modules that a confined job imported. `guest/bytecode.py` says why."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

import quantrepro
from quantrepro.engine.job import worker_variables
from quantrepro.stacks.stack import Environment


def compile_modules(environment: Environment, listed: Iterable[str]) -> None:
    """The list is a stranger's. Only the stack's own sources are compiled, and none is run."""
    # A package's .pth file would run in the stack's own Python, so its bare interpreter does this.
    interpreter, stack = environment.python.resolve(), environment.python.parents[1]
    roots = (stack, interpreter.parents[1] / "lib", Path(quantrepro.__file__).parent)
    folders = tuple(f"{root}{os.sep}" for root in roots)
    sources = [
        source
        for source in map(os.path.normpath, dict.fromkeys(listed))
        if source.startswith(folders) and source.isprintable() and source.endswith(".py")
        if os.path.isfile(source) and os.access(os.path.dirname(source), os.W_OK)
    ]
    if sources and not (interpreter.is_relative_to(stack) or environment.stack.interpreter):
        subprocess.run(
            [interpreter, "-I", "-S", "-X", "utf8", "-m", "compileall", "-f", "-qq", "-i", "-"],
            input="\n".join(sources).encode(),
            env=worker_variables(),
            capture_output=True,
            check=False,
        )
