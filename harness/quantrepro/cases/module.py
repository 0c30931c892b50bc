"""One case module, imported on the host."""

import inspect
import os
import traceback
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet

import quantrepro_cases
from quantrepro.cases.history import History, read_histories
from quantrepro.core.cpu import FEATURES
from quantrepro.core.errors import BadInput, unknown
from quantrepro.guest.case import Case, Scenario
from quantrepro.guest.loading import load_module
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.symptoms import Symptom
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.runtimes import parse_runtime, releases_of, stored_name

SHIPPED = Path(quantrepro_cases.__file__).resolve().parent


@dataclass(eq=False)
class CaseModule:
    path: Path
    case: Case
    title: str
    cause: str
    symptoms: dict[str, Symptom]
    """Each single symptom that the module names, as `case.CONSTANT`."""
    runtime: str = CPU.name
    """The one whose history it has. As it is loaded, that is its case's own."""
    _views: dict[str, "CaseModule"] = field(default_factory=dict, repr=False)
    _histories: dict[str, History] = field(default_factory=dict, repr=False)

    def on(self, runtime: str) -> "CaseModule":
        """Return the same case with its history on another runtime, always as the same object."""
        self._views.setdefault(self.runtime, self)
        name = stored_name(runtime)
        return self._views.get(name) or self._views.setdefault(name, replace(self, runtime=name))

    @cached_property
    def history(self) -> History:
        return self.histories.get(self.runtime) or History(facts=self.histories[CPU.name].facts)

    @property
    def histories(self) -> dict[str, History]:
        if not self._histories:
            self._histories.update(read_histories(history_path(self.path)))
        return self._histories

    @property
    def is_on_its_own_runtime(self) -> bool:
        return self.runtime == stored_name(self.case.runtimes[0])

    def on_the_cpu(self, command: str) -> "CaseModule":
        """Raises `BadInput` for another runtime's case, for a command that has no `--on`."""
        if not self.case.can_show_on(CPU.name):
            raise BadInput(
                f"{self.name} is a bug of {self.runtime}, and `{command}` works on the CPU alone. "
                f"`quantrepro run {self.target} --on {self.runtime}` shows it."
            )
        return self.on(CPU.name)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def shipped(self) -> bool:
        return self.path.is_relative_to(SHIPPED)

    @property
    def target(self) -> str:
        """What selects it on the command line."""
        return self.name if self.shipped else str(self.path)

    @property
    def remarks(self) -> list[str]:
        """What its history holds that nothing shows: the entries of scenarios that have gone."""
        return [
            f"{history_path(self.path)} has verdicts for {name!r}, which is no scenario of the "
            "case. They are kept, but not shown. Rename or remove them."
            for name in self.history.scenarios
            if name not in self.case.scenarios
        ]

    @cached_property
    def source(self) -> bytes:
        return self.path.read_bytes()

    def scenario(self, name: str) -> Scenario:
        if name not in self.case.scenarios:
            raise unknown(f"scenario of {self.name}:", name, self.case.scenarios)
        return self.case.scenarios[name]

    def symptoms_of(self, scenario: Scenario) -> list[tuple[str, Symptom]]:
        names = {symptom: name for name, symptom in self.symptoms.items()}
        return [(names[part], part) for part in scenario.symptom.parts()]


def history_path(module: Path) -> Path:
    return module.with_suffix(".history.toml")


def load_case(path: Path, *, trusted: bool = False) -> CaseModule:
    """Raises `BadInput`, naming the case, if the module or its history is broken.

    A `trusted` case loads sooner: from bytecode, and without a look at its history.
    """
    path = path if trusted else path.resolve()
    try:
        module = load_module(path, bytecode=trusted)
        case = getattr(module, "case", None)
        if not (isinstance(case, Case) and case.scenarios):
            raise ValueError("it needs `case = Case(...)` and at least one scenario")
        _validate(case)
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else path
        wide = path.is_file() and os.access(path, os.R_OK) and b"\0" in path.read_bytes()
        why = "it is not UTF-8. Save it so." if wide else f"{type(error).__name__}: {error}"
        raise BadInput(f"The case {path.stem} does not import ({where}): {why}") from error
    title, _, cause = inspect.cleandoc(module.__doc__ or path.stem).partition("\n\n")
    named = {name: value for name, value in vars(module).items() if isinstance(value, Symptom)}
    named |= {s.name: s.symptom for s in case.scenarios.values()}
    symptoms = _single_symptoms(path.stem, named)
    runtime = stored_name(parse_runtime(case.runtimes[0]))
    loaded = CaseModule(path, case, " ".join(title.split()), cause, symptoms, runtime)
    if not trusted:
        _check_names(loaded)
    return loaded


def _check_names(module: CaseModule) -> None:
    path, case, history = module.path, module.case, module.history
    unrecorded = [name for name in case.scenarios if name not in history.scenarios]
    for name in (name for name in history.scenarios if name not in case.scenarios):
        for meant in get_close_matches(name, unrecorded, n=1, cutoff=0.8):
            raise BadInput(
                f"The history {history_path(path)} has verdicts for {name!r}, which is no scenario "
                f"of the case, and none for {meant!r}. Correct the name there, or remove them."
            )


def _single_symptoms(case: str, named: dict[str, Symptom]) -> dict[str, Symptom]:
    """A part with no name of its own is numbered under the first name that includes it."""
    names: dict[Symptom, str] = {}
    for name, symptom in named.items():
        for number, part in enumerate(symptom.parts(), 1):
            names.setdefault(part, name if part is symptom else f"{name}.{number}")
    return {f"{case}.{name}": symptom for symptom, name in names.items()}


def _validate(case: Case) -> None:
    runtime, *_ = [parse_runtime(name) for name in case.runtimes]
    for model in case.models.values():
        if model.stack:
            stack_named(model.stack)
    for scenario in case.scenarios.values():
        own = [stack_named(name) for name in scenario.stacks]
        for name, verdict in scenario.documents.items():
            Verdict(verdict)
            stack = stack_named(name)
            if not (stack in own if own else stack.release in releases_of(runtime)):
                raise ValueError(f"{scenario.name} does not run on {name}, so cannot document it")
        for span, needs in scenario.needs_on.items():
            SpecifierSet(span)
            if len(needs) != 2:
                raise ValueError(f"`needs_on` takes (memory_gib, disk_gib) for {span!r}")
        for feature in set(scenario.cpu) - set(FEATURES):
            raise unknown("CPU feature", feature, FEATURES)
