"""Finding cases, and choosing scenarios among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from quantrepro.cases.module import SHIPPED, CaseModule, load_case
from quantrepro.core.errors import BadInput, unknown
from quantrepro.core.syntax import parse
from quantrepro.guest.case import Scenario
from quantrepro.judge.symptoms import Symptom

_DECLARES_A_CASE = re.compile(rb"(?m)^(\xef\xbb\xbf|\xff\xfe)?case\b.*=.*\bCase\b")
OPERATORS = SHIPPED / "surveys/operators.py"
"""The survey of which quantized operators work where. It is run only when it is named."""


def looks_like_a_case(path: Path) -> bool:
    """Told from the text, so that a case that does not import is still found."""
    return (
        path.suffix.lower() == ".py"
        and not path.name.startswith(("_", ".", "test_"))
        and (path.with_suffix(".history.toml").exists() or _declares_a_case(path.read_bytes()))
    )


def _declares_a_case(source: bytes) -> bool:
    source = re.sub(rb"\r\n?", b"\n", source.replace(b"\0", b""))  # loading it says if it is UTF-16
    if not (found := list(_DECLARES_A_CASE.finditer(source))):
        return False
    try:
        statements = {statement.lineno for statement in parse(source).body}
    except (SyntaxError, ValueError):
        return True
    # Such a line may also lie inside a string, in a test's helper.
    return any(source.count(b"\n", 0, match.start()) + 1 in statements for match in found)


def case_files(folder: Path) -> list[Path]:
    """Return the cases in a folder and in the packages directly under it, by name."""
    return sorted(filter(looks_like_a_case, _modules(folder, "*")), key=lambda path: path.name)


def case_named(name: str, folder: Path) -> Path | None:
    return max(_modules(folder, name), default=None) if name.isidentifier() else None


def _modules(folder: Path, stem: str) -> Iterator[Path]:
    for place in [folder, *(marker.parent for marker in folder.glob("*/__init__.py"))]:
        yield from place.glob(f"{stem}.[pP][yY]")


@dataclass
class Selection:
    scenarios: dict[CaseModule, list[Scenario]] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)
    """What is wrong with each case that could not be loaded."""

    @property
    def cases(self) -> list[CaseModule]:
        return list(self.scenarios)

    @property
    def remarks(self) -> list[str]:
        return [remark for module in self.scenarios for remark in module.remarks]


def select(
    targets: Sequence[str] = (),
    folder: Path | None = None,
    *,
    quick: bool = False,
    opt_in: bool = False,
    trusted: bool = False,
) -> Selection:
    """Each target is `CASE[::SCENARIO]`, where `CASE` is a name, a module's path or a folder.

    Names are looked up in `folder`, by default the shipped cases. No target means all of those.
    """
    wanted: dict[Path, set[str]] = {}
    for target in targets or [""]:
        case, _, scenario = target.partition("::")
        for path in _paths(case, folder.expanduser() if folder else SHIPPED):
            wanted.setdefault(path if trusted else path.resolve(), set()).add(scenario)
    selection, named_so = Selection(), dict[str, Path]()
    for path, names in wanted.items():
        if (twin := named_so.setdefault(path.stem, path)) != path:
            raise BadInput(f"Two cases are named {path.stem}: {twin} and {path}. Rename one.")
        try:
            module = load_case(path, trusted=trusted)
        except BadInput as error:
            selection.broken.append(str(error))
            continue
        named = [module.scenario(name) for name in names if name]
        selection.scenarios[module] = [
            scenario
            for scenario in module.case.scenarios.values()
            if (scenario in named or ("" in names and (opt_in or not scenario.opt_in)))
            and (scenario.quick or not quick)
        ]
    return selection


def for_symptoms(folder: Path | None) -> Selection:
    """Return a folder's cases. A shipped one's history is read only if it is asked for."""
    return select([], folder, trusted=folder in (None, SHIPPED))


def known_symptoms(module: CaseModule) -> Iterator[tuple[str, Symptom]]:
    """Yield what a case names, and then the specific symptoms of its neighbours and of ours."""
    yield from module.symptoms.items()
    for folder in _folders_around(module):
        for other in _cases_in(folder).cases:
            if other.case.can_show_on(module.runtime):
                yield from (pair for pair in other.symptoms.items() if pair[1].specific)


def broken_neighbours(module: CaseModule) -> list[str]:
    """Return what is wrong with the cases whose symptoms `known_symptoms` had to leave out."""
    return [problem for f in _folders_around(module) for problem in _cases_in(f).broken]


def _folders_around(module: CaseModule) -> list[Path]:
    return [SHIPPED] if module.shipped else [module.path.parent, SHIPPED]


@cache
def _cases_in(folder: Path) -> Selection:
    return for_symptoms(folder) if case_files(folder) else Selection()


def _paths(case: str, folder: Path) -> Iterable[Path]:
    if named := case_named(case, folder):
        return [named]
    if case == OPERATORS.stem:
        return [OPERATORS]
    path = Path(case).expanduser() if case else folder
    if path.is_file():
        return [path]
    if path.is_dir():
        if not (files := case_files(path)):
            raise BadInput(f"No module in {path} has a line `case = Case(...)`.")
        return files
    if not case or path.suffix.lower() == ".py" or len(path.parts) > 1:
        raise BadInput(f"There is no case module or folder at {path}.")
    raise unknown("case", case, (file.stem for file in case_files(folder)))
