"""The assertion of a script for wrong numbers: which output, which measure, and which limit.

Each measure exists only as the source that the script gets, so the error that a limit is chosen
from is the one that the script will compute.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantrepro.generate.source import long_literal
from quantrepro.judge.figures import RELATIVE_ERROR, RUINED

Array = NDArray[Any]

_CLEAR_GAP = 2
"""An error of this many times the expected one leaves room for a limit on both sides."""
_MOST_BELOW = 5
"""A limit is at most this many times under the error, as a fix may round otherwise than we do."""

_VECTORS = "got, wanted = (np.concatenate([np.ravel(y) for y in ys]){cast} for ys in (got, wanted))"
_NUMBERS = _VECTORS.format(cast=".astype(float)")
_ROWS = (
    "got, wanted = (np.concatenate([np.moveaxis(y, {axis}, -1).reshape(-1, y.shape[{axis}])"
    " for y in ys]).astype(float) for ys in (got, wanted))"
)
_FINITE = "got, wanted = got[np.isfinite(wanted)], wanted[np.isfinite(wanted)]"
_RELATIVE = "error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)"
_ASSERTION = """\
got, wanted = ([{output} for outputs in side] for side in (actual, expected))
np.testing.assert_([*map(np.shape, got)] == [*map(np.shape, wanted)], "the shapes differ")
{measure}
print(f"{name}: {{error:.6g}}", file=sys.stderr)
bug = ({symptom})
limit = {limit!r}  # {reason}
np.testing.assert_(error <= limit, f"{{bug}}. The error is {{error:.3g}}, over {{limit}}.")"""
_AS_TENSOR = {
    "tensor": "outputs[{}]",
    "sequence": "np.concatenate([np.ravel(y) for y in outputs[{}]])",
    "maps": "np.array([row[key] for row in outputs[{}] for key in sorted(row)])",
}


class Output(NamedTuple):
    """One output of one way to run the quantized model, with its value for each batch."""

    place: int
    kind: str
    """`tensor`, or `sequence` or `maps` for what was made into one vector."""
    got: Sequence[Array]
    wanted: Sequence[Array]


class Measured(NamedTuple):
    output: Output
    name: str
    source: str
    """Statements that turn `got` and `wanted` into `error`."""
    error: float


class Limit(NamedTuple):
    measured: Measured
    value: float
    reason: str

    def assertion(self, symptom: str) -> str:
        output, name, source, _ = self.measured
        return _ASSERTION.format(
            output=_AS_TENSOR[output.kind].format(output.place),
            measure=source,
            name=name,
            reason=self.reason,
            limit=self.value,
            symptom=long_literal(symptom),
        )


def given_limit(outputs: Sequence[Output], tolerance: float) -> Limit | None:
    """Return the limit of a user's tolerance, on the output that is furthest over it."""
    overall = [each for output in outputs for each in list(_measured(output))[:1]]
    numbers = [each for each in overall if each.name == RELATIVE_ERROR]
    worst = max(numbers or overall, key=lambda each: each.error, default=None)
    if worst and worst.error > tolerance:
        return Limit(worst, tolerance, f"it was {worst.error:.2g} with the bug")
    return None


def judged_limit(outputs: Sequence[Output], expected: float | None) -> Limit | None:
    """Return a limit between the error and the `expected` one. Earlier `outputs` are preferred.

    Where rounding itself does the harm, as in a collapse, the two are alike. The limit is then
    half of the error, by the first measure that shows an output as ruined.
    """
    measured = [each for output in outputs for each in _measured(output) if each.error]
    overall = [each for each in measured if each.name == RELATIVE_ERROR]
    for each in overall:
        if expected is not None and each.error >= _CLEAR_GAP * expected:
            return _between(each, expected)
    ruined = [each for each in measured if each.error > RUINED]
    worst = max(overall or measured, key=lambda each: each.error, default=None)
    if not (chosen := next(iter(ruined), worst)):
        return None
    if not ruined and chosen in overall and expected and chosen.error > 1.2 * expected:
        return _between(chosen, expected)
    limit = _rounded(min(chosen.error, 1) / 2)
    return Limit(chosen, limit, f"it was {chosen.error:.2g} with the bug")


def _between(measured: Measured, expected: float) -> Limit:
    error = min(measured.error, max(1, _CLEAR_GAP * expected))
    limit = _rounded(max(math.sqrt(expected * error), error / _MOST_BELOW))
    reason = f"it was {measured.error:.2g} with the bug"
    reason += f", and rounding explains about {expected:.1g}" if expected else ""
    return Limit(measured, limit, reason)


def _rounded(limit: float) -> float:
    return float(f"{limit:.2g}")


def _measured(output: Output) -> Iterator[Measured]:
    """Yield the error by each measure that can be 0 for this output, the plainest first."""
    alike = [y.shape for y in output.got] == [y.shape for y in output.wanted]
    for name, source in _measures(output.wanted):
        if _error(source, output.wanted, output.wanted) == 0:
            error = _error(source, output.got, output.wanted) if alike else math.inf
            yield Measured(output, name, source, math.inf if math.isnan(error) else error)


def _error(source: str, got: Sequence[Array], wanted: Sequence[Array]) -> float:
    names: dict[str, Any] = {"np": np, "got": got, "wanted": wanted}
    try:
        with np.errstate(all="ignore"):
            exec(source, names)
    except ValueError:  # its axis has another length in another batch, or none
        return math.nan
    return float(names["error"])


def _measures(wanted: Sequence[Array]) -> Iterator[tuple[str, str]]:
    if wanted[0].dtype.kind not in "iuf":
        differing = "error = np.mean(got != wanted)"
        yield "share of labels that differ", f"{_VECTORS.format(cast='')}\n{differing}"
        return
    vectors = _NUMBERS if all(np.isfinite(y).all() for y in wanted) else f"{_NUMBERS}\n{_FINITE}"
    yield RELATIVE_ERROR, f"{vectors}\n{_RELATIVE}"
    if not any(y.any() for y in wanted):
        yield "largest difference", f"{vectors}\nerror = abs(got - wanted).max(initial=0)"
        return
    spread = "error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted - wanted.mean())"
    yield "error over the spread", f"{vectors}\n{spread}"
    rank = wanted[0].ndim
    for axis in range(rank - 1, 0, -1):
        rows = _ROWS.format(axis=axis)
        each = "np.linalg.norm(got - wanted, axis=0) / np.linalg.norm(wanted, axis=0)"
        yield "worst column's relative error", f"{rows}\nerror = max({each})"
    if rank:
        centred = "got, wanted = (y - y.mean(1, keepdims=True) for y in (got, wanted))"
        yield "error without each row's offset", f"{_ROWS.format(axis=-1)}\n{centred}\n{_RELATIVE}"
