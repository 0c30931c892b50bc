"""Cutting statements out of a module's text, with their comments and layout."""

import ast
from collections.abc import Iterable


def _text_of(statement: ast.stmt, lines: list[str], dropped: set[int]) -> str:
    """Return a statement with its decorators, and the comment lines just above them."""
    start = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())]) - 1
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    kept = (lines[n] for n in range(start, statement.end_lineno or 0) if n + 1 not in dropped)
    return "\n".join(kept).rstrip()


def without(nodes: Iterable[ast.stmt | ast.expr], source: str) -> str:
    """Return the text less every line that these nodes touch, decorators included."""
    dropped = {number for node in nodes for number in _lines_of(node)}
    return "\n".join(line for n, line in enumerate(source.split("\n"), 1) if n not in dropped)


def joined(
    statements: Iterable[ast.stmt], source: str, leaving_out: Iterable[ast.stmt] = ()
) -> str:
    """Return statements in order, spaced as a formatter would, and less some of their methods."""
    lines, text = source.split("\n"), ""
    dropped = {number for node in leaving_out for number in _lines_of(node)}
    dropped |= {number - 1 for number in dropped if not lines[number - 2].strip()}
    previous: ast.stmt | None = None
    for statement in statements:
        if previous and previous.end_lineno == statement.end_lineno:
            continue  # `a = 1; b = 2` is one line, which is there already
        text += "\n" * (_gap(previous, statement) if previous else 0)
        text += _text_of(statement, lines, dropped)
        previous = statement
    return text + "\n"


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def names_in(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def attributes_in(trees: Iterable[ast.AST]) -> set[str]:
    return {n.attr for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Attribute)}


def _lines_of(node: ast.stmt | ast.expr) -> range:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
    return range(first, (node.end_lineno or first) + 1)


def _gap(before: ast.stmt, after: ast.stmt) -> int:
    pair = (before, after)
    if any(isinstance(statement, ast.FunctionDef | ast.ClassDef) for statement in pair):
        return 3
    imports = [isinstance(statement, ast.Import | ast.ImportFrom) for statement in pair]
    apart = after.lineno - (before.end_lineno or 0) > 1
    return 2 if imports[0] != imports[1] or (imports[0] and apart) else 1
