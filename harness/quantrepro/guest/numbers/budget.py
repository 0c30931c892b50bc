"""Choosing as much of the data as can be taken through the steps."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from quantrepro.guest.files import cost_of
from quantrepro.guest.numbers.closeness import Closeness, closeness
from quantrepro.guest.numbers.measures import OutputKind
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.outputs import Outputs

RunBoth = Callable[[Feeds], Tuple[Outputs, Outputs]]
"""Gives the actual and the expected outputs of other batches."""

_MOST_WALKED = 1_000_000
"""How many input numbers are taken through the steps. A token counts for the vector it becomes."""
_MOST_WORK = 40_000_000
"""Those numbers times the steps. A deep model takes fewer batches, and always one."""
_MOST_BATCHES = 64
_CLEARLY_WORSE = 1.2


class Runs(NamedTuple):
    batches: Feeds
    actual: Outputs
    expected: Outputs
    given: int
    """How many of the batches are the user's. One at another shape may follow them."""
    kinds: Sequence[OutputKind]

    def closeness(self, actual: Outputs, expected: Outputs | None = None) -> Closeness:
        return closeness(actual, expected or self.expected, self.kinds, self.batches)

    def only(self, numbers: Sequence[int]) -> Runs:
        return self._replace(
            batches=[self.batches[number] for number in numbers],
            actual=[self.actual[number] for number in numbers],
            expected=[self.expected[number] for number in numbers],
            given=sum(number < self.given for number in numbers),
        )


def affordable(pairing: Pairing, runs: Runs, run_both: RunBoth) -> Runs:
    """Return all the batches or, if they are too many, those that went worst."""
    if len(next(portions(pairing, runs.batches))) < len(runs.batches):
        each = (runs.only([number]) for number in range(len(runs.batches)))
        errors = [one.closeness(one.actual).severity for one in each]
        worst = sorted(range(runs.given), key=lambda number: -errors[number])
        chosen = sorted(worst[: len(next(portions(pairing, runs.only(worst).batches)))])
        added = range(runs.given, len(errors))
        runs = runs.only(
            [*chosen, *(n for n in added if errors[n] > _CLEARLY_WORSE * errors[worst[0]])]
        )
    cut = [_fewer_rows(pairing, batch) for batch in runs.batches]
    if not are_the_same(cut, runs.batches):
        with suppress(Exception):  # an axis may be symbolic in name only
            return Runs(cut, *run_both(cut), runs.given, runs.kinds)
    return runs


def portions(pairing: Pairing, batches: Feeds) -> Iterator[Feeds]:
    """Yield the batches in order, as many at a time as the budget allows."""
    start, spent = 0, 0
    most = min(_MOST_WALKED, _MOST_WORK // max(1, len(pairing.steps)))
    for number, batch in enumerate(batches):
        spent += cost_of(batch)
        if number > start and (spent > most or number - start == _MOST_BATCHES):
            yield batches[start:number]
            start, spent = number, cost_of(batch)
    yield batches[start:]


def are_the_same(batches: Feeds, others: Feeds) -> bool:
    pairs = ((value, other.get(n)) for b, other in zip(batches, others) for n, value in b.items())
    return len(batches) == len(others) and all(value is other for value, other in pairs)


def _fewer_rows(pairing: Pairing, batch: Mapping[str, Any]) -> Mapping[str, Any]:
    declared = {value.name: value for value in pairing.original.proto.graph.input}
    axes = [declared[name].type.tensor_type.shape.dim for name in batch]
    rows = {value.shape[:1] for value in batch.values() if value.ndim > 1}
    stride = -(-cost_of(batch) // _MOST_WALKED)
    if stride < 2 or len(rows) != 1 or any(len(a) > 1 and a[0].dim_value > 0 for a in axes):
        return batch
    return {name: v[::stride] if v.shape[:1] in rows else v for name, v in batch.items()}
