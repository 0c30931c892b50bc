"""The pass that shortens axes, by slicing weights and data.

Nothing tells which axes must stay equal. So it guesses: axes of the same length, then fewer.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from quantrepro.reduce import inference, surgery
from quantrepro.reduce.reproducer import Array, Reproducer, Step, Trace

Shorten = Callable[[int], int]
Rewrite = Callable[[int, Mapping[int, int]], int]
"""Gives the new entry of a shape, from the old one and each old length's new one."""
_HIGHEST_RANK = 8


class Axis(NamedTuple):
    tensor: str
    number: int
    length: int
    """The longest that it has in any sample."""
    symbol: str | None = None
    dynamic: bool = False


def shrink_dimensions(current: Reproducer, trace: Trace) -> Iterator[Step]:
    listed = {int(n) for arrays in _shapes(current).values() for a in arrays for n in a.ravel()}
    for group in _groups(list(_axes(current))):
        lengths = {axis.length for axis in group}
        rewrites: list[Rewrite | None] = [_same] if lengths & listed else []
        rewrites += [_multiple] * any(n > m and n % m == 0 for n in listed for m in lengths)
        for shorten in _shortenings(max(axis.length for axis in group)):
            for rewrite in [*rewrites, None]:
                for tail in (False, True):
                    yield partial(_shrink, current, group, shorten, tail=tail, rewrite=rewrite)


def _axes(current: Reproducer) -> Iterator[Axis]:
    shapes = _shapes(current)
    for value in surgery.fed_inputs(current.model):
        name = surgery.name_of(value)
        lengths = zip(*(sample[name].shape for sample in current.samples), strict=False)
        for number, length in enumerate(map(max, lengths)):
            declared = ir.SymbolicDim(None) if value.shape is None else value.shape[number]
            if isinstance(declared, int):
                yield Axis(name, number, length)
            else:
                yield Axis(name, number, length, declared.value, dynamic=True)
    for name, tensor in surgery.constants(current.model).items():
        if name not in shapes or name in current.unused:
            yield from (Axis(name, *pair) for pair in enumerate(tensor.shape.numpy()))


def _shapes(current: Reproducer) -> dict[str, list[Array]]:
    """Return the tensors that may hold the lengths of axes, as a Reshape's second operand does."""
    constants = surgery.constants(current.model).items()
    found = {name: [t.numpy()] for name, t in constants if t.size <= _HIGHEST_RANK}
    found |= {name: [sample[name] for sample in current.samples] for name in current.samples[0]}
    return {
        name: arrays
        for name, arrays in found.items()
        if all(a.dtype == np.int64 and a.ndim <= 1 and a.size <= _HIGHEST_RANK for a in arrays)
    }


def _groups(axes: Sequence[Axis]) -> list[tuple[Axis, ...]]:
    """Sets of axes to shorten together. Those that share a symbol always go together."""

    def by(key: Callable[[Axis], Hashable]) -> list[list[Axis]]:
        found = defaultdict(list)
        for axis in sorted(long, key=lambda axis: -axis.length):
            found[key(axis)].append(axis)
        return list(found.values())

    def closed(group: Sequence[Axis]) -> tuple[Axis, ...]:
        symbols = {axis.symbol for axis in group} - {None}
        return tuple(axis for axis in long if axis in group or axis.symbol in symbols)

    long = [axis for axis in axes if axis.length > 1]
    lengths = by(lambda axis: axis.length)
    groups: list[Sequence[Axis]] = [long, [axis for axis in long if axis.dynamic], *lengths]
    groups += [a + b for a, b in combinations(lengths, 2) if a[0].length % b[0].length == 0]
    groups += by(lambda axis: (axis.length, axis.number))
    groups += [pair for same in lengths for pair in combinations(same, 2)]
    groups += [[axis] for axis in long]
    return list(dict.fromkeys(closed(group) for group in groups if group))


def _shortenings(longest: int) -> Iterator[Shorten]:
    """To 1 and to 2; then by a half, by a quarter and so on, down to by one."""
    yield from (partial(min, length) for length in (1, 2) if length < longest // 2)
    for shift in range(1, longest.bit_length()):
        yield partial(_less, shift)


def _less(shift: int, length: int) -> int:
    return length - (length >> shift)


def _shrink(
    current: Reproducer,
    group: Sequence[Axis],
    shorten: Shorten,
    *,
    tail: bool,
    rewrite: Rewrite | None,
) -> Reproducer | None:
    """Keep the head or the `tail` of each axis. `rewrite` also changes the shapes that name it."""
    shapes = _shapes(current) if rewrite else {}
    axes = defaultdict[str, list[int]](list)
    for axis in group:
        if axis.tensor not in shapes:
            axes[axis.tensor].append(axis.number)
    lengths = {axis.length: shorten(axis.length) for axis in group}

    def changed(name: str, array: Array) -> Array:
        if rewrite and name in shapes:
            entries = [rewrite(int(entry), lengths) for entry in array.flat]
            return np.array(entries, array.dtype).reshape(array.shape)
        return _sliced(array, axes[name], shorten, tail=tail)

    model, fed = current.model.clone(), {}
    for value in surgery.values(model):
        name, tensor = surgery.name_of(value), surgery.constant_of(value)
        if name not in axes and name not in shapes:
            continue
        if tensor is not None:
            _set_weight(value, changed(name, tensor.numpy()))
        elif value.graph is model.graph:
            fed[name] = [changed(name, sample[name]) for sample in current.samples]
            _resize(value, fed[name][0])
    if shapes or not all(axis.dynamic for axis in group):
        inference.redeclare(model)
    candidate = current.with_model(model, fed)
    return candidate if candidate.flaws <= current.flaws else None


def _sliced(array: Array, axes: Sequence[int], shorten: Shorten, *, tail: bool) -> Array:
    window = [slice(None)] * array.ndim
    for axis in axes:
        if axis < array.ndim:  # two subgraphs may use one name for different tensors
            old, new = array.shape[axis], shorten(array.shape[axis])
            window[axis] = slice(old - new, old) if tail else slice(new)
    return np.array(array[tuple(window)])


def _same(entry: int, lengths: Mapping[int, int]) -> int:
    return lengths.get(entry, entry)


def _multiple(entry: int, lengths: Mapping[int, int]) -> int:
    """For a shape that merges axes."""
    for old, new in lengths.items():
        if entry > 0 and entry % old == 0:
            return entry // old * new
    return entry


def _set_weight(value: ir.Value, array: Array) -> None:
    surgery.set_constant(value, ir.tensor(array))
    _resize(value, array)
    for node, operand in value.uses():
        if operand == 1 and "kernel_shape" in node.attributes and "Conv" in node.op_type:
            node.attributes["kernel_shape"] = ir.AttrInt64s("kernel_shape", array.shape[2:])


def _resize(value: ir.Value, array: Array) -> None:
    if value.shape is not None:
        pairs = zip(value.shape, array.shape, strict=False)
        value.shape = ir.Shape([new if isinstance(old, int) else old for old, new in pairs])
