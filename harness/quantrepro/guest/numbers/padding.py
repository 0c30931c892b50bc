"""Finding the input that marks padding, by what the model does with it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable, Mapping

from quantrepro.guest.numbers.measures import Padding, distance
from quantrepro.guest.numbers.network import Feeds, Network
from quantrepro.guest.outputs import Outputs, flattened

_UNCHANGED = 1e-3


def padding_of(network: Network, batches: Feeds, outputs: Outputs) -> Padding | None:
    """Return the input of zeros and ones under which the model ignores its other inputs.

    Segment numbers look just like a mask, and masks differ in whether 0 or 1 marks the padding.
    """
    names = [name for name in batches[0] if _may_mark_padding(name, batches, outputs)]
    if not names:
        return None
    with suppress(Exception):  # a model that refuses such inputs is judged at every position
        run = network.load(network.piece(network.outputs), batches)
        for name in names:
            batch = max(batches, key=lambda each: each[name].shape[1])
            [declared] = [value for value in network.proto.graph.input if value.name == name]
            rows = next((axis.dim_value for axis in declared.type.tensor_type.shape.dim), 0)
            probe = _MaskProbe(run, batch, name, rows if rows > 0 else 2)
            # A causal model ignores the end anyway, and fused attention takes padding only there.
            for at_start, real in (True, 1), (False, 1), (False, 0), (True, 0):
                if probe.hides(at_start, real):
                    return Padding(name, real)
    return None


def _may_mark_padding(name: str, batches: Feeds, outputs: Outputs) -> bool:
    import numpy as np

    masks = [batch[name] for batch in batches]
    return (
        all(getattr(mask, "ndim", 0) == 2 and mask.dtype.kind in "biuf" for mask in masks)
        and any(getattr(value, "shape", ())[:2] == masks[0].shape for value in outputs[0])
        and np.unique(flattened(masks)).tolist() == [0, 1]
    )


class _MaskProbe:
    """Runs a batch's first row with other tokens in one half, and watches the other half."""

    def __init__(
        self, run: Callable[[Feeds], Outputs], batch: Mapping[str, Any], name: str, rows: int
    ) -> None:
        self.run, self.batch, self.name, self.rows = run, batch, name, rows

    def hides(self, at_start: bool, real: int) -> bool:
        """Whether a half counts where it is marked as `real`, and only there."""
        import numpy as np

        length = self.batch[self.name].shape[1]
        half = (np.arange(length) < length // 2) == at_start
        hidden, shown = np.where(half, 1 - real, real), np.full(length, real)
        return self._influence(half, hidden) < _UNCHANGED * self._influence(half, shown)

    def _influence(self, half: Any, mask: Any) -> float:
        """Return how far the outputs outside `half` move when the inputs within it change."""
        # Rows of one batch share the ranges of dynamic quantization, and separate runs do not.
        orders = [[False], [True]] if self.rows == 1 else [[False] + [True] * (self.rows - 1)]
        runs = self.run([self._feeds(half, mask, changed) for changed in orders])
        return sum(
            distance(before[0, ~half], after[-1, ~half])
            for before, after in zip(runs[0], runs[-1])
            if getattr(before, "shape", ())[:2] == (self.rows, len(half))
        )

    def _feeds(self, half: Any, mask: Any, changed: list[bool]) -> dict[str, Any]:
        import numpy as np

        feeds, own, places = dict(self.batch), self.batch[self.name], np.arange(len(half))
        mirrored = np.where(half, places[::-1], places)
        for name, value in self.batch.items():
            if value.shape[:2] == own.shape:
                feeds[name] = np.stack([value[0, mirrored if each else places] for each in changed])
            elif value.shape[:1] == own.shape[:1]:
                feeds[name] = value[:1].repeat(len(changed), 0)
        feeds[self.name] = np.tile(mask, (len(changed), 1)).astype(own.dtype)
        return feeds
