"""A data set as a model takes it, with its labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from quantrepro.guest.files import samples_in
from quantrepro.inputs.declared import Batch


@dataclass(frozen=True)
class Samples:
    batches: Sequence[Batch]
    labels: Sequence[NDArray[Any]] = ()
    """For each batch, one for each row, if the data has any."""
    notes: Sequence[str] = ()
    """What the user should know of how it was read."""

    @classmethod
    def labelled(
        cls, batches: Sequence[Batch], labels: NDArray[Any] | None, notes: Sequence[str] = ()
    ) -> "Samples":
        """`labels` has one for each row of each batch, in order."""
        parts, start = [], 0
        for batch in batches if labels is not None else ():
            assert labels is not None
            parts.append(labels[start : (start := start + samples_in(batch))])
        return cls(batches, parts, notes)

    @property
    def count(self) -> int:
        return sum(map(samples_in, self.batches))

    def only(self, numbers: Iterable[int]) -> "Samples":
        chosen = list(numbers)
        labels = [self.labels[number] for number in chosen if self.labels]
        return replace(self, batches=[self.batches[number] for number in chosen], labels=labels)
