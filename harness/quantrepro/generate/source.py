"""Cutting statements out of a module's text, and tidying what is left."""

import ast
import re
import subprocess
from collections.abc import Iterable
from textwrap import fill

from ruff.__main__ import find_ruff_bin

from quantrepro.core.text import plain
from quantrepro.guest.call_source import literal

WIDTH = 100
# A list with a line for each of its numbers, names or strings
_LONG_LIST = re.compile(r"""(?m)(?<=\[\n)(?:( +)(?:[\w.+-]+|"[^"\\\n]*"),\n)+(?= *\])""")
# A call with a line for each of its arguments
_LONG_CALL = re.compile(r"(?m)(?<=\w\(\n)(?:( +)[^\s)\]}].*,\n)+?(?= *\),?$)")


def tidied(text: str, *, prune_imports: bool = True, hug: bool = False) -> str:
    """Return source as ruff lays it out. In a user's code, an unused import may be the point.

    With `hug`, a list that is a call's only argument opens on the line of the call.
    """
    rules = "I,F811,F401" if prune_imports else "I"
    ours = "--config=lint.isort.known-first-party=['quantrepro', 'support']"
    common = ["--isolated", "--no-cache", "--target-version=py38", f"--line-length={WIDTH}", "-"]
    source = text.encode(errors="replace")
    layout = ["format", "--preview"] if hug else ["format"]
    for action in (["check", "--fix-only", f"--select={rules}", ours], layout):
        source = subprocess.check_output([find_ruff_bin(), *action, "-q", *common], input=source)
    return source.decode()


def with_lists_filled(text: str) -> str:
    """Return tidied source in which long lists of numbers or arguments read as rows."""

    def rows(found: re.Match[str]) -> str:
        return filled([line.strip() for line in found[0].splitlines()], found[1])

    return _LONG_LIST.sub(rows, _LONG_CALL.sub(rows, tidied(text, hug=True)))


def filled(items: Iterable[str], margin: str) -> str:
    """Return lines that each start with `margin`, and hold as many whole items as fit."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + 1 + len(item) <= WIDTH:
            lines[-1] += f" {item}"
        else:
            lines.append(margin + item)
    return "".join(f"{line}\n" for line in lines)


def long_literal(text: str) -> str:
    """Return a string's source in adjacent pieces, which `tidied` can put on lines of their own."""
    pieces = re.findall(rf"(?s).{{1,{WIDTH - 16}}}(?: |\Z)|.{{1,{WIDTH - 16}}}", text)
    return " ".join(map(literal, pieces or [""]))


def docstring(paragraphs: Iterable[str]) -> str:
    """Return a module's docstring, in which anyone's text stays text."""
    texts = (plain(text).replace("\\", "\\\\").replace('"""', r"\"\"\"") for text in paragraphs)
    wrapped = (fill(t, WIDTH - 4, break_long_words=False, break_on_hyphens=False) for t in texts)
    return '"""' + "\n\n".join(wrapped) + '\n"""'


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


def with_imports_first(text: str) -> tuple[str, str]:
    """Return a module's own imports, wherever they stand, and the rest of it."""
    imports = [s for s in ast.parse(text).body if isinstance(s, ast.Import | ast.ImportFrom)]
    return "\n".join(dict.fromkeys(map(ast.unparse, imports))), without(text, imports)


def is_preamble(statement: ast.stmt) -> bool:
    """Whether it is a docstring, or an import from `__future__`."""
    docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return docstring or getattr(statement, "module", "") == "__future__"


def names_in(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
