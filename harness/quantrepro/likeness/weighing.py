"""How much it says that a model and its recipe have some of a bug's marks and options."""

from collections.abc import Mapping
from typing import Any

from quantrepro.likeness.demands import CHOSEN_OPERATORS, Demands, is_met, is_usual
from quantrepro.likeness.marks import CARRIERS, EVERYWHERE, Marks
from quantrepro.likeness.resemblance import Degree, Resemblance
from quantrepro.likeness.traits import OVER_2_GB, ROUNDING, Scope, Trait
from quantrepro.likeness.usage import Usage

_NEWS = 1.0
"""The points below which a bug is as like one model as any other."""
_CLOSE = 1.5
_MOST_BESIDE = 2
"""The points for what is alike and is no mark, of which a large model has much by chance."""
_POINTS = {
    **dict.fromkeys(("its bias input", "a dynamic axis", "an opset below 13"), 0.5),
    "external data": 1,
    OVER_2_GB.text: 4,
}
"""For details that are much commoner than most, or rarer, by the end of their text."""


def weigh(
    mode: str, marks: Marks, demands: Demands, usage: Usage, *, by_values: bool
) -> Resemblance | None:
    """Return `None` if the model lacks one of the bug's operators, or is not of its kind."""
    has = usage.before if demands.modes else usage.after
    shared = [found[0] for group in marks.needed if (found := [t for t in group if t in has])]
    missing = [group[0] for group in marks.needed if has.isdisjoint(group)]
    is_other = any(trait.scope in (Scope.OPERATOR, Scope.WHOLE) for trait in missing)
    if is_other or _leaves_alone(usage, demands, shared):
        return None
    marked = {trait: max(_points(trait), trait.scope == Scope.NEIGHBOURS) for trait in shared}
    beside = {trait: _points(trait) / 2 for trait in marks.others if trait in has}
    absent = [trait for trait in marks.others if trait not in has and _points(trait)]
    unmet = {k: v for k, v in demands.others.items() if not is_met(k, v, usage.options)}
    met = {k: v for k, v in demands.others.items() if not (k in unmet or is_usual(k, v))}
    options = {key: value for key, value in (demands.needed | met).items() if value}

    points = sum(marked.values()) + min(sum(beside.values()), _MOST_BESIDE)
    points += sum(_option_points(key, value, usage.options) for key, value in options.items())
    points += demands.pre_processes / 2
    left = points - len(missing) - len(unmet) - len(absent) / 8 - by_values
    is_close = left >= _CLOSE and not missing and CHOSEN_OPERATORS not in unmet
    degree = Degree.CLOSE if is_close else Degree.PARTLY if points >= _NEWS else Degree.COMMON

    alike = _without_repeats([trait for trait, worth in (marked | beside).items() if worth])
    alike += [_spelt(key, usage.options[key]) for key in options]
    alike += ["pre-processing"] * demands.pre_processes
    lacks, other = [trait.text for trait in missing], [_spelt(*each) for each in unmet.items()]
    return Resemblance(degree, left, mode, alike, lacks, other, by_values)


def _leaves_alone(usage: Usage, demands: Demands, shared: list[Trait]) -> bool:
    """Whether the user quantizes only other operators than those that mark the bug."""
    chosen = usage.options.get(CHOSEN_OPERATORS)
    marked = {name for trait in shared for name in trait.operators} - EVERYWHERE
    applies = not demands.pre_processes and CHOSEN_OPERATORS not in demands.needed | demands.others
    return bool(applies and chosen and marked and marked.isdisjoint(chosen))


def _points(trait: Trait) -> float:
    telling = sum(
        0.5 if name in CARRIERS else 1 for name in trait.operators if name not in EVERYWHERE
    )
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
