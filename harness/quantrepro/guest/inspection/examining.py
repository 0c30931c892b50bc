"""From two models and their outputs to one of three answers: a fault, a collapse, or neither."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Callable, NamedTuple, Sequence

from quantrepro.guest.inspection.collapses import accumulated_collapse, confirmed_collapse
from quantrepro.guest.inspection.faults import SATURATION
from quantrepro.guest.inspection.network import Feeds, Network
from quantrepro.guest.inspection.output_kinds import output_kinds
from quantrepro.guest.inspection.pairing import Pairing
from quantrepro.guest.inspection.ranges import exceeded_ranges, fits_the_data, wrong_ranges
from quantrepro.guest.inspection.reruns import float_extents, healed, simulated
from quantrepro.guest.inspection.rounding import HALF, Grid
from quantrepro.guest.inspection.suspects import Suspect
from quantrepro.guest.inspection.walking import (
    LEAST_FAULT,
    Walk,
    walk_through,
)
from quantrepro.guest.inspection.whole_runs import first_changed_by_optimizer, follows_a_near_tie
from quantrepro.judge.closeness import RUINED, Closeness, closeness
from quantrepro.judge.comparison import Outputs
from quantrepro.judge.observation import (
    COLLAPSE,
    KERNEL,
    OPTIMIZER,
    QUANTIZER,
    UNKNOWN,
    Diagnosis,
    Flaw,
)

_MOST_WALKED = 1_000_000
"""How many input numbers are taken through the steps. A token counts for the vector it becomes."""
_MOST_WORK = 40_000_000
"""Those numbers times the steps. A deep model takes fewer batches, and always one."""
_NUMBERS_IN_A_TOKEN = 384
_MOST_BATCHES = 64
_WORSE = 1.2
_LEAST_CHANGE, _MOST_CHANGE = 0.02, 0.2
"""Bounds on what two honest runs of one quantized model are allowed to differ by."""
_SENTINEL = 1e8
"""A larger value is a mask's, which does the same when the converter cuts it short."""


class Calibration(NamedTuple):
    batches: Feeds
    extremes: bool | None
    """Whether each range should be the least and the greatest value on them. `None` if unknown."""


class Runs(NamedTuple):
    batches: Feeds
    actual: Outputs
    expected: Outputs
    given: int
    """How many of the batches are the user's. One at another shape may follow them."""


@dataclass
class Examination:
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    remarks: list[str] = field(default_factory=list)
    ordinary: float = _MOST_CHANGE
    """The relative error by which another honest run of the quantized model could differ."""


def examine(
    original: Network,
    quantized: Network,
    runs: Runs,
    real: Closeness,
    calibration: Calibration,
    run_both: Callable[[Feeds], tuple[Outputs, Outputs]],
    tolerance: float | None = None,
) -> Examination:
    """`real` is how close the outputs came. `run_both` runs the two models on other batches.

    If the two models are one, the expected outputs are its own with graph optimization off.
    """
    import numpy as np

    with np.errstate(all="ignore"):
        return _Examiner(original, quantized, runs, real, run_both).examine(calibration, tolerance)


class _Examiner:
    def __init__(
        self,
        original: Network,
        quantized: Network,
        runs: Runs,
        real: Closeness,
        run_both: Callable[[Feeds], tuple[Outputs, Outputs]],
    ) -> None:
        self.pairing, self.kinds = Pairing(original, quantized), output_kinds(original)
        self.alone = original is quantized
        self.real = real
        self.given = runs.batches[: runs.given]
        self.runs = self._affordable(runs, run_both)

    def examine(self, calibration: Calibration, tolerance: float | None) -> Examination:
        pairing, runs, real = self.pairing, self.runs, self.real
        walk = walk_through(pairing, runs.batches, runs.given, thorough=bool(real.lost))
        found = Examination(ordinary=self._ordinary(walk))
        ranges = [] if self.alone else self._range_flaws(walk, calibration)
        harmful = self._harmful(walk) if walk.faults else []
        harmless = [flaw for flaw in walk.faults if flaw not in harmful]
        order = {name: number for number, name in enumerate(pairing.twins)}
        faults = [*ranges, *harmful]
        faults = sorted(faults, key=lambda flaw: (flaw.kind == COLLAPSE, order[flaw.tensor]))
        # A wrong graph can look like a collapse. A kernel cannot, as suspects are tried in float.
        written = [flaw for flaw in faults if flaw.kind not in (OPTIMIZER, KERNEL)]
        collapse = None if written else confirmed_collapse(pairing, walk, real, self._simulate)
        flaws = [collapse] if collapse else written
        flaws += [flaw for flaw in faults if flaw.kind in (OPTIMIZER, KERNEL)]
        if not (flaws or harmless):
            # Without a float model, a tolerance limits just what the optimizer may change.
            asked = tolerance if self.alone and tolerance is not None else math.inf
            flaws = self._whole_run_faults(walk, min(found.ordinary, asked))
        for flaw in _merged(harmless)[:1]:
            found.remarks.append(
                f"At `{flaw.tensor}` {flaw.summary}, but the outputs are little the worse for it."
            )
        if pairing.half and not flaws:
            found.remarks += _hidden_overflows(walk)[:1]
        if walk.stopped:
            found.remarks.append(f"The check of each node had to stop at {walk.stopped[:300]}.")
        if real.lost and not flaws:
            flaws = [accumulated_collapse(pairing, walk, real)]
            if self.alone or walk.stopped or math.isinf(real.error):
                kind = OPTIMIZER if self.alone else UNKNOWN
                flaws = [Flaw(kind, "the outputs", "", real.lost[0].output, "")]
        found.diagnosis.flaws = _merged(flaws)
        limit = RUINED if tolerance is None else tolerance
        diverging = [name for name, drift in walk.drifts.items() if drift > limit]
        tensor = next(iter([*diverging, *(flaw.tensor for flaw in flaws)]), None)
        if step := next((step for step in pairing.steps if step.tensor == tensor), None):
            found.diagnosis.tensor, found.diagnosis.operator = tensor, step.node.op_type
        return found

    def _closeness(self, actual: Outputs, expected: Outputs | None = None) -> Closeness:
        return closeness(actual, expected or self.runs.expected, self.kinds, self.runs.batches)

    def _affordable(self, runs: Runs, run_both: Callable[[Feeds], tuple[Outputs, Outputs]]) -> Runs:
        """Return all the batches or, if they are too many, those that went worst."""
        if len(self._within_budget(runs.batches)) == len(runs.batches) and _fits(runs.batches[0]):
            return runs
        errors = [
            closeness([actual], [expected], self.kinds, [batch]).severity
            for batch, actual, expected in zip(*runs[:3])
        ]
        worst = sorted(range(runs.given), key=lambda number: -errors[number])
        chosen = sorted(worst[: len(self._within_budget([runs.batches[n] for n in worst]))])
        added = range(runs.given, len(errors))
        chosen += [number for number in added if errors[number] > _WORSE * errors[worst[0]]]
        batches = [runs.batches[number] for number in chosen]
        actual, expected = ([side[n] for n in chosen] for side in (runs.actual, runs.expected))
        given = sum(number < runs.given for number in chosen)
        if not all(map(_is_same, cut := list(map(self._fewer_rows, batches)), batches)):
            with suppress(Exception):  # an axis may be symbolic in name only
                return Runs(cut, *run_both(cut), given)
        return Runs(batches, actual, expected, given)

    def _within_budget(self, batches: Feeds) -> Feeds:
        """Return the first batches, and at least one."""
        left = min(_MOST_WALKED, _MOST_WORK // max(1, len(self.pairing.steps)))
        for count, batch in enumerate(batches[:_MOST_BATCHES]):
            left -= _cost(batch)
            if count and left < 0:
                return batches[:count]
        return batches[:_MOST_BATCHES]

    def _fewer_rows(self, batch: Any) -> Any:
        declared = {value.name: value for value in self.pairing.original.proto.graph.input}
        axes = [declared[name].type.tensor_type.shape.dim for name in batch]
        rows = {value.shape[0] for value in batch.values() if value.ndim > 1}
        if _fits(batch) or len(rows) != 1 or any(len(a) > 1 and a[0].dim_value > 0 for a in axes):
            return batch
        count = rows.pop()
        stride = -(-_cost(batch) // _MOST_WALKED)
        return {n: v[::stride] if v.shape[:1] == (count,) else v for n, v in batch.items()}

    def _ordinary(self, walk: Walk) -> float:
        if self.alone:
            noise = math.sqrt(sum(noise**2 for noise in walk.noises.values()))
            return min(max(4 * noise, _LEAST_CHANGE), _MOST_CHANGE)
        if walk.outputs is None:
            return RUINED
        noise = max(walk.noises.get(name, _LEAST_CHANGE) for name in self.pairing.original.outputs)
        return min(LEAST_FAULT * max(self._closeness(walk.outputs).error, noise), RUINED)

    def _range_flaws(self, walk: Walk, calibration: Calibration) -> list[Flaw]:
        pairing, given = self.pairing, self.runs.batches[: self.runs.given]
        if calibration.extremes is False or not any(
            isinstance(twin.rounding, Grid) for twin in pairing.twins.values()
        ):
            return []
        batches, calibrated = calibration.batches, walk
        if len(batches) != len(self.given) or not all(map(_is_same, batches, self.given)):
            given = [b for b in self._within_budget(batches) if _fits(b)] or [
                self._fewer_rows(batches[0])
            ]
            calibrated = replace(walk, extents=float_extents(pairing, given))
        complete = len(given) == len(batches) and all(map(_is_same, given, batches))
        if calibration.extremes or (complete and fits_the_data(pairing, calibrated)):
            return list(wrong_ranges(pairing, calibrated, complete))
        return list(exceeded_ranges(pairing, calibrated))

    def _harmful(self, walk: Walk) -> list[Flaw]:
        """Return the steps' faults, unless mending them would leave the outputs as they are."""
        if self.alone or walk.outputs is None:
            return walk.faults if self.real.severity else []
        try:
            mended = healed(self.pairing, self.runs.batches, walk.allowed)
        except Exception:  # a step of the wrong shape or type cannot be stood in for
            return walk.faults
        ordinary = min(self._closeness(mended).severity, RUINED)
        real = self._closeness(self.runs.actual).severity
        moved = self._closeness(walk.outputs, mended).severity
        if moved <= ordinary / 2 and real <= _WORSE * ordinary:
            return []
        # On such a CPU nearly every model has some sums cut, and most are none the worse for it.
        return [f for f in walk.faults if f.cause != SATURATION or real > LEAST_FAULT * ordinary]

    def _simulate(self, suspects: Sequence[Suspect]) -> Closeness:
        return self._closeness(simulated(self.pairing, self.runs.batches, suspects))

    def _whole_run_faults(self, walk: Walk, limit: float) -> list[Flaw]:
        """Every step is right. Is the model too, when it is run as a whole?"""
        runs = self.runs
        if self.alone:
            change = self.real.error
        elif walk.outputs is None or self._closeness(runs.actual).error <= limit:
            return []
        elif limit >= RUINED:
            return []  # node by node it is far off too, and rounding takes any two runs apart
        else:
            change = self._closeness(runs.actual, walk.outputs).error
        if not change > limit / (1 if self.alone else 2):
            return []
        if first := first_changed_by_optimizer(self.pairing, walk, runs.batches, limit / 2):
            step, cause = first
            if follows_a_near_tie(self.pairing, step, runs.batches):
                return []
            said = f"Graph optimization changes the outputs by {change:.2g}, from this node on."
            name, operator = step.node.name, step.node.op_type
            return [Flaw(OPTIMIZER, operator, cause, step.tensor, said, (name,), (operator,))]
        said = f"Run as a whole it is {change:.2g} away from its nodes run one by one."
        kind, cause = (OPTIMIZER, "") if self.alone else (KERNEL, "only the whole model goes wrong")
        return [Flaw(kind, "the outputs", cause, self.kinds[0].name, said)]


def _hidden_overflows(walk: Walk) -> list[str]:
    return [
        f"`{name}` reaches {extent.largest:.2g}, which float16 cannot hold. On a CPU, ORT computes "
        "most float16 nodes in float32. On a GPU it would overflow."
        for name, extent in walk.extents.items()
        if HALF.largest < extent.largest < _SENTINEL
    ]


def _merged(flaws: Sequence[Flaw]) -> list[Flaw]:
    """Return one of each sort, with the nodes of all of that sort."""
    sorts: dict[tuple[str, ...], list[Flaw]] = {}
    for flaw in flaws:
        whose = flaw.operator if flaw.kind == QUANTIZER or not flaw.cause else ""
        sorts.setdefault((flaw.kind, flaw.cause, whose), []).append(flaw)
    merged = []
    for first, *others in sorts.values():
        more = f" The same goes for {len(others)} more node{'s' * (len(others) > 1)}."
        nodes = tuple(name for flaw in (first, *others) for name in flaw.nodes)
        operators = tuple(name for flaw in (first, *others) for name in flaw.operators)
        evidence = first.evidence + (more if others else "")
        merged.append(replace(first, evidence=evidence, nodes=nodes, operators=operators))
    return merged


def _is_same(batch: Any, other: Any) -> bool:
    return all(value is other.get(name) for name, value in batch.items())


def _cost(batch: Any) -> int:
    tokens = [
        value.size for value in batch.values() if value.dtype.kind in "iu" and value.itemsize > 1
    ]
    return int(sum(v.size for v in batch.values()) + _NUMBERS_IN_A_TOKEN * max(tokens, default=0))


def _fits(batch: Any) -> bool:
    return _cost(batch) <= _MOST_WALKED
