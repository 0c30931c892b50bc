"""Whether each activation's range is the one that its values call for.

A step that rounds faithfully to a wrong range passes the comparison with the float nodes.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Iterator, NamedTuple

from quantrepro.guest.numbers.budget import Runs, are_the_same, portions
from quantrepro.guest.numbers.lost_signal import variation
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.numbers.reruns import float_extents
from quantrepro.guest.numbers.rounding import EVEN_NOISE, Grid
from quantrepro.guest.numbers.tensors import Extent, clamp_after, joined, mean_distance
from quantrepro.guest.numbers.walking import Walk
from quantrepro.judge.flaws import Cause, Flaw, FlawKind

_FIXED = {"Softmax": (0.0, 1.0), "Sigmoid": (0.0, 1.0), "Tanh": (-1.0, 1.0)}
_MOST_PORTIONS = 32
_HARMLESS_STEPS = 1.01
"""How far a range may fall short. A Softmax with a scale of 1/256 ends one step below 1."""


class Calibration(NamedTuple):
    batches: Feeds
    extremes: bool | None
    """Whether each range should be the least and the greatest value on them. `None` if unknown."""


class Shared(NamedTuple):
    """The tensors that have one grid, as the input and the output of a MaxPool do."""

    grid: Grid
    tensors: dict[str, Extent]
    fixed: tuple[float, ...]

    def width(self, *also: float) -> float:
        """Return the width of the range that calibrating on these values would give."""
        ends = [0, *also, *(end for e in self.tensors.values() for end in (e.low, e.high))]
        symmetric = abs(sum(self.grid.ends)) <= 1
        return 2 * max(map(abs, ends)) if symmetric else max(ends) - min(ends)


def range_flaws(pairing: Pairing, walk: Walk, runs: Runs, calibration: Calibration) -> list[Flaw]:
    batches = calibration.batches
    if calibration.extremes is False:
        return []
    complete = are_the_same(runs.batches[: runs.given], batches)
    # Nearly always the batches that were walked show that nothing is amiss.
    if not (flaws := list(_wrong_ranges(pairing, walk, True))):
        return []
    if not complete:
        parts = list(portions(pairing, batches))
        complete = len(parts) <= _MOST_PORTIONS
        extents = [
            float_extents(pairing, part) for part in parts[: _MOST_PORTIONS if complete else 1]
        ]
        walk = replace(
            walk, extents={n: joined([e[n] for e in extents if n in e]) for n in extents[0]}
        )
        flaws = list(_wrong_ranges(pairing, walk, complete))
    if calibration.extremes or (complete and _fits_the_data(pairing, walk)):
        return flaws
    return list(_exceeded_ranges(pairing, walk))


def _fits_the_data(pairing: Pairing, walk: Walk) -> bool:
    """Whether most ranges are exactly those of this data, which then is what they came from."""
    fits = []
    for shared in _shared_grids(pairing, walk):
        if not (shared.fixed or all(extent.bounded for extent in shared.tensors.values())):
            low, high = shared.grid.ends
            extents = list(shared.tensors.values())
            # A range may be its first tensor's alone, and a zero point may be central by chance.
            widths = [shared.width(), max(0, extents[0].high) - min(0, extents[0].low)]
            widths += [max(0, extents[0].high)]  # where a Relu follows
            steps = [width / (high - low - unused) for width in widths for unused in (0, 1)]
            fits.append(any(math.isclose(s, shared.grid.scale, rel_tol=2e-5) for s in steps))
    return bool(fits) and sum(fits) >= len(fits) / 2


def _wrong_ranges(pairing: Pairing, walk: Walk, all_data: bool) -> Iterator[Flaw]:
    """Yield faults, given that the walk's data was calibrated on: `all_data`, or a part of it."""
    for shared in _shared_grids(pairing, walk):
        grid, width = shared.grid, shared.width(*shared.fixed)
        low, high = grid.range
        first = next(iter(shared.tensors))
        # A tensor of which a Relu leaves only zeros has no range, and gets a scale of 1.
        if all_data and grid.scale != 1 and 0 < walk.limit * width < high - low:
            yield _range_flaw(pairing, walk, FlawKind.QUANTIZER, Cause.RANGE_TOO_WIDE, first, grid)
            continue
        for name, extent in shared.tensors.items():
            if _clipping(pairing, name, extent, grid)[0] > walk.limit * grid.scale / EVEN_NOISE:
                yield _range_flaw(
                    pairing, walk, FlawKind.QUANTIZER, Cause.RANGE_TOO_NARROW, name, grid
                )
                break


def _exceeded_ranges(pairing: Pairing, walk: Walk) -> Iterator[Flaw]:
    """Yield the ranges that the data exceeds often, and at a cost."""
    for shared in _shared_grids(pairing, walk):
        for name, extent in shared.tensors.items():
            cost = _clipping(pairing, name, extent, shared.grid)[0]
            spread = variation(extent.sample) / math.sqrt(extent.sample.size)
            costly = cost > max(spread / 20, walk.limit * shared.grid.scale / EVEN_NOISE)
            if costly and is_often_exceeded(pairing, name, extent, shared.grid):
                yield _range_flaw(
                    pairing, walk, FlawKind.COLLAPSE, Cause.OUT_OF_RANGE, name, shared.grid
                )
                break


def is_often_exceeded(pairing: Pairing, name: str, extent: Extent, grid: Grid) -> bool:
    """Whether more numbers are clipped than calibration on data like this would leave."""
    return _clipping(pairing, name, extent, grid)[1] > 0.03 + 1.5 / math.sqrt(extent.numbers)


def _shared_grids(pairing: Pairing, walk: Walk) -> list[Shared]:
    grids: dict[Grid, dict[str, Extent]] = {}
    for name, twin in pairing.twins.items():
        extent = walk.extents.get(name)
        if isinstance(twin.rounding, Grid) and extent and math.isfinite(extent.largest):
            grids.setdefault(twin.rounding, {})[name] = extent
    return [
        Shared(grid, tensors, tuple(end for name in tensors for end in _given_ends(pairing, name)))
        for grid, tensors in grids.items()
    ]


def _given_ends(pairing: Pairing, name: str) -> tuple[float, ...]:
    """Return the ends of a range that a tensor may be given whatever the data."""
    network = pairing.original
    if not (node := network.producers.get(name)):
        return ()
    if node.op_type in ("Relu", "Clip"):  # which may be left to the range before it
        return _given_ends(pairing, node.input[0])
    if node.op_type.startswith("Gather") and node.input[0] in network.weights:
        table = network.array(node.input[0])  # its rows keep the whole table's scale
        return float(table.min()), float(table.max())
    return _FIXED.get(node.op_type, ())


def _clipping(pairing: Pairing, name: str, extent: Extent, grid: Grid) -> tuple[float, float]:
    """Return what clipping costs a tensor, and the share of its numbers that are clipped."""
    import numpy as np

    limits = clamp_after(pairing.original, name)
    sample, ends = (np.clip(x, *limits) for x in (extent.sample, [extent.low, extent.high]))
    beyond = np.abs(ends - grid.clipped(ends)).max()
    if beyond < _HARMLESS_STEPS * abs(grid.scale):
        return 0, 0
    clipped = grid.clipped(sample)
    cost = max(mean_distance(clipped, sample), beyond / math.sqrt(extent.numbers))
    share = float((np.abs(clipped - sample) > abs(grid.scale)).mean())
    return cost, share


def _range_flaw(
    pairing: Pairing, walk: Walk, kind: FlawKind, cause: Cause, name: str, grid: Grid
) -> Flaw:
    network, extent, (low, high) = pairing.original, walk.extents[name], grid.range
    nodes = [*filter(None, [network.producers.get(name)]), *network.consumers.get(name, [])]
    data = "the calibration data" if kind == FlawKind.QUANTIZER else "this data"
    evidence = (
        f"`{name}` is given the range {low:.3g} to {high:.3g}, and on {data} it runs from "
        f"{extent.low:.3g} to {extent.high:.3g}."
    )
    names, operators = tuple(n.name for n in nodes), tuple(n.op_type for n in nodes)
    return Flaw(kind, operators[0], cause, name, evidence, names, operators)
