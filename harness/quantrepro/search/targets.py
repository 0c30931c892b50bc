"""Targets: bounds on the figures that a quantized model must meet."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quantrepro.core.errors import BadInput, unknown
from quantrepro.core.text import listed
from quantrepro.judge.figures import (
    ACCURACY_DROP,
    COSINE,
    COSINE_OF_FIRST_TOKEN,
    KL,
    KL_WITH_CACHE,
    LABELS_THAT_AGREE,
    RELATIVE_ERROR,
    SIZE_RATIO,
    TIME_RATIO,
    TOP_CLASSES_THAT_AGREE,
    Meaning,
    Quality,
)
from quantrepro.reports.quality_words import UNFIT_LABELS


class _Kind(NamedTuple):
    figures: tuple[str, ...]
    """It bounds each of these that a model has."""
    at_least: bool
    needs: str = ""
    """What a model or its data must have for it to apply."""


_KINDS = {
    "cosine": _Kind(
        (COSINE, COSINE_OF_FIRST_TOKEN), True, "an output of vectors, as embeddings are"
    ),
    "agreement": _Kind((TOP_CLASSES_THAT_AGREE, LABELS_THAT_AGREE), True, "scores or labels"),
    "kl": _Kind((KL,), False, "scores over classes or tokens"),
    "accuracy-drop": _Kind(
        (ACCURACY_DROP,), False, "scores over classes, and data whose labels are those classes"
    ),
    "error": _Kind((RELATIVE_ERROR,), False, "an output of numbers"),
    "size": _Kind((SIZE_RATIO,), False),
    "time": _Kind((TIME_RATIO,), False),
}
_TYPED = re.compile(
    r"\s*([A-Za-z][A-Za-z_ -]*?)\s*(>=|<=|≥|≤|>|<)\s*(-?\d*[.,]?\d+(?:[eE]-?\d+)?)\s*(%?)\s*"
)
_FEWEST_FLIPS = 0.003
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Target:
    name: str
    bound: float
    is_default: bool = False

    def __str__(self) -> str:
        return f"{self.name}{'>=' if self._kind.at_least else '<='}{self.bound:g}"

    @property
    def _kind(self) -> _Kind:
        return _KINDS[self.name]

    @property
    def figures(self) -> tuple[str, ...]:
        return self._kind.figures

    @property
    def is_of_quality(self) -> bool:
        return bool(self._kind.needs)

    def value_in(self, figures: Mapping[str, float]) -> float | None:
        """Return the worst of the figures that it bounds."""
        values = [figures[name] for name in self.figures if name in figures]
        return (min if self._kind.at_least else max)(values, default=None)

    def is_met(self, figures: Mapping[str, float], quality: Quality) -> bool:
        if (value := self._deciding(figures, quality)) is None:
            return False
        return (value - self.bound) * (1 if self._kind.at_least else -1) >= -_ROUNDING

    def strain(self, figures: Mapping[str, float], quality: Quality) -> float:
        """Return how much of what it allows is used: 1 at the bound, and in proportion to the
        energy of the rounding noise, so that it can be foretold for another recipe.
        """
        value = self._deciding(figures, quality)
        if self.name in ("agreement", "accuracy-drop"):
            seen = 1 - (Target("agreement", 1).value_in(figures) or 0)
            flips = max(quality.likely_flips, (quality.likely_flips + seen) / 2)
            # About as many flips mend an answer as spoil one.
            allowed = 1 - self.bound if self._kind.at_least else 2 * self.bound
            return (flips / max(allowed, _FEWEST_FLIPS)) ** 2
        if value is None:
            return math.inf
        if self._kind.at_least:
            return (1 - value) / max(1 - self.bound, _ROUNDING)
        return (value / max(self.bound, _ROUNDING)) ** (2 if self.name == "error" else 1)

    def _deciding(self, figures: Mapping[str, float], quality: Quality) -> float | None:
        """A decoder's steps are few, and count where they are beyond the bound for sure."""
        value = self.value_in(figures)
        if self.name == "kl" and value is not None and KL_WITH_CACHE in figures:
            return max(value, quality.intervals.get(KL_WITH_CACHE, (0, 0))[0])
        return value


_DEFAULTS = {
    Meaning.TOKEN_SCORES: {"kl": 0.05},
    Meaning.CLASS_SCORES: {"kl": 0.02},
    Meaning.LINEAR: {"kl": 0.02, "error": 0.1},
    Meaning.EMBEDDING: {"cosine": 0.99},
    Meaning.LABELS: {"agreement": 0.98},
    Meaning.NUMBERS: {"error": 0.05},
}


def parse_targets(typed: Iterable[str]) -> list[Target]:
    targets = []
    for text in typed:
        if not (found := _TYPED.fullmatch(text.strip("'"))):
            raise BadInput(
                f"--target takes 'NAME>=X' or 'NAME<=X', such as 'cosine>=0.99', not {text!r}. "
                "Without the quotes, a shell takes the sign for a redirection."
            )
        name = re.sub("[ _]", "-", found[1].lower())
        if name not in _KINDS:
            raise unknown("target", name, _KINDS)
        bound = float(found[3].replace(",", ".")) / (100 if found[4] else 1)
        target, at_least = Target(name, bound), _KINDS[name].at_least
        if (found[2] in (">=", "≥", ">")) != at_least:
            raise BadInput(
                f"A {'higher' if at_least else 'lower'} {name} is better. Write '{target}'."
            )
        is_share = at_least or name == "accuracy-drop"
        if bound < 0 or (is_share and bound > 1) or (bound == 0 and not is_share):
            takes = "a number from 0 to 1" if is_share else "a number above 0"
            raise BadInput(f"The target {name} takes {takes}, not {bound:g}.")
        targets.append(target)
    return targets


def default_targets(quality: Quality) -> list[Target]:
    """Return those for a model's outputs. Where several bound one figure, the strictest counts."""
    bounds = sorted(
        (pair for each in quality.meanings for pair in _DEFAULTS[each].items()), reverse=True
    )
    targets = (Target(name, bound, True) for name, bound in sorted(dict(bounds).items()))
    return [target for target in targets if target.value_in(quality.figures) is not None]


def check_that_they_apply(
    targets: Sequence[Target], quality: Quality, notes: Sequence[str]
) -> None:
    """`notes` are those on the data, which may say why it has no labels."""

    def applies(name: str) -> bool:
        target = Target(name, 0)
        return not target.is_of_quality or target.value_in(quality.figures) is not None

    for target in (target for target in targets if not applies(target.name)):
        said = (
            f"The target {target.name} does not apply here: it needs {_KINDS[target.name].needs}."
        )
        others = f"These do: {listed(list(filter(applies, _KINDS)), 9)}."
        why = [*notes, *[UNFIT_LABELS] * (not quality.labels_fit)]
        raise BadInput(" ".join([said, *(why if target.name == "accuracy-drop" else ()), others]))
