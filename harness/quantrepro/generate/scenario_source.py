"""An export's Python files: a scenario's own code, freed from its case and from quantrepro."""

import ast
import re
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from itertools import filterfalse

import quantrepro
from quantrepro.cases.code import closure, siblings
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.generate import source
from quantrepro.generate.support import LIBRARY, SUPPORT, support_module
from quantrepro.guest.case import Scenario
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.standalone import FAILS_OTHERWISE, run_standalone

SCRIPT, MODELS = "repro.py", "model"
_CASE_API = [name for name in quantrepro.__all__ if name in vars(quantrepro)]
"""The names that the package has without importing the host's side."""
STATUSES_IN_WORDS = (
    "It exits with 1 if the bug shows and 0 if not; 2 if something else fails, and 77 if the"
    " release lacks what it needs."
)
_SCRIPT = """{docstring}

from __future__ import annotations

import sys

# A failure to start, such as a missing package, is not the bug.
sys.excepthook = lambda *error: sys.__excepthook__(*error) or sys.exit({fails_otherwise})

from pathlib import Path
from {runner} import run_standalone
{code}

if __name__ == "__main__":
    run_standalone({arguments}, Path(__file__).resolve().parent / "{model}")
"""


def script_files(module: CaseModule, scenario: Scenario) -> dict[str, str]:
    """Return the text of `repro.py`, of `support.py` and of the case's neighbours that they use."""
    text = decode_source(module.source)
    chosen = f"case.scenarios[{scenario.name!r}]"
    code = _scenario_alone(text, module, scenario)
    code = code or _script(module, text, f"{chosen}.body, {chosen}.symptom", whole=True)
    files = {SCRIPT: code}
    for path in siblings([parse(code)], module.path.parent):
        name = path.relative_to(module.path.parent).as_posix()
        if name in (SCRIPT, SUPPORT) or name.startswith(f"{LIBRARY}/quantrepro/"):
            raise BadInput(f"An export has a {name} of its own. Rename {path}.")
        files[name] = decode_source(path.read_bytes())
    names = {name for text in files.values() for name in _api_names(parse(text))}
    freed = {name: _freed(text, top="/" not in name) for name, text in files.items()}
    freed[SCRIPT] = source.tidied(freed[SCRIPT], prune_imports=False)
    return {**freed, SUPPORT: support_module(names)}


def _scenario_alone(text: str, module: CaseModule, scenario: Scenario) -> str | None:
    """Return the scenario as a plain function, unless its declaration needs its case."""
    functions = {s.name: s for s in parse(text).body if isinstance(s, ast.FunctionDef)}
    symptom = _symptom_of(scenario, module, functions)
    if symptom is None or scenario.name not in functions:
        return None
    decorators = (decorator for f in functions.values() for decorator in f.decorator_list)
    declarations = [d for d in decorators if ast.unparse(d).startswith("case.")]
    declared = [*module.case.scenarios, *module.case.models]
    any_declared = rf"\b({'|'.join(map(re.escape, declared))})"
    text = re.sub(rf"{any_declared}\.(body|build)\b", r"\1", source.without(text, declarations))
    reached = closure(parse(text), [scenario.name, *source.names_in([symptom])])
    if _needs_its_case(reached, declared):
        return None
    return _script(module, text, f"{scenario.name}, {ast.unparse(symptom)}", whole=False)


def _script(module: CaseModule, text: str, arguments: str, *, whole: bool) -> str:
    """Return a script of the `whole` text, or of what `arguments` reach."""
    tree, roots = parse(text), source.names_in([parse(arguments)])
    reached = [*filterfalse(source.is_preamble, tree.body if whole else closure(tree, roots))]
    api = [s for s in reached if isinstance(s, ast.ImportFrom) and s.module == "quantrepro"]
    kept, used = [s for s in reached if s not in api], roots | source.names_in(reached)
    names = {ast.unparse(a) for s in api for a in s.names if (a.asname or a.name) in used}
    if any(alias.name == "*" for statement in api for alias in statement.names):
        names.update(used.intersection(_CASE_API))
    imports = "".join(f"from quantrepro import {name}\n" for name in sorted(names))
    code = source.without(text, (s for s in tree.body if s not in kept), kept)
    paragraphs = filter(None, [module.title, module.case.url, STATUSES_IN_WORDS])
    return _SCRIPT.format(
        docstring=source.docstring(paragraphs),
        fails_otherwise=FAILS_OTHERWISE,
        runner=run_standalone.__module__,
        code=imports + code,
        arguments=arguments,
        model=f"{MODELS}/{MODEL_FILE}",
    )


def _symptom_of(
    scenario: Scenario, module: CaseModule, functions: dict[str, ast.FunctionDef]
) -> ast.expr | None:
    """Return what follows `symptom=`, in the scenario's decorator or that of one it cures."""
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


def _api_names(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield each name that it takes from quantrepro, after the module that has it."""
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)) if module.split(".")[0] == "quantrepro":
                names = [alias.name for alias in node.names]
                yield from ((module, n) for n in (_CASE_API if names == ["*"] else names))
            case ast.Attribute(value=ast.Name(id="quantrepro"), attr=name):
                yield "quantrepro", name


def _freed(text: str, *, top: bool) -> str:
    """Return it with imports that work in a plain folder."""
    text = re.sub(r"(?m)^(\s*)from quantrepro(\.[\w.]+)? import", r"\1from support import", text)
    text = re.sub(r"(?m)^(\s*)import quantrepro$", r"\1import support as quantrepro", text)
    if top:
        text = re.sub(r"(?m)^(\s*)from \. import", r"\1import", text)
        text = re.sub(r"(?m)^(\s*)from \.(?=\w)", r"\1from ", text)
    return text
