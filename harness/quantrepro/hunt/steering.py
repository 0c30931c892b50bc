"""Choosing the next plans: the sweep's, and random ones that are new and unlikely to fail again."""

from collections import Counter
from collections.abc import Iterable
from random import Random

from quantrepro.hunt.offer import Focus, Offer
from quantrepro.hunt.plans import Plan, Trait, draw_plan
from quantrepro.hunt.sweep import sweep

_CHOICES = 4
"""How many plans are drawn for each one that is taken."""
_BY_CHANCE = 0.25
"""The share of plans that are not steered, so that nothing is ruled out."""
_IN_FOCUS = 0.6
"""The share of a gate's plans that aim at a change in the source. Native code changes unseen."""
_SWEPT = 0.75
"""The share of the other plans that are the sweep's, while it lasts."""
_HOPELESS = 0.75
"""The risk at which the sweep passes a plan over: that of a trait with nine failures in nine."""
_TRIED_ANYWAY = 0.1
"""Of those. A trait may have failed for another's fault, and only a trial clears it."""


class Steering:
    """Its memory is bounded by the number of traits, and does not grow with the graphs."""

    def __init__(self, seed: int, offer: Offer) -> None:
        self._random, self._offer = Random(seed), offer
        self._planned, self._ended, self._wasted = (Counter[Trait]() for _ in range(3))
        self._sweep = filter(self._is_worth_trying, sweep(seed, offer))

    def next_plan(self) -> Plan:
        random, offer = self._random, self._offer
        focus = random.choice(offer.foci) if offer.foci and random.random() < _IN_FOCUS else None
        swept = next(self._sweep, None) if not focus and random.random() < _SWEPT else None
        plan = swept or self._drawn(focus)
        self._planned.update(plan.traits)
        return plan

    def _is_worth_trying(self, plan: Plan) -> bool:
        return self._risk(plan.traits) < _HOPELESS or self._random.random() < _TRIED_ANYWAY

    def _drawn(self, focus: Focus | None) -> Plan:
        random, offer = self._random, self._offer
        first = draw_plan(random, offer, focus=focus)
        count = 0 if random.random() < _BY_CHANCE else _CHOICES - 1
        # Rivals are alike in size and quantizer, or the larger and the rarer would always win.
        rivals = [draw_plan(random, offer, first, focus) for _ in range(count)]
        return max([first, *rivals], key=lambda plan: self._promise(plan.traits))

    def learn(self, outcomes: Iterable[tuple[Plan, bool]]) -> None:
        """Take plans, each with whether it was wasted: it failed, or judged nothing."""
        for plan, wasted in outcomes:
            self._ended.update(traits := plan.traits)
            self._wasted.update(traits if wasted else ())

    def _promise(self, traits: list[Trait]) -> float:
        novelty = sum((1 + self._planned.get(trait, 0)) ** -0.5 for trait in traits) / len(traits)
        return float(novelty * (1 - self._risk(traits)) ** 2)

    def _risk(self, traits: list[Trait]) -> float:
        """Return the chance that the graph is wasted, going by its worst trait."""
        wasted = self._wasted.keys() & traits
        return max((self._wasted[trait] / (self._ended[trait] + 3) for trait in wasted), default=0)
