"""The order of harm among cases, and how many distinct bugs they stand for."""

from collections.abc import Iterable
from typing import Literal

from quantrepro.cases.real_models import meetings_of, real_models
from quantrepro.core.columns import Column
from quantrepro.core.text import listed
from quantrepro.reports import releases
from quantrepro.reports.contents import Section
from quantrepro.reports.releases import Gravity

Group = Literal["met by default", "met with options", "silent", "loud", "limit", "no bug"]
_BY_GRAVITY: tuple[Group, ...] = ("silent", "loud", "limit", "no bug")


def group_of(section: Section, release: Column) -> Group:
    """Return where a case belongs among those that show on a release."""
    gravity = releases.gravity(section, section.bugs, release)
    if gravity < Gravity.LIMIT and (meetings := meetings_of(section.module)):
        return "met by default" if any(m.by_default for m in meetings) else "met with options"
    return _BY_GRAVITY[gravity]


def by_reach(section: Section) -> tuple[int, int]:
    """A key that puts first the bugs that most real models meet by default, and then at all."""
    meetings = meetings_of(section.module) if section.lead.is_bug and not section.limit else []
    by_default = {model for each in meetings if each.by_default for model in each.models}
    return -len(by_default), -len({model for each in meetings for model in each.models})


def reach_in_words(section: Section) -> str:
    """Return a sentence on the real models that meet a case, if any does."""
    meetings, tried = meetings_of(section.module), real_models()
    by_default = [each for each in meetings if each.by_default]
    if not (told := by_default or meetings):
        return ""
    models = list(dict.fromkeys(model for each in told for model in each.models))
    recipes = "; ".join(dict.fromkeys(each.recipe for each in told))
    how = "ORT's defaults" if by_default else "common options"
    return (
        f"On {tried.release}, {len(models)} of {len(tried.models)} real models meet it with {how} "
        f"({recipes}): {listed(models, most=len(models))}."
    )


def causes_elsewhere(section: Section, release: Column) -> list[str]:
    """Return the other cases whose bugs this one shows on a release."""
    scenarios = filter(None, (row.scenario for row in releases.showing(section, release)))
    return list(dict.fromkeys(each.same_as for each in scenarios if each.same_as))


def root_causes(sections: Iterable[Section], release: Column) -> dict[str, Gravity]:
    """Return what shows on a release, with each root cause once, under its own case's name."""
    found: dict[str, Gravity] = {}
    for section in sections:
        for row in releases.showing(section, release):
            name = (row.scenario and row.scenario.same_as) or section.name
            gravity = releases.gravity(section, [row], release)
            found[name] = min(gravity, found.get(name, gravity))
    return found
