"""An export's `support.py`: the part of the case API that its scenario reaches, in one file.

It is cut from the code that trials run, so the two cannot come to disagree.
"""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from quantrepro import guest
from quantrepro.cases.code import closure
from quantrepro.export import source

_GUEST = ("outcomes", "symptoms", "compare", "graphs", "models", "drift", "trial", "case", "jobs")
_FILES = (
    *(Path(guest.__file__).with_name(f"{name}.py") for name in _GUEST),
    Path(__file__).with_name("standalone.py"),
)
_HEADER = '''"""Helpers for repro.py. They call any release's quantizer, and compare outputs."""

from __future__ import annotations

'''


def support_text(names: Collection[str], attributes: Collection[str]) -> str:
    """What `names` reach. Of the methods of `Trial`, only `attributes` and what those reach."""
    text = _without_unused_methods(_merged(), attributes)
    kept = closure(ast.parse(text), names)
    imports = [s for s in kept if isinstance(s, ast.Import | ast.ImportFrom)]
    rest = [statement for statement in kept if statement not in imports]
    header = "\n".join(_imports(imports, source.names_in(rest)))
    return f"{_HEADER}{header}\n\n\n{source.joined(rest, text)}"


def _merged() -> str:
    texts = ["Array = Any", "Batch = Any"]  # the guest defines these for type checkers only
    for path in _FILES:
        text = path.read_text(encoding="utf-8")
        needless = [statement for statement in ast.parse(text).body if _is_needless(statement)]
        texts.append(source.without(needless, text))
    return re.sub(r"\bdrift\.(?=\w)", "", "\n".join(texts))


def _is_needless(statement: ast.stmt) -> bool:
    match statement:
        case ast.ImportFrom(module=str(module)):
            return module.startswith(("quantrepro", "__future__"))
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return True
    return source.is_docstring(statement)


def _without_unused_methods(text: str, attributes: Collection[str]) -> str:
    trial = next(s for s in ast.parse(text).body if getattr(s, "name", "") == "Trial")
    assert isinstance(trial, ast.ClassDef)
    unused = {s.name: s for s in trial.body if isinstance(s, ast.FunctionDef)}
    needed = {"__init__", "summary", *attributes}
    while reached := needed & set(unused):
        for name in reached:
            needed.update(re.findall(r"\bself\.(\w+)", ast.unparse(unused.pop(name))))
    return re.sub(r"\n{3,}(?= )", "\n\n", source.without(unused.values(), text))


def _imports(statements: list[ast.Import | ast.ImportFrom], used: set[str]) -> Iterator[str]:
    """Each module's imports once, as several of the merged modules make the same ones."""
    found: dict[str, set[str]] = {}
    for statement in statements:
        names = {ast.unparse(a) for a in statement.names if (a.asname or a.name) in used}
        found.setdefault(getattr(statement, "module", ""), set()).update(names)
    yield from (f"import {name}" for name in sorted(found.pop("", ())))
    yield from (f"from {m} import {', '.join(sorted(found[m]))}" for m in sorted(found))
