"""The part of `judge` and `guest` that a standalone script reaches, as one piece of source.

It is cut from the code that trials run, so the two cannot come to disagree. For that, those modules
import each other's names with `from`, and no two of them define the same name.
"""

import ast
from collections.abc import Collection, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from quantrepro.cases.code import bound_names
from quantrepro.generate import statements

_ROOTS = ("quantrepro.guest.files", "quantrepro.guest.case", "quantrepro.guest.standalone")


def bundle(names: Collection[str], attributes: Collection[str]) -> str:
    """Return what `names` reach. A method is kept only if some code that is kept names it."""
    text = merged_source()
    top = ast.parse(text).body
    methods = {
        method: owner.name
        for owner in top
        if isinstance(owner, ast.ClassDef)
        for method in owner.body
        if isinstance(method, ast.FunctionDef) and not method.name.startswith("__")
    }
    for owner in (statement for statement in top if isinstance(statement, ast.ClassDef)):
        owner.body = [member for member in owner.body if member not in methods]
    used, called, waiting = {*names}, {*attributes}, {s: set(bound_names(s)) for s in top}
    while reached := [
        *(statement for statement, bound in waiting.items() if bound & used),
        *(method for method, owner in methods.items() if owner in used and method.name in called),
    ]:
        used |= statements.names_in(reached)
        called |= statements.attributes_in(reached)
        waiting = {s: bound for s, bound in waiting.items() if s not in reached}
        methods = {method: owner for method, owner in methods.items() if method not in reached}
    imports = [s for s in top if isinstance(s, ast.Import | ast.ImportFrom)]
    kept = [statement for statement in top if statement not in waiting and statement not in imports]
    body = statements.joined(kept, text, leaving_out=methods)
    return "\n".join(_imports(imports, used)) + f"\n\n{body}"


@cache
def merged_source() -> str:
    """Return the modules' source, each after those that it imports, and without those imports."""
    texts: dict[str, str] = {}

    def add(module: str) -> None:
        spec = find_spec(module)
        assert spec
        text = Path(spec.origin or "").read_text(encoding="utf-8")
        dropped = [statement for statement in ast.parse(text).body if _is_needless(statement)]
        for name in (getattr(statement, "module", "") for statement in dropped):
            if name.startswith("quantrepro") and name not in texts:
                add(name)
        texts[module] = statements.without(dropped, text)

    for root in _ROOTS:
        add(root)
    # The modules define these two for type checkers only.
    return "\n".join(["Array = Any", "Batch = Any", *texts.values()])


def _is_needless(statement: ast.stmt) -> bool:
    match statement:
        case ast.ImportFrom(module=str(module)):
            return module.startswith(("quantrepro", "__future__"))
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return True
    return statements.is_docstring(statement)


def _imports(imports: list[ast.Import | ast.ImportFrom], used: set[str]) -> Iterator[str]:
    """Yield each module's imports once, as several of the merged modules make the same ones."""
    found: dict[str, set[str]] = {}
    for statement in imports:
        if names := {ast.unparse(a) for a in statement.names if (a.asname or a.name) in used}:
            found.setdefault(getattr(statement, "module", ""), set()).update(names)
    yield from (f"import {name}" for name in sorted(found.pop("", ())))
    yield from (f"from {m} import {', '.join(sorted(found[m]))}" for m in sorted(found))
