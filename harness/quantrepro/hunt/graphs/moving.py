"""Pieces that move numbers about, and compute none."""

import math
from collections.abc import Sequence

from onnx import TensorProto

from quantrepro.hunt.graphs.builder import (
    UNKNOWN,
    Builder,
    Shape,
    Tensor,
    Unfit,
    fixed,
    least,
    resized,
    with_size,
)
from quantrepro.hunt.graphs.pieces import ANY_RANK, piece


def _product(sizes: Shape) -> int:
    return math.prod(sizes) if min(sizes, default=1) > 0 else UNKNOWN


def _axis(b: Builder, x: Tensor) -> int:
    return b.between(0, x.rank - 1)


def with_rank(b: Builder, x: Tensor, rank: int) -> Tensor:
    """Return `x` with axes added in front, or with its last ones merged."""
    if rank >= x.rank:
        added = list(range(rank - x.rank))
        shape = (*[1] * len(added), *x.shape)
        return b.with_list("Unsqueeze", x, shape, axes=added) if added else x
    shape = (*x.shape[: rank - 1], _product(x.shape[rank - 1 :]))
    return b.node("Reshape", [x, b.ints([*[0] * (rank - 1), -1])], shape)


def permuted(b: Builder, x: Tensor, order: Sequence[int]) -> Tensor:
    reverses = list(order) == list(range(x.rank))[::-1]
    shape = tuple(x.shape[axis] for axis in order)
    return b.node("Transpose", [x], shape, perm=b.maybe(order) if reverses else order)


@piece("Transpose")
def transpose(b: Builder, x: Tensor) -> Tensor:
    return permuted(b, x, b.random.sample(range(x.rank), x.rank))


@piece("Reshape")
def reshape(b: Builder, x: Tensor) -> Tensor:
    if min(x.shape) < 0:
        return with_rank(b, x, b.between(1, max(1, x.rank - 1))) if x.rank > 1 else flatten(b, x)
    left, shape = math.prod(x.shape), []
    for _ in range(b.between(0, 3)):
        shape.append(b.one_of(*(n for n in range(1, 9) if not left % n)))
        left //= shape[-1]
    asked = b.ints([*shape, b.one_of(left, -1)])
    return b.node("Reshape", [x, asked], (*shape, left), allowzero=b.maybe(0, 1, since=14))


@piece("Flatten")
def flatten(b: Builder, x: Tensor) -> Tensor:
    axis = b.between(0, x.rank)
    shape = (_product(x.shape[:axis]), _product(x.shape[axis:]))
    spelt = b.maybe(1) if axis == 1 else axis if axis == x.rank else b.spelt(axis, x.rank)
    return b.node("Flatten", [x], shape, axis=spelt)


@piece("Unsqueeze", ranks=ANY_RANK[:-1])
def unsqueeze(b: Builder, x: Tensor) -> Tensor:
    axis = b.between(0, x.rank)
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    return b.with_list("Unsqueeze", x, shape, axes=[b.spelt(axis, len(shape))])


@piece("Squeeze", ranks=ANY_RANK[1:-1])
def squeeze(b: Builder, x: Tensor) -> Tensor:
    x = x if 1 in x.shape else unsqueeze(b, x)
    if min(x.shape) > 0 and b.chance(0.3):
        return b.node("Squeeze", [x], tuple(size for size in x.shape if size != 1))
    axis = x.shape.index(1)
    return b.with_list("Squeeze", x, with_size(x.shape, axis), axes=[b.spelt(axis, x.rank)])


@piece("Concat")
def concat(b: Builder, x: Tensor) -> Tensor:
    axis, parts = _axis(b, x), [x]
    for _ in range(b.one_of(0, 1, 1, 1, 1, 2)):
        shape = x.shape if b.chance() else with_size(x.shape, axis, b.between(1, 4))
        parts.append(x if UNKNOWN in shape or b.chance(0.15) else b.operand(shape))
    b.random.shuffle(parts)
    sizes = [part.shape[axis] for part in parts]
    shape = with_size(x.shape, axis, sum(sizes) if min(sizes) > 0 else UNKNOWN)
    return b.node("Concat", parts, shape, axis=b.spelt(axis, x.rank))


@piece("Split")
def split(b: Builder, x: Tensor) -> Tensor:
    if not (long := [axis for axis, size in enumerate(x.shape) if size > 1]):
        raise Unfit
    axis = b.one_of(*long)
    size = x.shape[axis]
    even = not size % 2 and b.chance(0.4)
    first = size // 2 if even else b.between(1, size - 1)
    sizes = [first, size - first]
    parts = b.node_of_many(
        "Split",
        [x, b.ints(sizes) if b.opset >= 13 and not even else None],
        [Tensor("", with_size(x.shape, axis, each)) for each in sizes],
        axis=b.spelt(axis, x.rank) if axis else b.maybe(0),
        split=sizes if b.opset < 13 and not even else None,
        num_outputs=2 if b.opset >= 18 and even else None,
    )
    return b.one_of(*parts)


@piece("Slice")
def slice_(b: Builder, x: Tensor) -> Tensor:
    axis, step = _axis(b, x), b.one_of(1, 1, 2, -1)
    room = least(x.shape[axis])
    start = b.between(0, (room - 1) // 2)
    start, end = (room - 1, -1000) if step < 0 else (start, b.one_of(room, 1000))
    shape = with_size(
        x.shape, axis, resized(x.shape[axis], lambda n: len(range(n)[start:end:step]))
    )
    steps = b.ints([step]) if step != 1 or b.chance(0.3) else None
    axes = b.ints([b.spelt(axis, x.rank)]) if axis or steps or b.chance() else None
    return b.node("Slice", [x, b.ints([start]), b.ints([end]), axes, steps], shape)


@piece("Pad")
def pad(b: Builder, x: Tensor, *, only_zeros: bool = False) -> Tensor:
    """With `only_zeros`, it is one that the optimizer can fold into a Conv or a pool."""
    modes = ["constant", "constant", "edge", "reflect", *["wrap"] * (b.opset >= 19)]
    mode = None if only_zeros else b.maybe(*modes)
    axes = range(2, x.rank) if only_zeros else range(b.between(0, x.rank - 1), x.rank)
    pads = [
        b.between(0, min(2, least(x.shape[axis]) - 1)) if axis in axes else 0
        for axis in [*range(x.rank)] * 2
    ]
    if mode in (None, "constant") and not only_zeros and least(x.shape[-1]) > 2 and b.chance(0.15):
        pads[-1] = -1
    added = [sum(pads[axis :: x.rank]) for axis in range(x.rank)]
    shape = tuple(
        size + more if size > 0 or not more else UNKNOWN
        for size, more in zip(x.shape, added, strict=True)
    )
    value = None if only_zeros else b.maybe(0.0, 0.5, -1.0, 12.0)
    if b.opset < 11:
        return b.node("Pad", [x], shape, mode=mode, pads=pads, value=value)
    fill, listed = b.scalar(value), None
    if b.opset >= 18 and b.chance(0.3):
        pads = [pads[side + axis] for side in (0, x.rank) for axis in axes]
        listed = b.ints([b.spelt(axis, x.rank) for axis in axes])
    return b.node("Pad", [x, b.ints(pads), fill, listed], shape, mode=mode)


@piece("Gather")
def gather(b: Builder, x: Tensor) -> Tensor:
    axis = _axis(b, x)
    room, shape = least(x.shape[axis]), b.one_of((), (3,), (4,), *[(2, 2)] * (x.rank < 5))
    low = b.one_of(0, -room) if b.opset >= 11 else 0
    indices = b.whole_numbers(shape, low, room, b.one_of("int64", "int32"))
    spelt = b.spelt(axis, x.rank) if axis else b.maybe(0)
    return b.node("Gather", [x, indices], with_size(x.shape, axis, *shape), axis=spelt)


@piece("GatherElements", since=11)
def gather_elements(b: Builder, x: Tensor) -> Tensor:
    axis = _axis(b, x)
    shape = with_size(tuple(map(least, x.shape)), axis, b.between(1, 4))
    indices = b.whole_numbers(shape, 0, least(x.shape[axis]))
    spelt = b.spelt(axis, x.rank) if axis else b.maybe(0)
    return b.node("GatherElements", [x, indices], shape, axis=spelt)


@piece("Expand", ranks=ANY_RANK[:-1])
def expand(b: Builder, x: Tensor) -> Tensor:
    return b.node("Expand", [x, b.ints([2, *[1] * x.rank])], (2, *x.shape))


@piece("Tile")
def tile(b: Builder, x: Tensor) -> Tensor:
    axis = _axis(b, x)
    shape = with_size(x.shape, axis, resized(x.shape[axis], lambda size: 2 * size))
    return b.node("Tile", [x, b.ints(with_size((1,) * x.rank, axis, 2))], shape)


@piece("DepthToSpace", ranks=(4,))
def depth_to_space(b: Builder, x: Tensor) -> Tensor:
    channels, height, width = fixed(*x.shape[1:])
    deep = b.node("Concat", [x] * 4, with_size(x.shape, 1, 4 * channels), axis=1)
    shape = (x.shape[0], channels, 2 * height, 2 * width)
    return b.node("DepthToSpace", [deep], shape, blocksize=2, mode=b.maybe("CRD", since=11))


@piece("Shape", "Reshape", name="shape arithmetic", ranks=(2, 3, 4))
def shape_arithmetic(b: Builder, x: Tensor) -> Tensor:
    """A Reshape whose sizes are computed, by operators that the quantizer knows from floats."""

    def sizes(operator: str, inputs: list[Tensor], *counts: int, axis: int | None = None) -> Tensor:
        outputs = [Tensor("", (count,), TensorProto.INT64) for count in counts]
        extra = {"num_outputs": x.rank} if operator == "Split" and b.opset >= 18 else {}
        return b.node_of_many(operator, inputs, outputs, axis=axis, **extra)[0]

    whole = sizes("Shape", [x], x.rank)
    if b.chance():
        first = sizes("Gather", [whole, b.ints([0])], 1)
    else:
        first = sizes("Split", [whole], *[1] * x.rank)
    if b.chance():
        first = sizes(operator := b.one_of("Add", "Mul"), [first, b.ints([operator == "Mul"])], 1)
    asked = sizes("Concat", [first, b.ints([-1])], 2, axis=0)
    return b.node("Reshape", [x, asked], (x.shape[0], _product(x.shape[1:])))
