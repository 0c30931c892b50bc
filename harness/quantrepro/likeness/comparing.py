"""How like a user's model and recipe each known bug is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from quantrepro.core.columns import Column
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.symptoms import Raises, Symptom
from quantrepro.likeness.demands import CHOSEN_OPERATORS, Demands, demands_of, is_met, is_usual
from quantrepro.likeness.marks import CARRIERS, FILLERS, Marks, marks_of
from quantrepro.likeness.rehearsal import Address, Rehearsed, rehearse
from quantrepro.likeness.resemblance import Degree, Resemblance, Shown, place
from quantrepro.likeness.traits import OVER_2_GB, ROUNDING, Scope, Trait
from quantrepro.likeness.usage import Outline, Usage, usage_of
from quantrepro.reports import releases
from quantrepro.reports.contents import Row, Section

_NEWS = 1.0
"""The points below which a bug is as like one model as any other."""
_CLOSE = 1.5
_POINTS = {
    **dict.fromkeys(("its bias input", "a dynamic axis", "an opset below 13"), 0.5),
    "external data": 1,
    OVER_2_GB.text: 3,
}
"""For details that are much commoner than most, or rarer, by the end of their text."""
_FROM_A_SESSION = ("Fail", "InvalidArgument", "InvalidGraph", "NotImplemented", "RuntimeException")


class Comparer:
    """Compares one model, under any of some recipes, with the scenarios that it is made for."""

    def __init__(self, model: Outline, recipes: Sequence[Recipe], shown: Sequence[Shown]) -> None:
        self._model, self._recipes = model, recipes
        self._usages: dict[Column, list[Usage]] = {}
        rows = [
            (section, each)
            for section, row, release in shown
            for each in (row, *releases.workarounds(section, [row], release))
        ]
        self._rehearsed = rehearse([*dict.fromkeys(_address(*each) for each in rows)])

    @property
    def unread(self) -> list[Address]:
        return [asked for asked, found in self._rehearsed.items() if found is None]

    def best(self, shown: Sequence[Shown]) -> Resemblance | None:
        """Return the closest likeness of any of these, or `None` if the model rules them out."""
        found = [likeness for each in shown for likeness in self._likenesses(*each)]
        return min(found, key=place, default=None)

    def _likenesses(self, section: Section, row: Row, release: Column) -> Iterator[Resemblance]:
        rehearsed = self._rehearsed[_address(section, row)]
        if not (rehearsed and section.module and row.scenario) or row.scenario.dependencies:
            return
        sketch, control = rehearsed
        if sketch.traits is None and any(_has_model(self._found(section, r)) for r in section.bugs):
            return  # the case's small models say more
        held = (
            self._found(section, cure) for cure in releases.workarounds(section, [row], release)
        )
        cures = [found.scenario for found in held if found]
        if release not in self._usages:
            self._usages[release] = [usage_of(self._model, r, release) for r in self._recipes]
        for symptom in releases.symptoms_on(section, row, release):
            title = f"{section.title} {symptom.means} {symptom}"
            story = f"{row.description.partition('The control')[0]} {section.module.cause}"
            marks = marks_of(sketch.traits, control.traits if control else None, title, story)
            demands = demands_of(sketch, control, cures, symptom.given, title, release)
            by_values = bool(control) and not (marks.told_by_control or demands.told_by_control)
            for recipe, usage in zip(self._recipes, self._usages[release], strict=True):
                if demands.admit(usage) and _can_show(symptom, demands, usage):
                    yield from _weighed(recipe.mode, marks, demands, usage, by_values)

    def _found(self, section: Section, row: Row) -> Rehearsed | None:
        return self._rehearsed.get(_address(section, row))


def _address(section: Section, row: Row) -> Address:
    assert section.module
    return Address(str(section.module.path), row.name)


def _has_model(found: Rehearsed | None) -> bool:
    return bool(found and found.scenario.traits)


def _can_show(symptom: Symptom, demands: Demands, usage: Usage) -> bool:
    """Of the quantizer's bugs, a model that came quantized is left with those that stop it."""
    stops = isinstance(symptom, Raises) and not set(symptom.types).isdisjoint(_FROM_A_SESSION)
    return stops or not (usage.is_done and demands.modes)


def _weighed(
    mode: str, marks: Marks, demands: Demands, usage: Usage, by_values: bool
) -> Iterator[Resemblance]:
    has = usage.before if demands.modes else usage.after
    shared = [found[0] for group in marks.needed if (found := [t for t in group if t in has])]
    missing = [group[0] for group in marks.needed if has.isdisjoint(group)]
    if any(t.scope in (Scope.OPERATOR, Scope.WHOLE) for t in missing):
        return
    if _leaves_alone(usage, demands, shared):
        return
    also = [trait for trait in marks.others if trait in has and _points(trait)]
    absent = [trait for trait in marks.others if trait not in has and _points(trait)]
    met = {key: v for key, v in demands.others.items() if is_met(key, v, usage.options)}
    unmet = {key: value for key, value in demands.others.items() if key not in met}
    options = {key: value for key, value in (demands.needed | met).items() if value}
    options = {k: v for k, v in options.items() if k in demands.needed or not is_usual(k, v)}
    points = sum(map(_points, shared)) + sum(map(_points, also)) / 2 + demands.pre_processes / 2
    points += sum(_option_points(key, value, usage.options) for key, value in options.items())
    is_news = points >= _NEWS
    points -= len(missing) + len(unmet) + len(absent) / 8 + by_values
    is_close = points >= _CLOSE and not missing and CHOSEN_OPERATORS not in unmet
    degree = Degree.CLOSE if is_close else Degree.PARTLY if is_news else Degree.COMMON
    words = [*_without_repeats([*shared, *also]), *(_spelt(k, usage.options[k]) for k in options)]
    words += ["pre-processing"] * demands.pre_processes
    lacks = [*(trait.text for trait in missing), *(_spelt(*each) for each in unmet.items())]
    yield Resemblance(degree, points, mode, words, lacks, by_values)


def _leaves_alone(usage: Usage, demands: Demands, shared: list[Trait]) -> bool:
    """Whether the user quantizes only other operators than those that mark the bug."""
    chosen = usage.options.get(CHOSEN_OPERATORS)
    marked = {name for trait in shared for name in trait.operators} - FILLERS
    applies = not demands.pre_processes and CHOSEN_OPERATORS not in demands.needed | demands.others
    return bool(applies and chosen and marked and marked.isdisjoint(chosen))


def _points(trait: Trait) -> float:
    telling = sum(0.5 if name in CARRIERS else 1 for name in trait.operators if name not in FILLERS)
    if trait.scope == Scope.OPERATOR:
        return 1 if telling else 0
    if trait.scope == Scope.NEIGHBOURS:
        return 1.5 * telling if set(ROUNDING).isdisjoint(trait.operators) else 0
    return next((points for end, points in _POINTS.items() if trait.text.endswith(end)), 2)


def _option_points(key: str, value: Any, options: Mapping[str, Any]) -> float:
    return 0.5 if is_usual(key, value) else 2 if options.get(key) == value else 1.5


def _without_repeats(traits: list[Trait]) -> list[str]:
    """`Relu after Concat` says that there is a Relu."""
    within = {name for trait in traits if trait.scope != Scope.OPERATOR for name in trait.operators}
    return [trait.text for trait in traits if trait.text not in within]


def _spelt(key: str, value: Any) -> str:
    return f"{key}={value}" if isinstance(value, str | int | float) and value != "…" else key
