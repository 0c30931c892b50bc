"""Pieces that compute each number from those at the same place, or along one axis."""

from typing import Any

from onnx import TensorProto

from quantrepro.hunt.graphs.builder import Builder, Tensor, least, with_size
from quantrepro.hunt.graphs.pieces import ANY_RANK, piece, piece_for_each

_ATTRIBUTES: dict[str, dict[str, tuple[float, ...]]] = {
    "LeakyRelu": {"alpha": (0.1, 0.3, 1.5, -0.5)},
    "Elu": {"alpha": (0.5,)},
    "HardSigmoid": {"alpha": (0.3,), "beta": (0.4,)},
}


@piece_for_each("HardSwish", ranks=ANY_RANK, since=14)
@piece_for_each("Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Erf", "Identity", ranks=ANY_RANK)
@piece_for_each("Dropout", *_ATTRIBUTES, ranks=ANY_RANK)
def unary(b: Builder, x: Tensor, operator: str) -> Tensor:
    choices = _ATTRIBUTES.get(operator, {})
    attributes: dict[str, Any] = {key: b.maybe(*values) for key, values in choices.items()}
    return b.node(operator, [x], x.shape, **attributes)


@piece("Cast", ranks=ANY_RANK)
def cast(b: Builder, x: Tensor) -> Tensor:
    """To another float type and back."""
    other = b.one_of(TensorProto.FLOAT, TensorProto.DOUBLE)
    made = Tensor("", x.shape, None if other == b.type else other)
    return b.node("Cast", b.node_of_many("Cast", [x], [made], to=other), x.shape, to=b.type)


@piece("Clip", ranks=ANY_RANK)
def clip(b: Builder, x: Tensor) -> Tensor:
    ends = b.one_of((0.0, 6.0), (0.0, 1.0), (-1.0, 1.0), (-0.5, 2.0), (0.5, 2.0), (-2.0, -0.25))
    low, high = (end if b.chance(0.8) else None for end in ends)
    if b.opset < 11:
        return b.node("Clip", [x], x.shape, min=low, max=high)
    return b.node("Clip", [x, b.scalar(low), b.scalar(high)], x.shape)


@piece_for_each("Add", "Mul", "Sub", "Max", "Min", ranks=ANY_RANK)
def binary(b: Builder, x: Tensor, operator: str) -> Tensor:
    operands = [x, b.operand(b.broadcast(x.shape))]
    return b.node(operator, operands[:: b.one_of(1, 1, -1)], x.shape)


@piece_for_each("Div", "PRelu", ranks=ANY_RANK)
def by_constant(b: Builder, x: Tensor, operator: str) -> Tensor:
    shape = tuple(max(size, 1) for size in b.broadcast(x.shape))
    return b.node(operator, [x, b.positive(shape)], x.shape)


@piece("Where", ranks=ANY_RANK)
def where(b: Builder, x: Tensor) -> Tensor:
    condition = b.whole_numbers(b.broadcast(x.shape), 0, 2, "bool")
    operands = [x, b.operand(b.broadcast(x.shape))]
    return b.node("Where", [condition, *operands[:: b.one_of(1, -1)]], x.shape)


@piece_for_each("Softmax", "LogSoftmax", ranks=(2, 3, 4))
def softmax(b: Builder, x: Tensor, operator: str) -> Tensor:
    return b.node(operator, [x], x.shape, axis=b.maybe(b.spelt(b.between(0, x.rank - 1), x.rank)))


@piece("CumSum", since=11)
def cumulative_sum(b: Builder, x: Tensor) -> Tensor:
    axis = b.constant(b.spelt(b.between(0, x.rank - 1), x.rank), b.one_of("int32", "int64"))
    return b.node("CumSum", [x, axis], x.shape, exclusive=b.maybe(0, 1), reverse=b.maybe(0, 1))


@piece_for_each("ReduceMean", "ReduceMax", "ReduceSum")
def reduction(b: Builder, x: Tensor, operator: str) -> Tensor:
    keeps, axis, whole = b.maybe(0, 1), b.between(0, x.rank - 1), b.chance(0.25)
    kept = [] if keeps == 0 else [1]
    shape = tuple(kept * x.rank) if whole else with_size(x.shape, axis, *kept)
    axes = None if whole else [b.spelt(axis, x.rank)]
    return b.with_list(
        operator, x, shape, 13 if operator == "ReduceSum" else 18, axes, keepdims=keeps
    )


@piece("ArgMax")
def arg_max(b: Builder, x: Tensor) -> Tensor:
    """Its indices become an output, and the graph goes on from `x`."""
    keeps, axis = b.maybe(0, 1), b.between(0, x.rank - 1)
    b.node_of_many(
        "ArgMax",
        [x],
        [Tensor("", with_size(x.shape, axis, *([] if keeps == 0 else [1])), TensorProto.INT64)],
        axis=b.spelt(axis, x.rank) if axis else b.maybe(0),
        keepdims=keeps,
        select_last_index=b.maybe(0, 1, since=12),
    )
    return x


@piece("TopK")
def top_k(b: Builder, x: Tensor) -> Tensor:
    axis = b.between(0, x.rank - 1)
    count = b.between(1, least(x.shape[axis]))
    values = Tensor("", with_size(x.shape, axis, count))
    return b.node_of_many(
        "TopK",
        [x, b.ints([count])],
        [values, values._replace(type=TensorProto.INT64)],
        axis=b.maybe(-1) if axis == x.rank - 1 else b.spelt(axis, x.rank),
        largest=b.maybe(0, 1, since=11),
        sorted=b.maybe(1, since=11),
    )[0]
