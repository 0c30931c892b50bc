"""Comparing one step of the quantized model with the float model's, on the very same inputs."""

from __future__ import annotations

import math
from typing import Any, Sequence

from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.lost_signal import variation
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.numbers.pairing import Pairing, Step, Twin
from quantrepro.guest.numbers.rounding import EVEN_NOISE
from quantrepro.guest.numbers.tensors import (
    are_floats,
    as_tensors,
    mean_distance,
    same_shapes,
    sampled,
)
from quantrepro.guest.numbers.yardstick import step_of_bias, with_correct_rounding

_MOST_DRAWS = 8
_BEYOND_DOUBT = 8
"""Where a few weights decide a result, two draws of their noise can be this far apart."""
_FLOAT32_NOISE = 2e-6


class StepTrial:
    """A step that has run. `feeds` are its inputs, and `real_feeds` the numbers that they mean."""

    def __init__(
        self,
        pairing: Pairing,
        step: Step,
        feeds: Feeds,
        actual: Sequence[Any],
        real_feeds: Feeds,
        expected: Sequence[Any],
    ) -> None:
        self.pairing, self.step, self.feeds, self.real_feeds = pairing, step, feeds, real_feeds
        self.actual, self.expected = actual, expected
        self._wanted = self._sampled(expected)
        self.size = variation(self._wanted) / math.sqrt(max(1, self._wanted.size))
        self.error = self.error_of(actual)
        self.floor = self.size / 2 ** (pairing.finest_bits + 1)
        """What a step that rounds nothing is allowed, and so the least that any is."""
        self.rounding_cost = math.hypot(self.floor, self._noise_of_result())
        """What correct rounding costs, as far as that has been measured."""

    def error_of(self, values: Sequence[Any], expected: Sequence[Any] | None = None) -> float:
        """Return how far values are from the float nodes', where that can reach a later step."""
        values, expected = as_tensors(values), expected and as_tensors(expected)
        if not same_shapes(values, expected or self.expected):
            return math.inf
        wanted = self._sampled(expected) if expected else self._wanted
        return mean_distance(self._sampled(values), wanted)

    def add_cost(self, cost: float) -> None:
        self.rounding_cost = math.hypot(self.rounding_cost, cost)

    def weigh(self, error: float, limit: float, step: Step | None = None) -> None:
        """Add what rounding its weights and inner tensors costs, until `error` is decided.

        `step` stands in for its own, to allow for more rounding than the graph shows.
        """
        self.add_cost(step_of_bias(self.pairing, self.step) / EVEN_NOISE)
        cost, plain = 0.0, self.rounding_cost
        for seed in range(_MOST_DRAWS):
            noisy = with_correct_rounding(self.pairing, step or self.step, self.real_feeds, seed)
            if noisy is None:
                return
            # Noise that happens to leave a label alone says nothing of what it can do.
            cost = max(cost, self.error_of(noisy)) if are_floats(self.expected) else math.inf
            self.rounding_cost = math.hypot(plain, cost)
            allowed = limit * self.rounding_cost
            if not allowed < error or (seed and error > _BEYOND_DOUBT * allowed):
                return

    def _noise_of_result(self) -> float:
        import numpy as np

        wanted, rounding = self._wanted, self.step.twin.rounding
        size = mean_distance(np.where(np.isfinite(wanted), wanted, 0), 0)
        if not (rounding and wanted.size and are_floats(self.expected)):
            return size * _FLOAT32_NOISE
        steps = np.broadcast_to(rounding.steps(sampled(self.expected)), wanted.shape)
        return math.hypot(size * _FLOAT32_NOISE, mean_distance(steps, 0) / EVEN_NOISE)

    def _sampled(self, values: Sequence[Any]) -> Array:
        twin, sample = self.step.twin, sampled(values)
        clips = twin.rounding and (twin.rounded or twin.exit) and are_floats(values)
        return twin.rounding.clipped(sample) if clips and twin.rounding else sample


def real_values(twin: Twin, values: Sequence[Any], like: Sequence[Any]) -> list[Any]:
    """Return the numbers that a twin's values stand for, in the type of the float model's."""
    real = [twin.stored.real(value) for value in values] if twin.stored else values
    if are_floats(real) and are_floats(like):
        return [value.astype(like[0].dtype, copy=False) for value in real]
    return list(real)
