"""Whether a candidate's error is clearly above its baseline's, and not by luck in rounding."""

import math
from dataclasses import replace
from statistics import geometric_mean

from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import NO_ERROR_LIMIT
from quantrepro.guest.hunting import Attempt
from quantrepro.hunt.batches import batch_of
from quantrepro.hunt.plans import Plan
from quantrepro.judge.figures import RELATIVE_ERROR, RUINED
from quantrepro.judge.observation import Observation
from quantrepro.stacks.stack import Stack

LEAST_GROWTH = 1.15
_NOISE = 1e-5
"""A relative error that the order of float sums can make."""
_ROUNDS = (4, 16)
"""How many other sets of numbers are tried at first, and then if those look bad."""
_BY_CHANCE = 0.001


def growth_of(new: Observation, old: Observation) -> float | None:
    """Return how many times the baseline's error the candidate has, if that means anything."""
    after, before = (seen.measured.get(RELATIVE_ERROR) for seen in (new, old))
    if after is None or before is None or before > RUINED:
        return None
    return (after + _NOISE) / (before + _NOISE)


def grows_steadily(engine: Engine, stack: Stack, baseline: Stack, plan: Plan) -> bool:
    """Try the same graph and recipe with other weights and data, and apply a sign test."""
    growths: list[float] = []
    for number, count in enumerate(_ROUNDS):
        start = 1 + sum(_ROUNDS[:number])
        specimens = [plan.build(draw) for draw in range(start, start + count)]
        attempts = {
            p: Attempt(replace(s.recipe, tolerance=NO_ERROR_LIMIT)) for p, s in enumerate(specimens)
        }
        with batch_of(engine, [graph for graph, _ in specimens]) as batch:
            new, old = batch.run(stack, attempts), batch.run(baseline, attempts)
        growths += [growth_of(new[place].seen, old[place].seen) or 1 for place in attempts]
        if geometric_mean(growths) < (1 + LEAST_GROWTH) / 2:
            return False
    return is_steady(growths)


def is_steady(growths: list[float]) -> bool:
    """Whether they are large on average, and more of them above 1 than a fair coin would give."""
    decided = [growth for growth in growths if not math.isclose(growth, 1, rel_tol=0.01)]
    better = sum(growth < 1 for growth in decided)
    chance = sum(math.comb(len(decided), n) for n in range(better + 1)) / 2 ** len(decided)
    return bool(chance <= _BY_CHANCE) and geometric_mean(growths) >= LEAST_GROWTH
