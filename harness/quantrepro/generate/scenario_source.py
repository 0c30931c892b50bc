"""An export's Python files: a scenario's own code, freed from its case and from quantrepro."""

import ast
import re
from collections.abc import Iterable, Iterator
from importlib.util import decode_source

import quantrepro
from quantrepro.cases.code import closure, siblings
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import BadInput
from quantrepro.generate import statements as source
from quantrepro.generate.standalone_script import StandaloneScript, support_file
from quantrepro.guest.case import Scenario
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.standalone import Statuses

SCRIPT, SUPPORT, MODELS = "repro.py", "support.py", "model"
_STATUSES = Statuses(shows=1, warns=1, fails_otherwise=2, unsupported=77)
STATUSES_IN_WORDS = (
    "It exits with 1 if the bug shows and 0 if not; 2 if something else fails, and 77 if the"
    " release lacks what it needs."
)


def script_files(module: CaseModule, scenario: Scenario) -> dict[str, str]:
    """Return the text of `repro.py`, of `support.py` and of the case's neighbours that they use."""
    text = decode_source(module.source)
    code = _scenario_alone(text, module, scenario) or _whole_case(text, module, scenario)
    files = {SCRIPT: code}
    for path in siblings([ast.parse(code)], module.path.parent):
        name = path.relative_to(module.path.parent).as_posix()
        if name in (SCRIPT, SUPPORT):
            raise BadInput(f"An export has a {name} of its own. Rename {path}.")
        files[name] = decode_source(path.read_bytes())
    names = {name for text in files.values() for name in _api_names(ast.parse(text))}
    freed = {name: _freed(text, top="/" not in name) for name, text in files.items()}
    return {**freed, SUPPORT: support_file(names, files.values())}


def _scenario_alone(text: str, module: CaseModule, scenario: Scenario) -> str | None:
    """Return the scenario as a plain function, unless its declaration needs its case."""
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
    return _program(module, kept, text, scenario.name, ast.unparse(symptom))


def _whole_case(text: str, module: CaseModule, scenario: Scenario) -> str:
    statements = [s for s in ast.parse(text).body if not source.is_docstring(s)]
    chosen = f"case.scenarios[{scenario.name!r}]"
    return _program(module, statements, text, f"{chosen}.body", f"{chosen}.symptom")


def _program(
    module: CaseModule, statements: list[ast.stmt], text: str, body: str, symptom: str
) -> str:
    """Return a script of the statements, with only the imports that it uses."""
    used = source.names_in([*statements, ast.parse(body), ast.parse(symptom)])
    api = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "quantrepro"]
    names = {ast.unparse(a) for s in api for a in s.names if (a.asname or a.name) in used}
    if any(alias.name == "*" for statement in api for alias in statement.names):
        names.update(used.intersection(quantrepro.__all__))
    rest = [s for s in statements if s not in api and getattr(s, "module", "") != "__future__"]
    first = next(n for n, s in enumerate(rest) if not isinstance(s, ast.Import | ast.ImportFrom))
    imports = [_import_of(used, statement) for statement in rest[:first]]
    imports = list(dict.fromkeys(["from pathlib import Path", *imports]))
    imports.append(
        f"\nfrom quantrepro import {', '.join(sorted({*names, 'Statuses', 'run_standalone'}))}"
    )
    return StandaloneScript(
        list(filter(None, [module.title, module.case.url, STATUSES_IN_WORDS])),
        "\n".join([*imports, "", source.joined(rest[first:], text)]),
        scenario=body,
        symptom=symptom,
        model=f'FOLDER / "{MODELS}/{MODEL_FILE}"',
        beside=f'(FOLDER / "{MODELS}").iterdir()',
        statuses=_STATUSES,
    ).importing_helpers()


def _import_of(used: set[str], statement: ast.stmt) -> str:
    """Return an import less the names that only the rest of the case needs."""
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


def _api_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)) if module.split(".")[0] == "quantrepro":
                names = [alias.name for alias in node.names]
                yield from quantrepro.__all__ if names == ["*"] else names
            case ast.Attribute(value=ast.Name(id="quantrepro"), attr=name):
                yield name


def _freed(text: str, *, top: bool) -> str:
    """Return it with imports that work in a plain folder."""
    text = re.sub(r"(?m)^(\s*)from quantrepro(\.[\w.]+)? import", r"\1from support import", text)
    text = re.sub(r"(?m)^(\s*)import quantrepro$", r"\1import support as quantrepro", text)
    if top:
        text = re.sub(r"(?m)^(\s*)from \. import", r"\1import", text)
        text = re.sub(r"(?m)^(\s*)from \.(?=\w)", r"\1from ", text)
    return text
