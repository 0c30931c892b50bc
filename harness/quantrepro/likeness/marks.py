"""Which of all that a scenario's model has mark its bug, and which are only there to carry it.

A trait is a mark if the control lacks it, or if the case's title or its symptom speaks of it.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import onnx

from quantrepro.likeness.traits import FLOAT16, FUSED, OVER_2_GB, ROUNDING, Scope, Trait, operator

EVERYWHERE = frozenset(
    [
        *("MatMul", "MatMulInteger", "MatMulNBits", "DynamicQuantizeLinear", *ROUNDING),
        *("Add", "Constant", "Identity", "Mul", "Reshape"),
    ]
)
"""Operators that most models have, so that having one is no news."""
CARRIERS = EVERYWHERE | {"Conv", "Abs", "Neg", "Sub", "Tanh"}
"""Those that a case uses to give the quantizer some work, or to fill a place."""
_QUANTIZED = frozenset(map(operator, ROUNDING))
_MOST_UNNAMED = 3
# a Loop, a Scan or an If
_CHOICE = re.compile(r"(?:[A-Z]\w+, (?:an? )?)*[A-Z]\w+ or (?:an? )?[A-Z]\w+")


@dataclass(frozen=True)
class Marks:
    needed: list[list[Trait]]
    """A model is like the scenario's if it has one trait of each list."""
    others: list[Trait]
    """The other operators and neighbours, which add to a likeness."""
    told_by_control: bool
    """Whether the control's model lacks one of the traits."""


def marks_of(
    traits: frozenset[Trait] | None, control: frozenset[Trait] | None, title: str, story: str
) -> Marks:
    """`story` is all else that the case says. Without `traits`, the words are all there is."""
    if traits is None:
        names = [name for name in re.findall(r"\b[A-Z]\w+", title) if onnx.defs.has(name)]
        named = {*map(operator, names), *(t for t in (FLOAT16, OVER_2_GB) if _speaks(title, t))}
        return Marks([[trait] for trait in sorted(named)], [], False)
    lacked = traits - control if control is not None else frozenset()
    named = {trait for trait in traits if trait.scope != Scope.NEIGHBOURS and _speaks(title, trait)}
    singled = _most_telling(lacked, title, story)
    marks = _plainest(named | _unusual_opset(traits) | {t for t in singled if not singled[1:]})
    needed = [_with_choices(trait, title) for trait in sorted(marks)]
    needed += [singled] if singled[1:] and marks.isdisjoint(singled) else []
    implied = {name for group in needed for name in _common_operators(group)}
    if FUSED not in marks and not implied - CARRIERS:
        unnamed = {t.text for t in traits if t.scope == Scope.OPERATOR} - CARRIERS
        implied |= unnamed if len(unnamed) <= _MOST_UNNAMED else set()
    needed += [[operator(name)] for name in sorted(implied) if operator(name) not in marks]
    needed += filter(None, [sorted(traits & _QUANTIZED)])  # a bug of QDQ needs a QDQ model
    taken = {trait for group in needed for trait in group}
    others = [t for t in sorted(traits - taken) if t.scope in (Scope.OPERATOR, Scope.NEIGHBOURS)]
    return Marks(needed, others, bool(lacked))


def _speaks(text: str, trait: Trait) -> bool:
    if trait.scope in (Scope.OPERATOR, Scope.NEIGHBOURS):
        return all(_names(text, name) for name in trait.operators)
    # "a bias that two nodes share" speaks of a Conv, where that is the model's only operator.
    of_operator = all(name in CARRIERS or _names(text, name) for name in trait.operators)
    return bool(of_operator and trait.cues) and all(re.search(cue, text) for cue in trait.cues)


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"\b(QLinear)?{re.escape(name)}(s|Integer)?\b", text))


def _most_telling(lacked: Collection[Trait], title: str, story: str) -> list[Trait]:
    """Return those of the traits that the control lacks which the case dwells on most."""

    def rank(trait: Trait) -> tuple[bool, ...]:
        return (
            trait == FUSED,
            trait.scope == Scope.WHOLE,
            trait.scope == Scope.OPERATOR and trait.text not in CARRIERS,
            _speaks(title, trait),
            _speaks(story, trait),
            CARRIERS.isdisjoint(trait.operators),
            trait.scope == Scope.DETAIL,
        )

    best = max(map(rank, lacked), default=None)
    return sorted(_plainest(trait for trait in lacked if rank(trait) == best))


def _plainest(traits: Iterable[Trait]) -> set[Trait]:
    """Of `Gemm with transB` and `Gemm with transB=1`, keep the first. Of opsets, keep one."""
    kept = set(traits)
    texts = {trait.text for trait in kept}
    kept = {t for t in kept if "=" not in t.text or t.text.partition("=")[0] not in texts}
    newer = sorted(trait for trait in kept if trait.text.endswith("or later"))
    older = sorted(trait for trait in kept if trait.text.startswith("an opset below"))
    return kept - {*newer[:-1], *older[1:]}


def _unusual_opset(traits: frozenset[Trait]) -> set[Trait]:
    """A case's model has opset 11 if any will do, and so is older only for a reason."""
    return {trait for trait in traits if trait.text == "an opset below 11"}


def _with_choices(trait: Trait, title: str) -> list[Trait]:
    lists = (re.findall(r"[A-Z]\w+", choice) for choice in _CHOICE.findall(title))
    others = (name for names in lists if trait.text in names for name in names)
    return list(dict.fromkeys([trait, *map(operator, others)]))


def _common_operators(group: list[Trait]) -> set[str]:
    return set.intersection(*(set(trait.operators) for trait in group))
