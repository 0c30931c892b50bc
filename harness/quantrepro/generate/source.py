"""Cutting statements out of a module's text, and tidying what is left."""

import ast
import subprocess
from collections.abc import Iterable

from ruff.__main__ import find_ruff_bin

WIDTH = 100


def tidied(text: str, *, prune_imports: bool = True) -> str:
    """Return source as ruff lays it out. In a user's code, an unused import may be the point."""
    rules = "I,F811,F401" if prune_imports else "I"
    ours = "--config=lint.isort.known-first-party=['quantrepro', 'support']"
    common = ["--isolated", "--no-cache", "--target-version=py38", f"--line-length={WIDTH}", "-"]
    source = text.encode(errors="replace")
    for action in (["check", "--fix-only", f"--select={rules}", ours], ["format"]):
        source = subprocess.check_output([find_ruff_bin(), *action, "-q", *common], input=source)
    return source.decode()


def without(
    text: str, dropped: Iterable[ast.stmt | ast.expr], kept: Iterable[ast.stmt] = ()
) -> str:
    """Return the text less the lines of some nodes, but for those that they share with `kept`."""
    lines = text.split("\n")

    def lines_of(node: ast.stmt | ast.expr) -> range:
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]) - 1
        while isinstance(node, ast.stmt) and start and lines[start - 1].startswith("#"):
            start -= 1
        return range(start, node.end_lineno or 0)

    gone = {n for node in dropped for n in lines_of(node)}.difference(*map(lines_of, kept))
    return "\n".join(line for number, line in enumerate(lines) if number not in gone)


def is_preamble(statement: ast.stmt) -> bool:
    """Whether it is a docstring, or an import from `__future__`."""
    docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return docstring or getattr(statement, "module", "") == "__future__"


def names_in(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def attributes_in(trees: Iterable[ast.AST]) -> set[str]:
    return {n.attr for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Attribute)}
