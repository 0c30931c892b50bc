"""The part of a case module's code that some of its functions depend on."""

import ast
import inspect
import os
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from quantrepro.core.syntax import parse
from quantrepro.guest.case import Scenario


def closure(tree: ast.Module, roots: Iterable[str]) -> list[ast.stmt]:
    """Return the top-level statements that `roots` can reach, and those that bind no name."""
    statements = tree.body[1:] if ast.get_docstring(tree) else tree.body
    bound = {statement: set(bound_names(statement)) for statement in statements}
    kept = {statement for statement in statements if not bound[statement]}
    needed = {*roots, *(name for statement in kept for name in _used(statement))}
    while new := [s for s in statements if s not in kept and bound[s] & needed]:
        kept.update(new)
        needed.update(name for statement in new for name in _used(statement))
    return [statement for statement in statements if statement in kept]


def siblings(statements: Iterable[ast.AST], folder: Path) -> list[Path]:
    """Return the modules in `folder` that these statements import, directly or not."""
    found: list[Path] = []
    pending = [*statements]
    while pending:
        for name in _imported(pending.pop()):
            for path in [folder / f"{name}.py", *sorted((folder / name).glob("**/*.py"))]:
                if path.is_file() and path not in found:
                    found.append(path)
                    pending.append(parse(path.read_bytes()))
    return sorted(found)


def data_files(statements: Iterable[ast.AST], folder: Path, *, outside: bool = False) -> list[Path]:
    """Return the other files under `folder`, or `outside` it too, that are named in a string."""
    nodes = (node for statement in statements for node in ast.walk(statement))
    names = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    paths = {Path(os.path.normpath(folder / name)) for name in names if not name.endswith(".py")}
    places = (p for p in paths if p.is_relative_to(folder) or (outside and p.suffix))
    return sorted(filter(os.path.isfile, places))


def bound_names(statement: ast.stmt) -> Iterator[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            yield from ((a.asname or a.name).split(".")[0] for a in aliases if a.name != "*")
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            yield name
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[at_run_time]):
            yield from bound_names(at_run_time)
        case ast.Assign(targets=[ast.Tuple(elts=parts)]) if all(
            isinstance(p, ast.Name) for p in parts
        ):
            yield from map(ast.unparse, parts)


def _used(statement: ast.stmt) -> Iterator[str]:
    # `case` only declares: what a function does is the same whatever the report's link or claims.
    names = (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
    return (name for name in names if name != "case")


def _imported(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)):
                yield module.split(".")[0]
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                yield from (alias.name.split(".")[0] for alias in aliases)


def shown_code(workaround: Scenario) -> str:
    """Return the function that a workaround shows, with its module's imports that it uses.

    Its docstring is left out.
    """
    if not workaround.code:
        return ""
    lines = textwrap.dedent(inspect.getsource(workaround.code)).splitlines()
    [function] = parse("\n".join(lines)).body
    if isinstance(function, ast.FunctionDef) and ast.get_docstring(function):
        del lines[function.body[0].lineno - 1 : function.body[0].end_lineno]
    module = parse(Path(inspect.getfile(workaround.code)).read_bytes())
    inner = (node for node in ast.walk(function) if isinstance(node, ast.Import | ast.ImportFrom))
    own = {name for statement in inner for name in bound_names(statement)}
    imports = list(_imports_of(module, set(_used(function)) - own))
    return "\n".join([*imports, *[""] * bool(imports), *lines])


def _imports_of(module: ast.Module, names: set[str]) -> Iterator[str]:
    """Yield the module's import statements, cut down to those that bind these names."""
    for statement in module.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            aliases = statement.names
            statement.names = [a for a in aliases if (a.asname or a.name).split(".")[0] in names]
            yield from [ast.unparse(statement)] if statement.names else []
