"""A copy of the harness in which every sentence of its own has been reworded."""

import ast
import re
import shutil
import zlib
from pathlib import Path

import quantrepro

STORED_NAMES = ("judge/flaws.py", "judge/figures.py", "judge/obstacles.py", "hunt/special_cases.py")
"""The modules whose strings are names in stored files, and never change."""
_SENTENCE = re.compile(r"[A-Za-z']+,? [A-Za-z']+,? [A-Za-z']+")
_SOURCE = re.compile(
    r"\bimport \w|\bdef \w|^ *(?:assert|for|with|except|if) .*[:(]|^(?:not )?\w+ in \w+$"
)
_READS = {"startswith", "endswith", "partition", "rpartition", "split", "replace", "removeprefix"}


class _Rewording(ast.NodeTransformer):
    """A string with which text is read stays, so that it no longer finds a sentence of ours."""

    def __init__(self):
        self.count = 0

    def visit_Compare(self, node):
        return node

    def visit_Call(self, node):
        name = ast.unparse(node.func)
        if name.startswith("re.") or name.rpartition(".")[2] in _READS:
            node.func = self.visit(node.func)
            return node
        return self.generic_visit(node)

    def visit_Constant(self, node):
        text = node.value
        if not (isinstance(text, str) and _SENTENCE.search(text)) or _SOURCE.search(text):
            return node
        self.count += 1
        # Each gets a word of its own, so that none is still a part of another.
        filler = "".join("aeiou"[int(digit) // 2] for digit in str(zlib.crc32(text.encode()))[:4])
        return ast.Constant(re.sub(r"(?<=[a-z]) (?=[a-z])", f" {filler} ", text))


def reworded_copy(folder, kept=()):
    """Put the package in `folder`, and return how many strings were changed.

    `kept` names the constants that quote ORT or another program, or are keys of a table.
    """
    package, rewording = folder / "quantrepro", _Rewording()
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(quantrepro.__file__).parent, package, ignore=ignore)
    for path in package.rglob("*.py"):
        name = path.relative_to(package).as_posix()
        if not name.startswith((*STORED_NAMES, *kept)):
            tree = ast.parse(path.read_bytes())
            tree.body = [
                s if f"{name}:{_assigned(s)}" in kept else rewording.visit(s) for s in tree.body
            ]
            path.write_text(ast.unparse(tree), encoding="utf-8")
    return rewording.count


def _assigned(statement):
    return ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
