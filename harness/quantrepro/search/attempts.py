"""One recipe that the search has tried, with how it stands to the targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quantrepro.judge.figures import SIZE_RATIO, TIME_RATIO, Quality
from quantrepro.search.changes import Change
from quantrepro.search.plans import Plan
from quantrepro.search.targets import Target
from quantrepro.trials.outcome import Outcome

_WITH_A_CHECK = {True: 0.05, False: 10.0}
"""The strain of a user's check, which says only whether it passes. With these, the search takes
long strides, and then halves the gap."""


@dataclass(eq=False)
class Attempt:
    change: Change
    plan: Plan | None
    """There is none for a recipe that was suggested to the search."""
    targets: Sequence[Target]
    checked: bool
    """Whether the user's check was called."""
    outcome: Outcome
    """That of its screening or, once it has been put to them, of the data that confirms."""
    folder: Path
    size: float = math.inf
    rejection: str = ""
    """Why it was not confirmed."""

    def __post_init__(self) -> None:
        self.size = self.outcome.figures.get(SIZE_RATIO, math.inf)

    @property
    def quality(self) -> Quality | None:
        """There is none if its model was not made, or did not run on every runtime."""
        seen = self.outcome.seen
        ran = (self.fails_the_check or not seen.trouble) and not self.outcome.fell_back
        return seen.quality if ran else None

    @property
    def figures(self) -> dict[str, float]:
        return {**self.outcome.figures, SIZE_RATIO: self.size} if self.quality else {}

    @property
    def time(self) -> float:
        return self.figures.get(TIME_RATIO, math.inf)

    @property
    def fails_the_check(self) -> bool:
        failure = self.outcome.failure
        return bool(failure and failure.wrong_numbers)

    @property
    def missed(self) -> list[Target]:
        return [target for target in self.targets if not self._meets(target)]

    @property
    def is_accurate(self) -> bool:
        wrong = self.fails_the_check or any(target.is_of_quality for target in self.missed)
        return bool(self.quality) and not (wrong or self.rejection)

    @property
    def passes(self) -> bool:
        return self.is_accurate and not self.missed

    @property
    def strain(self) -> float:
        """How much it uses of the error that the targets allow. Above 1, it is too much."""
        if not (quality := self.quality):
            return math.inf
        strains = [t.strain(self.figures, quality) for t in self.targets if t.is_of_quality]
        strains += [_WITH_A_CHECK[not self.fails_the_check]] * self.checked
        strain = min(max(strains, default=_WITH_A_CHECK[True]), 1e9)
        if self.rejection and not self.missed:  # the judge too says only whether it passes
            return max(strain, _WITH_A_CHECK[False])
        return max(strain, 1e-6 if self.is_accurate else 1.05)

    @property
    def shortfall(self) -> float:
        """How far it is from meeting every target, as a sum of logarithms."""
        costs = [t.strain(self.figures, Quality()) for t in self.missed if not t.is_of_quality]
        return sum(map(math.log, [*costs, 1 if self.is_accurate else math.sqrt(self.strain)]))

    def _meets(self, target: Target) -> bool:
        if not (quality := self.quality):
            return False
        if target.name == "accuracy-drop" and target.value_in(self.figures) is None:
            return target.strain(self.figures, quality) <= 1  # only other data has the labels
        return target.is_met(self.figures, quality)
