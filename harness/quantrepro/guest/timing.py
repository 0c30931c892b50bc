"""The job for `--speed`: the quantized model and the float one, taking turns in one process."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Callable

from quantrepro.guest.files import MODEL_FILE, read_given_data
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import apply_recipe
from quantrepro.guest.runtimes import Runtime, SessionSettings
from quantrepro.guest.trial import observed_trial
from quantrepro.judge.figures import HIGH_TIME_RATIO, LOW_TIME_RATIO, TIME_RATIO
from quantrepro.judge.observation import Observation

_LEAST_TURNS, _MOST_TURNS, _SECONDS = 9, 200, 2.0
_SHORTEST_TURN = 0.002
"""Seconds. A shorter run is repeated within its turn, or the clock's own noise would show."""


def time_model(record: Observation, recipe: dict[str, Any]) -> dict[str, float]:
    """Return the median and the quartiles of the quantized model's time over the float model's."""
    import numpy as np

    given = read_given_data()
    with observed_trial(record, Path(MODEL_FILE).resolve()) as trial:
        quantized = apply_recipe(trial, Recipe(**recipe), given)
        models = [
            _timer(trial.runtime, model, list(map(trial.summary(model).fitted, given.evaluation)))
            for model in (trial.model, quantized)
        ]
        repeats = int(_SHORTEST_TURN / max(min(timed(0, 1) for timed in models), 1e-6)) + 1
        ratios: list[float] = []
        end = time.perf_counter() + _SECONDS
        while len(ratios) < (_MOST_TURNS if time.perf_counter() < end else _LEAST_TURNS):
            # Each goes first in every other turn, as the second finds the caches otherwise filled.
            turn, order = len(ratios), (0, 1)[:: -1 if len(ratios) % 2 else 1]
            seconds = {side: models[side](turn, repeats) for side in order}
            ratios.append(seconds[1] / seconds[0])
    low, median, high = map(float, np.percentile(ratios, [25, 50, 75]))
    return {TIME_RATIO: median, LOW_TIME_RATIO: low, HIGH_TIME_RATIO: high}


def _timer(
    runtime: Runtime, model: Path, feeds: list[dict[str, Any]]
) -> Callable[[int, int], float]:
    """Return a function that runs the batch of a turn so many times, and gives the seconds."""
    session = runtime.open(model, SessionSettings())

    def timed(turn: int, repeats: int) -> float:
        started = time.perf_counter()
        for _ in range(repeats):
            session.run(None, feeds[turn % len(feeds)])
        return time.perf_counter() - started

    timed(0, 2)  # the first runs plan the session's memory
    return timed
