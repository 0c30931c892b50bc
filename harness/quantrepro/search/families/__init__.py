"""The ways of quantizing that the search chooses among."""

from collections.abc import Sequence

from quantrepro.judge.sites import BLOCKS, Survey
from quantrepro.search.families.eight_bits import DynamicProducts, StaticProducts, StaticThroughout
from quantrepro.search.families.family import Family
from quantrepro.search.families.weight_blocks import WeightBlocks


def families_for(survey: Survey, modes: Sequence[str], external: bool) -> list[Family]:
    """Return them in the order of what a first try costs, the cheapest first."""
    given, both = (survey, external), (False, True)
    numbers = sum(site.numbers for site in survey.sites)
    convolutional = sum(s.numbers for s in survey.sites if "Conv" in s.operator) > numbers / 2
    families: list[Family] = [
        *(WeightBlocks(*given, block, r) for r in (True, False) for block in reversed(BLOCKS)),
        *(StaticThroughout(*given, u, a) for a in both for u in both if convolutional),
        *(StaticProducts(*given, unsigned, w) for w in (True, False) for unsigned in both),
        *(DynamicProducts(*given, unsigned) for unsigned in both),
    ]
    return [family for family in families if family.mode in modes]
