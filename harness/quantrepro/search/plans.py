"""A family's ladder: its plans from the smallest up, each a little more accurate than the last."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from quantrepro.guest.recipe import Recipe
from quantrepro.judge.sites import Site
from quantrepro.search.families.family import Choice, Family, Level

_LEAST_QUANTIZED = 0.15
"""Of the weights. Below that, the judge would say that almost nothing was quantized."""
_PRICE_OF_TIME = 0.02
"""The bytes that a step up is charged for each number, even where the file grows by none."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A choice for each site, with what is expected of it."""

    family: Family
    choices: tuple[Choice, ...]
    size: float
    time: float
    """Both over the float model's."""
    harm: float

    @cached_property
    def levels(self) -> Counter[Level]:
        return Counter(choice.level for choice in self.choices)

    @property
    def title(self) -> str:
        widths = {Level.FOUR_BIT_TABLE: Level.FOUR_BIT_BLOCKS}
        counts = Counter(widths.get(choice.level, choice.level) for choice in self.choices)
        told = [Level.FOUR_BIT_BLOCKS, Level.WIDE_INPUT, Level.FLOAT]
        parts = [f"{counts[level]} {level.value}" for level in told if counts[level]]
        weights = (
            f"of {len(self.choices)} weights, {', '.join(parts)}" if parts else "all in 8 bits"
        )
        return f"{self.family.title}: {weights}"

    @cached_property
    def recipe(self) -> Recipe:
        chosen: dict[Level, list[Site]] = {}
        for site, choice in zip(self.family.survey.sites, self.choices, strict=True):
            chosen.setdefault(choice.level, []).append(site)
        return self.family.recipe(chosen)


def ladder(family: Family, float_size: int, without: frozenset[Level]) -> Iterator[Plan]:
    """Each rung spends its bytes on the weight where they remove the most harm."""
    sites = family.survey.sites
    options = [_worthwhile(family.choices(site), without) for site in sites]
    current = [each.pop(0) for each in options]
    rest = max(0, float_size - sum(site.numbers * site.width for site in sites))
    work = sum(site.numbers for site in sites if site.operator != "Gather") or 1
    least = _LEAST_QUANTIZED * sum(site.numbers for site in sites)
    steps: list[tuple[float, int]] = []

    def offer(place: int) -> None:
        for better in options[place][:1]:
            price = better.size - current[place].size + _PRICE_OF_TIME * sites[place].numbers
            heapq.heappush(steps, ((better.harm - current[place].harm) / price, place))

    for place in range(len(sites)):
        offer(place)
    while True:
        pairs = list(zip(sites, current, strict=True))
        if not sum(site.numbers for site, c in pairs if c.level != Level.FLOAT) > least:
            return
        size = (rest + sum(choice.size for choice in current)) / float_size
        time = sum(site.numbers * choice.time for site, choice in pairs) / work
        yield Plan(family, tuple(current), size, time, sum(c.harm for c in current) + 1e-15)
        place = heapq.heappop(steps)[1]
        current[place] = options[place].pop(0)
        offer(place)


def _worthwhile(choices: list[Choice], without: frozenset[Level]) -> list[Choice]:
    """Leave out any that is larger than a more accurate one, as blocks are for a short row."""
    allowed = [choice for choice in choices if choice.level not in without]
    return [c for n, c in enumerate(allowed) if all(c.size <= later.size for later in allowed[n:])]
