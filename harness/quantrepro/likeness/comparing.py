"""How like a user's model and recipe each known bug is."""

from collections.abc import Iterator, Sequence

from quantrepro.core.columns import Column
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.symptoms import Raises, Symptom, WrongNumbers
from quantrepro.likeness.demands import Demands, demands_of
from quantrepro.likeness.marks import marks_of
from quantrepro.likeness.rehearsal import Address, Rehearsed, rehearse
from quantrepro.likeness.resemblance import Resemblance, Shown, place
from quantrepro.likeness.usage import Outline, Usage, usage_of
from quantrepro.likeness.weighing import weigh
from quantrepro.reports import releases
from quantrepro.reports.contents import Row, Section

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
        found = [one for each in shown for one in self._compare(*each) if one]
        return min(found, key=place, default=None)

    def _compare(self, section: Section, row: Row, release: Column) -> Iterator[Resemblance | None]:
        rehearsed = self._rehearsed[_address(section, row)]
        if not (rehearsed and section.module and row.scenario) or row.scenario.dependencies:
            return
        sketch, control = rehearsed
        if sketch.traits is None and any(_has_model(self._found(section, r)) for r in section.bugs):
            return  # the case's small models say more
        held = releases.workarounds(section, [row], release)
        cures = [found.scenario for cure in held if (found := self._found(section, cure))]
        if release not in self._usages:
            self._usages[release] = [usage_of(self._model, r, release) for r in self._recipes]
        for symptom in releases.symptoms_on(section, row, release):
            title = " ".join([section.title, symptom.means, str(symptom), *_judged(symptom)])
            story = f"{row.description.partition('The control')[0]} {section.module.cause}"
            marks = marks_of(sketch.traits, control.traits if control else None, title, story)
            demands = demands_of(sketch, control, cures, symptom.given, title, release)
            is_told = marks.told_by_control or demands.told_by_control
            by_values = bool(control and sketch.traits) and not is_told
            for recipe, usage in zip(self._recipes, self._usages[release], strict=True):
                if demands.admit(usage) and _can_show(symptom, demands, usage):
                    yield weigh(recipe.mode, marks, demands, usage, by_values=by_values)

    def _found(self, section: Section, row: Row) -> Rehearsed | None:
        return self._rehearsed.get(_address(section, row))


def _address(section: Section, row: Row) -> Address:
    assert section.module
    return Address(str(section.module.path), row.name)


def _has_model(found: Rehearsed | None) -> bool:
    return bool(found and found.scenario.traits)


def _judged(symptom: Symptom) -> tuple[str, ...]:
    return symptom.judged if isinstance(symptom, WrongNumbers) else ()


def _can_show(symptom: Symptom, demands: Demands, usage: Usage) -> bool:
    """Of the quantizer's bugs, a model that came quantized is left with those that stop it."""
    stops = isinstance(symptom, Raises) and not set(symptom.types).isdisjoint(_FROM_A_SESSION)
    return stops or not (usage.is_done and demands.modes)
