"""A user's script or notebook, and what it declares that it needs."""

import ast
import io
import os
import re
import tokenize
import tomllib
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.inputs.notebook import as_python, futures_first, read_notebook
from quantrepro.inputs.pip_lines import installed_by

MOST_SCRIPT = 16 * MIB
_METADATA = re.compile(r"(?m)^# /// script *\n((?:#(?: .*)?\n)+?)# /// *$")
# What asks ORT about itself, and gives it nothing to do
_NO_WORK = re.compile(r"get_\w+|set_\w+|print_\w+|SessionOptions|RunOptions|startswith|split")


@dataclass(frozen=True)
class Script:
    path: Path
    """The file that it came in."""
    source: str
    """Plain Python, whatever the file held."""
    requires: tuple[str, ...] = ()
    """From its PEP 723 metadata and its `pip install` lines."""
    not_installed: tuple[str, ...] = ()
    """What those lines name that is no package of the index."""
    cells: bool = False
    """Whether it was written for a notebook."""
    printed: str = ""
    """The outputs that were saved with it."""
    arguments: Sequence[str] = ()
    archive: Path | None = None
    """The folder into which the attachment that held it was unpacked."""
    given: Sequence[Path] = ()
    """The files and folders of `--file`."""

    @property
    def folder(self) -> Path:
        return Path(os.path.abspath(self.path.parent))

    @property
    def file_name(self) -> str:
        """The name under which it runs, which hides no package and no file beside it."""
        if self.path.suffix.lower() == ".py":
            return self.path.name
        return re.sub(r"\W", "_", self.path.name) + ".py"

    def encoded(self, source: str) -> bytes:
        """Return a version of the source in the encoding that it declares."""
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode(errors="replace")).readline)
        return source.encode(encoding, errors="backslashreplace")

    @cached_property
    def is_tests(self) -> bool:
        """Whether it defines tests for a runner to find, and does not run them itself."""
        tree = parse(self.source)
        tests = {s.name for s in tree.body if _is_test(s) and hasattr(s, "name")}
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        runs_them = "__name__" in used and "__main__" in self.source
        return bool(tests - used) and not (runs_them or self.cells or ".main(" in self.source)


def only_imports(modules: Iterable[ast.Module]) -> bool:
    """Whether importing ORT is all that they ask of it, as in a report of a failing import."""
    nodes = [node for module in modules for node in ast.walk(module)]
    imported = {
        (alias.asname or alias.name).partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if re.match("onnxruntime|optimum", getattr(node, "module", None) or alias.name)
    }
    calls = (ast.unparse(n.func).split(".") for n in nodes if isinstance(n, ast.Call))
    return bool(imported) and not any(
        (names[0] in imported or "*" in imported) and not _NO_WORK.fullmatch(names[-1])
        for names in calls
    )


def read_script(path: Path) -> Script:
    if path.suffix.lower() == ".ipynb":
        source, printed = read_notebook(path)
        return replace(script_of(source, path), cells=True, printed=printed)
    try:
        return script_of(decode_source(read_bytes(path, "script", MOST_SCRIPT)), path)
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{path} is not Python in UTF-8: {error}.") from error


def script_of(text: str, path: Path) -> Script:
    """`text` is Python, or cells with their magics. It came from the file at `path`."""
    source, error = text, _syntax_error(text)
    if error:
        with suppress(SyntaxError):
            source = futures_first(as_python(text))
        # Without its magics, the first error that is left is the true one.
        error = _syntax_error(source, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if error:
        line = f", line {error.lineno}" if error.lineno else ""
        quoted = f": {error.text.strip()[:200]}" if error.text else ""
        raise BadInput(f"{path}{line}, is not Python ({error.msg}){quoted}")
    wanted, others = installed_by(source, path.parent)
    # A later `pip install` of a package replaces an earlier one, unless it asks for any version.
    ordered = sorted(wanted, key=lambda requirement: bool(requirement.specifier))
    installed = {requirement.name.lower(): str(requirement) for requirement in ordered}
    requires = (*_declared(path, text), *installed.values())
    cells = source != text or "get_ipython()" in source or "google.colab" in source
    return Script(path, source, requires, tuple(others), cells)


def _syntax_error(source: str, flags: int = 0) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<script>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    return None


def _is_test(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return name.startswith("test")
        case ast.ClassDef(name=name, bases=bases, body=body):
            collected = name.startswith("Test") or "TestCase" in "".join(map(ast.unparse, bases))
            return collected and any(map(_is_test, body))
    return False


def _declared(path: Path, source: str) -> tuple[str, ...]:
    found = _METADATA.search(source)
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", found[1]) if found else "")
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: its `# /// script` block is not TOML: {error}") from error
    requires = table.get("dependencies", [])
    if not (isinstance(requires, list) and all(isinstance(line, str) for line in requires)):
        raise BadInput(f"{path}: `dependencies` must be a list of strings.")
    return tuple(requires)
