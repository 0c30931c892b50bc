"""Cases, and the models and scenarios that they declare."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple, Sequence

from quantrepro.judge.symptoms import Symptom

if TYPE_CHECKING:
    from quantrepro.guest.trial import Trial

    Body = Callable[[Trial], None]

LITTLE_MEMORY_GIB = 2.0
"""What a trial or a build may use without declaring more."""
LIMITS = ("design", "hardware")


class Claim(NamedTuple):
    """Something said in the thread, in our own words, beside what was measured."""

    said: str
    measured: str


class Model(NamedTuple):
    name: str
    build: Callable[[Path], None]
    stack: str | None
    memory_gib: float
    seconds: float
    downloads: bool


class Scenario(NamedTuple):
    """`docs/writing-a-case.md` explains the fields."""

    name: str
    body: Body
    model: Model
    symptom: Symptom
    control: Model | Body | None = None
    stacks: Sequence[str] = ()
    dependencies: Mapping[str, str | None] = {}
    documents: Mapping[str, str] = {}
    cpu: Mapping[str, bool] = {}
    memory_gib: float = LITTLE_MEMORY_GIB
    seconds: float = 120
    fresh: bool = False
    opt_in: bool = False
    cures: str | None = None
    code: Callable[..., Any] | None = None
    disk_gib: float = 0
    needs_on: Mapping[str, tuple[float, float]] = {}
    same_as: str | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.model, self.control) if isinstance(self.control, Model) else (self.model,)

    @property
    def most_memory_gib(self) -> float:
        """What it, or the build of one of its models, may use."""
        return max(self.memory_gib, *(model.memory_gib for model in self.models))

    @property
    def needs_other_stacks(self) -> bool:
        return bool(self.stacks or self.dependencies or any(m.stack for m in self.models))

    @property
    def quick(self) -> bool:
        """Whether it needs no stack besides ORT's, and little memory."""
        return self.most_memory_gib <= LITTLE_MEMORY_GIB and not self.needs_other_stacks


class Case:
    """One report. The module's docstring gives its title and then its cause."""

    def __init__(
        self,
        *,
        url: str | None,
        reported_on: str | None,
        claims: Sequence[Claim] = (),
        bug: bool = True,
        limit: str | None = None,
        may_refuse: bool = False,
        runtime: str | Sequence[str] = "cpu",
        survey: bool = False,
    ) -> None:
        for name, value in (("url", url), ("reported_on", reported_on)):
            if not (value is None or isinstance(value, str)):
                raise TypeError(f"`{name}` takes a string or None, not {value!r}")
        self.url, self.reported_on, self.claims = url, reported_on, tuple(claims)
        if limit not in (None, *LIMITS):
            raise ValueError(f"`limit` takes {' or '.join(LIMITS)}, not {limit!r}")
        self.bug = bug
        """`False` for a misuse, a documented limit or an intended change."""
        self.limit = limit
        """One of `LIMITS`, for real harm that no correction of ORT's code would end."""
        self.may_refuse = may_refuse
        """Whether a clear refusal by the quantizer would count as the fix."""
        self.runtimes = (runtime,) if isinstance(runtime, str) else tuple(runtime)
        """Those that have the bug. `reported_on` and `documents` are releases of the first."""
        self.survey = survey
        """Whether it is no report but a table of what works, whose history keeps each error."""
        self.models: dict[str, Model] = {}
        self.scenarios: dict[str, Scenario] = {}

    def can_show_on(self, runtime: str) -> bool:
        """A bug of the quantizer or of ORT's core may show on any. Variants count as one."""
        families = {name.partition(":")[0] for name in self.runtimes}
        return "cpu" in families or runtime.partition(":")[0] in families

    def model(
        self,
        *,
        stack: str | None = None,
        memory_gib: float = LITTLE_MEMORY_GIB,
        seconds: float = 900,
        downloads: bool = False,
    ) -> Callable[[Callable[[Path], None]], Model]:
        """Declare a function that writes a model to the path that it is given."""

        def declare(build: Callable[[Path], None]) -> Model:
            model = Model(build.__name__, build, stack, memory_gib, seconds, downloads)
            _add(self.models, model)
            return model

        return declare

    def scenario(
        self, model: Model, *, symptom: Symptom, **options: Any
    ) -> Callable[[Body], Scenario]:
        """Declare a scenario. The first is the case's own: it must reproduce on `reported_on`."""
        if not isinstance(model, Model):
            raise TypeError(f"{model!r} is not a model: decorate it with @case.model()")
        if not isinstance(symptom, Symptom):
            raise TypeError(f"{symptom!r} is not one of Raises, Warns, Crashes and WrongNumbers")
        _check_options(options)

        def declare(body: Body) -> Scenario:
            scenario = Scenario(body.__name__, body, model, symptom, **options)
            if scenario.name.startswith("workaround_") and not scenario.cures:
                scenario = scenario._replace(cures=self._showing(symptom, model))
            if not self.scenarios and self.reported_on:
                documents = {self.reported_on: "reproduced", **scenario.documents}
                scenario = scenario._replace(documents=documents)
            _add(self.scenarios, scenario)
            return scenario

        return declare

    def workaround(self, cures: Scenario, **options: Any) -> Callable[[Body], Scenario]:
        """Declare a scenario that avoids another's symptom, and otherwise is set up like it."""
        inherited = cures._replace(
            control=None, documents={}, cures=cures.name, code=None
        )._asdict()
        del inherited["name"], inherited["body"]

        def declare(body: Body) -> Scenario:
            if not body.__name__.startswith("workaround_"):
                raise ValueError(f"{body.__name__}: a workaround's name starts with workaround_")
            return self.scenario(**{**inherited, **options})(body)

        return declare

    def _showing(self, symptom: Symptom, model: Model) -> str:
        same = [s for s in self.scenarios.values() if s.symptom is symptom and not s.cures]
        if not same:
            raise ValueError("a workaround comes after a scenario with the same symptom")
        return min(same, key=lambda scenario: scenario.model is not model).name


def _check_options(options: Mapping[str, Any]) -> None:
    if unknown := sorted(set(options) - set(Scenario._field_defaults)):
        raise TypeError(f"a scenario has no option {unknown[0]!r}")
    control = options.get("control")
    if isinstance(control, Scenario):
        raise TypeError(f"a control is not a scenario: use its function, {control.name}.body")
    if not (control is None or isinstance(control, Model) or callable(control)):
        raise TypeError(f"a control is a model or a function, not {control!r}")
    if not (options.get("code") is None or inspect.isfunction(options["code"])):
        raise TypeError(f"`code` takes a function of the case's module, not {options['code']!r}")
    if isinstance(options.get("stacks"), str):
        raise TypeError("`stacks` takes a list of names, not one name")


def _add(declared: dict[str, Any], item: Model | Scenario) -> None:
    if item.name in declared:
        raise ValueError(f"{item.name} is declared twice")
    declared[item.name] = item
