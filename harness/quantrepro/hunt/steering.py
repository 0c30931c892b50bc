"""Choosing the next plans: toward what has not been tried, and away from what has failed."""

from collections import Counter
from collections.abc import Iterable
from random import Random

from quantrepro.hunt.offer import Offer
from quantrepro.hunt.plans import Plan, Trait, draw_plan

_CHOICES = 4
"""How many plans are drawn for each one that is taken."""
_BY_CHANCE = 0.25
"""The share of plans that are not steered, so that nothing is ruled out."""
_IN_FOCUS = 0.6
"""The share of a gate's plans that aim at a change in the source. Native code changes unseen."""


class Steering:
    """Its memory is bounded by the number of traits, and does not grow with the graphs."""

    def __init__(self, seed: int, offer: Offer) -> None:
        self._random, self._offer = Random(seed), offer
        self._planned, self._ended, self._wasted = (Counter[Trait]() for _ in range(3))

    def next_plan(self) -> Plan:
        random, offer = self._random, self._offer
        focus = random.choice(offer.foci) if offer.foci and random.random() < _IN_FOCUS else None
        first = draw_plan(random, offer, focus=focus)
        count = 0 if random.random() < _BY_CHANCE else _CHOICES - 1
        # Rivals are alike in size and quantizer, or the larger and the rarer would always win.
        rivals = [draw_plan(random, offer, first, focus) for _ in range(count)]
        traits = {plan: plan.traits for plan in [first, *rivals]}
        best = max(traits, key=lambda plan: self._promise(traits[plan])) if rivals else first
        self._planned.update(traits[best])
        return best

    def learn(self, outcomes: Iterable[tuple[Plan, bool]]) -> None:
        """Take plans, each with whether it was wasted: it failed, or judged nothing."""
        for plan, wasted in outcomes:
            self._ended.update(traits := plan.traits)
            self._wasted.update(traits if wasted else ())

    def _promise(self, traits: list[Trait]) -> float:
        novelty = sum((1 + self._planned.get(trait, 0)) ** -0.5 for trait in traits) / len(traits)
        wasted = self._wasted.keys() & traits
        risk = max((self._wasted[trait] / (self._ended[trait] + 3) for trait in wasted), default=0)
        return float(novelty * (1 - risk) ** 2)
