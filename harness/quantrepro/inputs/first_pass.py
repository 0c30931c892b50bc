"""What a decoder takes besides its tokens: an empty cache, a mask and positions."""

from collections.abc import Sequence

import numpy as np
import onnx

from quantrepro.guest.decoders import LENGTH_AXIS, MASKS, POSITIONS, SWITCH, Decoder, grows
from quantrepro.inputs.declared import Batch, Input, inputs_of


class FirstPass:
    """For a model that is no decoder, it has no `inputs` and completes nothing."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.decoder = decoder = Decoder.of(model.graph)
        self._declared = {each.name: each for each in inputs_of(model)}
        caches = decoder.caches if decoder else ()
        merged = SWITCH in self._declared
        self.from_the_encoder = [name for name in caches if not (grows(name) or merged)]
        """The part of the cache that cannot be empty, in a model that only takes later steps."""
        known = [*caches, *MASKS, *POSITIONS, SWITCH] if decoder else []
        self.inputs = [n for n in known if n in self._declared and n not in self.from_the_encoder]
        """Those that `completed` can fill in."""

    @property
    def takes_one_token(self) -> bool:
        """Whether it is the half of a decoder that takes later steps, and no first pass."""
        axes = self._declared[self.decoder.tokens].axes if self.decoder else None
        return bool(self.from_the_encoder or (axes and axes[-1] == 1))

    def length_axes(self) -> set[str]:
        """Return the names of the cache's inputs, and of the axes along which it grows."""
        caches: Sequence[Input] = [self._declared[name] for name in self.inputs]
        axes = (str(each.axes[LENGTH_AXIS]) for each in caches if each.axes and each.axes[2:])
        return {*self.inputs, *axes}

    def completed(self, batch: Batch) -> Batch:
        """Return the batch with each of the `inputs` that it lacks."""
        if not self.decoder or (tokens := batch[self.decoder.tokens]).ndim != 2:
            return batch
        rows, length = tokens.shape
        given = (batch[n] for n in self.decoder.caches if n in batch and grows(n))
        past = next((cache.shape[LENGTH_AXIS] for cache in given), 0)
        mask = next((batch[n] for n in MASKS if n in batch), np.ones((rows, past + length), int))
        positions = np.maximum(mask.astype(int).cumsum(1) - 1, 0)[:, -length:]
        filled = dict(batch)
        for declared in (self._declared[name] for name in self.inputs if name not in batch):
            axes = declared.axes or ()
            if declared.name in MASKS:
                value = mask
            elif declared.name in POSITIONS:
                value = positions if axes[1:] else positions[0]
            elif declared.name == SWITCH:
                value = np.full([1] * len(axes), past > 0)
            else:
                value = np.zeros(_empty_shape(axes, rows))
            filled[declared.name] = value.astype(declared.dtype)
        return {name: filled[name] for name in self._declared if name in filled}


def _empty_shape(axes: Sequence[int | str], rows: int) -> list[int]:
    shape = [axis if isinstance(axis, int) else rows for axis in axes]
    shape[LENGTH_AXIS] = 0
    return shape
