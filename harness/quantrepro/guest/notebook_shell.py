"""As much of IPython and Colab as a notebook's cells need in order to run as a script."""

from __future__ import annotations

import builtins
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

# pip install -q onnx; python -m pip install onnx; {sys.executable} -m pip -q install onnx
PIP_INSTALL = re.compile(r"(?:\S+ -m |uv )?\bpip3? (?:-\S+ )*install\b((?:>&|[^;&|\n])*)")
_MANAGES_PACKAGES = re.compile(
    r"(?:\S+ -m |uv |sudo )?\b(?:pip3?|conda|mamba|apt|apt-get) (?:-\S+ )*"
    r"(?:install|uninstall|update|upgrade|remove)\b(?:>&|[^;&|\n])*"
)
_NOT_FOUND = 127
"""The shell's status for a program that is not installed. Windows has none of its own."""
# {name} and $name, which IPython fills in from the notebook's variables
_VARIABLE = re.compile(r"\{([^{}]+)\}|\$(\w+)")


class Shell:
    """What `get_ipython()` returns. A magic that changes nothing in the outcome is passed over."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.user_ns = variables

    def system(self, command: str) -> None:
        sys.stdout.flush()
        status = subprocess.run(self._runnable(command), shell=True, check=False).returncode
        if status and "onnx" in command and not re.search(r"\bpip3? ", command):
            program = command.split()[0]
            if status == _NOT_FOUND or (sys.platform == "win32" and not shutil.which(program)):
                raise ModuleNotFoundError(f"No module named {program!r}", name=program)

    def getoutput(self, command: str) -> list[str]:
        return subprocess.getoutput(self._runnable(command)).splitlines()

    def run_line_magic(self, name: str, line: str) -> None:
        if name == "cd":
            os.chdir(self._filled(line).strip("\"' "))
        elif name in ("env", "set_env") and (setting := re.fullmatch(r"(\w+)[= ](.*)", line)):
            os.environ[setting[1]] = self._filled(setting[2])
        elif name in ("time", "timeit"):
            exec(re.sub(r"^(?:-[nrp] ?\d+ |-[a-z] )*", "", line), self.user_ns)
        elif name == "run":
            self._run(shlex.split(self._filled(line)))
        elif name in ("cp", "mv", "mkdir", "rm"):
            self.system(f"{name} {line}")

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in ("writefile", "file"):
            with Path(line.split()[-1]).open("a" if "-a" in line.split() else "w") as file:
                file.write(cell)
        elif name in ("bash", "sh", "shell", "script"):
            # cmd.exe would run the first line, and drop the others without a word.
            lines = cell.replace("\\\n", " ").splitlines()
            for command in filter(str.strip, lines) if sys.platform == "win32" else [cell]:
                self.system(command)
        elif name in ("time", "timeit", "capture"):  # in a notebook that was exported as a script
            exec(cell, self.user_ns)

    def _run(self, words: list[str]) -> None:
        """As `%run` does, run a file or a module in this process, and keep its variables."""
        flags = list(takewhile(lambda word: word.startswith("-"), words))
        target, *arguments = words[len(flags) :]
        if "-m" not in flags and not os.path.exists(target) and os.path.exists(f"{target}.py"):
            target += ".py"
        run: Any = runpy.run_module if "-m" in flags else runpy.run_path
        before, sys.argv = sys.argv, [target, *arguments]
        sys.path.append(os.path.dirname(os.path.abspath(target)))
        try:
            made = run(target, self.user_ns if "-i" in flags else None, "__main__")
            self.user_ns.update({k: v for k, v in made.items() if not k.startswith("__")})
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            sys.argv = before

    def _runnable(self, command: str) -> str:
        """Each release's packages are installed already, and must stay as they are."""
        return self._filled(_MANAGES_PACKAGES.sub("cd . ", command))  # cmd.exe has no `true`

    def _filled(self, command: str) -> str:
        def value(found: re.Match[str]) -> str:
            with suppress(Exception):  # then it is the shell's own, as in IPython
                return str(eval(found[1] or found[2], self.user_ns))
            return found[0]

        return _VARIABLE.sub(value, command)


def act_as_notebook(variables: dict[str, Any]) -> None:
    from unittest.mock import MagicMock  # slow to import

    shell = Shell(variables)
    vars(builtins).update(get_ipython=lambda: shell, display=print)
    colab = sys.modules["google.colab"] = MagicMock()
    beside = sorted(Path().glob("*.onnx"))
    colab.files.upload = lambda: {file.name: file.read_bytes() for file in beside}
