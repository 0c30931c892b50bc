"""Comparing waveforms whose timing differs.

A voice model rounds each sound's duration to whole frames. One frame more shifts all that follows,
and then two waveforms that sound the same have nothing in common sample by sample.
"""

from __future__ import annotations

from typing import Any, Sequence

_WINDOW, _HOP, _BANDS = 1024, 256, 32
_FEWEST_FRAMES, _MOST_FRAMES = 16, 3000


def are_waveforms(values: Sequence[Any]) -> bool:
    shortest = _WINDOW + _HOP * _FEWEST_FRAMES
    return all(x.dtype.kind == "f" and x.ndim and x.size == x.shape[-1] >= shortest for x in values)


def spectral_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """Return the relative error of the loudness in each band, with the frames best lined up."""
    import numpy as np

    cost = energy = 0.0
    for got, wanted in zip(map(_bands, actual), map(_bands, expected)):
        costs = np.square(got).sum(1)[:, None] + np.square(wanted).sum(1) - 2 * got @ wanted.T
        # best[j] is the least cost of a path from the first two frames to this row and column j.
        best = costs[0].cumsum()
        for row in costs[1:]:
            sums = row.cumsum()
            entering = np.minimum(best, np.append(np.inf, best[:-1]))
            best = sums + np.minimum.accumulate(entering - (sums - row))
        cost, energy = cost + best[-1], energy + np.square(wanted).sum()
    error = float(np.sqrt(max(cost, 0) / energy)) if energy else float("inf")
    return error if error == error else float("inf")


def _bands(waveform: Any) -> Any:
    import numpy as np

    samples = waveform.ravel().astype(np.float64)
    starts = np.arange(0, len(samples) - _WINDOW + 1, _HOP)[:_MOST_FRAMES]
    frames = samples[starts[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW)
    edges = np.unique(np.geomspace(4, _WINDOW // 2, _BANDS).astype(int))
    return np.sqrt(np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, np.append(0, edges[:-1]), 1))
