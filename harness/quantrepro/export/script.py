"""An export's Python files: a scenario's own code, freed from its case and from quantrepro."""

import ast
import re
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from textwrap import fill

import quantrepro
from quantrepro.cases.code import closure, siblings
from quantrepro.cases.module import CaseModule
from quantrepro.errors import BadInput
from quantrepro.export import source
from quantrepro.export.support import support_text
from quantrepro.guest.case import Scenario
from quantrepro.reports.text import plain

SCRIPT, SUPPORT, MODELS = "repro.py", "support.py", "model"
STATUSES = (
    "It exits with 1 if the bug shows and 0 if not; 2 if something else fails, and 77 if the"
    " release lacks what it needs."
)

_MAIN = """
if __name__ == "__main__":
    run_reproducer({body}, {symptom}, Path(__file__).resolve().parent / "{models}")
"""


def script_files(module: CaseModule, scenario: Scenario) -> dict[str, str]:
    """The text of `repro.py`, of `support.py` and of any module beside the case that they need."""
    text = decode_source(module.source)
    code = _scenario_alone(text, module, scenario) or _whole_case(text, scenario)
    files = {SCRIPT: f"{_docstring(module)}\n\n{code}"}
    for path in siblings([ast.parse(code)], module.path.parent):
        name = path.relative_to(module.path.parent).as_posix()
        if name in (SCRIPT, SUPPORT):
            raise BadInput(f"An export has a {name} of its own. Rename {path}.")
        files[name] = decode_source(path.read_bytes())
    names = {name for text in files.values() for name in _api_names(ast.parse(text))}
    attributes = source.attributes_in("".join(files.values()))
    freed = {name: _freed(text, top="/" not in name) for name, text in files.items()}
    return {**freed, SUPPORT: support_text(names, attributes)}


def _scenario_alone(text: str, module: CaseModule, scenario: Scenario) -> str | None:
    """The scenario as a plain function, unless it was declared in a way that needs its case."""
    functions = {s.name: s for s in ast.parse(text).body if isinstance(s, ast.FunctionDef)}
    symptom = _symptom_of(scenario, module, functions)
    if symptom is None or scenario.name not in functions:
        return None
    declarations = [d for f in functions.values() for d in f.decorator_list if _declares(d)]
    declared = [*module.case.scenarios, *module.case.models]
    any_declared = rf"\b({'|'.join(map(re.escape, declared))})"
    text = re.sub(rf"{any_declared}\.(body|build)\b", r"\1", source.without(declarations, text))
    tree = ast.parse(text)
    tree.body = [statement for statement in tree.body if not source.is_docstring(statement)]
    kept = closure(tree, [scenario.name, *source.names_in([symptom])])
    if _needs_its_case(kept, declared):
        return None
    return _program(kept, text, scenario.name, ast.unparse(symptom))


def _whole_case(text: str, scenario: Scenario) -> str:
    statements = [s for s in ast.parse(text).body if not source.is_docstring(s)]
    chosen = f"case.scenarios[{scenario.name!r}]"
    return _program(statements, text, f"{chosen}.body", f"{chosen}.symptom")


def _program(statements: list[ast.stmt], text: str, body: str, symptom: str) -> str:
    """The statements, with the imports that they and the last line use, and that line."""
    main = _MAIN.format(body=body, symptom=symptom, models=MODELS)
    used = source.names_in([*statements, ast.parse(main)])
    api = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "quantrepro"]
    names = {ast.unparse(a) for s in api for a in s.names if (a.asname or a.name) in used}
    if any(alias.name == "*" for statement in api for alias in statement.names):
        names.update(used.intersection(quantrepro.__all__))
    rest = [s for s in statements if s not in api and getattr(s, "module", "") != "__future__"]
    first = next(n for n, s in enumerate(rest) if not isinstance(s, ast.Import | ast.ImportFrom))
    imports = [_import_of(used, statement) for statement in rest[:first]]
    imports = list(dict.fromkeys(["from pathlib import Path", *imports]))
    imports.append(f"\nfrom quantrepro import {', '.join(sorted({*names, 'run_reproducer'}))}")
    header = "\n".join(["from __future__ import annotations\n", *imports])
    return f"{header}\n\n{source.joined(rest[first:], text)}\n{main}"


def _import_of(used: set[str], statement: ast.stmt) -> str:
    """An import less the names that only the rest of the case needs."""
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    needed = [
        alias for alias in statement.names if (alias.asname or alias.name).split(".")[0] in used
    ]
    statement.names = needed or statement.names
    return ast.unparse(statement)


def _declares(decorator: ast.expr) -> bool:
    return ast.unparse(decorator).startswith("case.")


def _symptom_of(
    scenario: Scenario, module: CaseModule, functions: dict[str, ast.FunctionDef]
) -> ast.expr | None:
    """The expression after `symptom=`, in the scenario's decorator or in that of one it cures."""
    function = functions.get(scenario.name)
    calls = [d for d in function.decorator_list if isinstance(d, ast.Call)] if function else []
    keywords = {keyword.arg: keyword.value for call in calls for keyword in call.keywords}
    if "symptom" in keywords:
        return keywords["symptom"]
    cured = module.case.scenarios.get(scenario.cures or "")
    inherited = cured and cured.symptom is scenario.symptom
    return _symptom_of(cured, module, functions) if cured and inherited else None


def _needs_its_case(statements: Iterable[ast.stmt], declared: list[str]) -> bool:
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.Name(id="case"):
                return True
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in declared:
                if attribute in Scenario._fields:
                    return True
    return False


def _api_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)) if module.split(".")[0] == "quantrepro":
                names = [alias.name for alias in node.names]
                yield from quantrepro.__all__ if names == ["*"] else names
            case ast.Attribute(value=ast.Name(id="quantrepro"), attr=name):
                yield name


def _freed(text: str, *, top: bool) -> str:
    """With imports that work in a plain folder."""
    text = re.sub(r"(?m)^(\s*)from quantrepro(\.[\w.]+)? import", r"\1from support import", text)
    text = re.sub(r"(?m)^(\s*)import quantrepro$", r"\1import support as quantrepro", text)
    if top:
        text = re.sub(r"(?m)^(\s*)from \. import", r"\1import", text)
        text = re.sub(r"(?m)^(\s*)from \.(?=\w)", r"\1from ", text)
    return text


def _docstring(module: CaseModule) -> str:
    paragraphs = [module.title, module.case.url or "", STATUSES]
    wrapped = (fill(p, 96, break_long_words=False, break_on_hyphens=False) for p in paragraphs if p)
    text = plain("\n\n".join(wrapped)).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return f'"""{text}\n"""'
