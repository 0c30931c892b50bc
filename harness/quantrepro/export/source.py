"""Cutting statements out of a module's text, with their comments and layout."""

import ast
import re
from collections.abc import Iterable


def text_of(statement: ast.stmt, lines: list[str]) -> str:
    """A statement with its decorators, and the comment lines just above them."""
    start = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())]) - 1
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return "\n".join(lines[start : statement.end_lineno])


def without(nodes: Iterable[ast.stmt | ast.expr], source: str) -> str:
    """The text less every line that these nodes touch, a function's decorators included."""
    dropped: set[int] = set()
    for node in nodes:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        dropped.update(range(first, (node.end_lineno or first) + 1))
    return "\n".join(line for n, line in enumerate(source.split("\n"), 1) if n not in dropped)


def joined(statements: Iterable[ast.stmt], source: str) -> str:
    """Statements in order, spaced as a formatter would."""
    lines, text = source.split("\n"), ""
    previous: ast.stmt | None = None
    for statement in statements:
        if previous and previous.end_lineno == statement.end_lineno:
            continue  # `a = 1; b = 2` is one line, which is there already
        text += "\n" * (_gap(previous, statement) if previous else 0) + text_of(statement, lines)
        previous = statement
    return text + "\n"


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def names_in(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def attributes_in(text: str) -> set[str]:
    return set(re.findall(r"\.(\w+)", text))


def _gap(before: ast.stmt, after: ast.stmt) -> int:
    pair = (before, after)
    if any(isinstance(statement, ast.FunctionDef | ast.ClassDef) for statement in pair):
        return 3
    imports = [isinstance(statement, ast.Import | ast.ImportFrom) for statement in pair]
    apart = after.lineno - (before.end_lineno or 0) > 1
    return 2 if imports[0] != imports[1] or (imports[0] and apart) else 1
