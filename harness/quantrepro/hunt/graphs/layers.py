"""Pieces with weights, other than convolutions: products, normalizations and whole layers."""

from onnx import TensorProto

from quantrepro.hunt.graphs.builder import CONTRIB, UNKNOWN, Builder, Tensor, fixed, least
from quantrepro.hunt.graphs.pieces import piece


@piece("MatMul", ranks=(1, 2, 3, 4))
def matmul(b: Builder, x: Tensor, *, plain: bool = False) -> Tensor:
    """A `plain` one has a stored matrix of weights on the right."""
    (depth,) = fixed(x.shape[-1])
    width = depth if depth <= 64 and b.chance(0.3) else b.one_of(1, 3, 4, 8, 9, 16, 17)
    others = ("vector", "stack", "stack of one", "left", "computed")
    form = "plain" if plain or b.chance(0.6) else b.one_of(*others)
    if form == "vector":
        return b.node("MatMul", [x, b.weight((depth,), depth)], x.shape[:-1])
    if form == "left" and x.rank > 1:
        weights = b.weight((width, x.shape[-2]), least(x.shape[-2]))
        return b.node("MatMul", [weights, x], (*x.shape[:-2], width, depth))
    if form == "stack of one":  # the result of a matrix or a vector gains that axis
        rows = (1, *x.shape[:-1]) if x.rank < 3 else x.shape[:-1]
        return b.node("MatMul", [x, b.weight((1, depth, width), depth)], (*rows, width))
    stack = b.broadcast(x.shape[:-2]) if form in ("stack", "computed") else ()
    shape = (*stack, depth, width)
    right = b.input(shape) if form == "computed" else b.weight(shape, depth, always_constant=plain)
    return b.node("MatMul", [x, right], (*x.shape[:-1], width))


@piece("MatMul", name="plain MatMul")
def plain_matmul(b: Builder, x: Tensor) -> Tensor:
    return matmul(b, x, plain=True)


@piece("Gemm", ranks=(2,))
def gemm(b: Builder, x: Tensor) -> Tensor:
    flips_a, flips_b = int(b.chance(0.2)), int(b.chance())
    rows, depth = x.shape[::-1] if flips_a else x.shape
    width = fixed(depth)[0] if b.chance(0.3) else b.one_of(1, 3, 4, 8, 9)
    weights = b.weight((width, depth) if flips_b else (depth, width), least(depth))
    shape = (width,) if b.chance(0.6) else b.broadcast((rows if rows > 0 else 1, width))
    return b.node(
        "Gemm",
        [x, weights, b.weight(shape) if b.opset < 11 or b.chance(0.75) else None],
        (rows, width),
        transA=flips_a or b.maybe(0),
        transB=flips_b or b.maybe(0),
        alpha=b.one_of(0.5, 2.0, -1.0) if b.chance(0.25) else b.maybe(1.0),
        beta=b.one_of(0.5, 2.0, 0.0) if b.chance(0.15) else b.maybe(1.0),
    )


@piece("BatchNormalization", ranks=(2, 3, 4, 5))
def batch_norm(b: Builder, x: Tensor) -> Tensor:
    shape = fixed(x.shape[1])
    return b.node(
        "BatchNormalization",
        [x, b.weight(shape), b.weight(shape), b.weight(shape), b.positive(shape)],
        x.shape,
        epsilon=b.maybe(1e-3, 0.5),
        momentum=b.maybe(0.8),
        training_mode=b.maybe(0, since=14),
    )


@piece("InstanceNormalization", ranks=(3, 4, 5))
def instance_norm(b: Builder, x: Tensor) -> Tensor:
    inputs = [x, b.weight(fixed(x.shape[1])), b.weight(fixed(x.shape[1]))]
    return b.node("InstanceNormalization", inputs, x.shape, epsilon=b.maybe(1e-3, 0.5))


@piece("LayerNormalization", since=17)
def layer_norm(b: Builder, x: Tensor) -> Tensor:
    axis = x.rank - 1 if b.chance(0.7) else b.between(0, x.rank - 1)
    shape, outputs = fixed(*x.shape[axis:]), [Tensor("", x.shape)]
    if b.chance(0.1):
        outputs += [Tensor("", (*x.shape[:axis], *[1] * len(shape)), TensorProto.FLOAT)] * 2
    return b.node_of_many(
        "LayerNormalization",
        [x, b.weight(shape), b.weight(shape) if b.chance(0.7) else None],
        outputs,
        axis=b.maybe(-1) if axis == x.rank - 1 else b.spelt(axis, x.rank),
        epsilon=b.maybe(1e-3, 0.5),
        stash_type=b.maybe(1),
    )[0]


@piece("LSTM", ranks=(3,))
def lstm(b: Builder, x: Tensor) -> Tensor:
    steps, (rows, depth) = x.shape[0], fixed(*x.shape[1:])
    hidden, direction = b.between(2, 6), b.maybe("forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    state, custom = (ways, rows, hidden), b.chance(0.2)
    inputs = [
        x,
        b.weight((ways, 4 * hidden, depth), depth),
        b.weight((ways, 4 * hidden, hidden), hidden),
        b.weight((ways, 8 * hidden)) if b.chance(0.7) else None,
        b.whole_numbers((rows,), 1, least(steps) + 1, "int32") if b.chance(0.2) else None,
        *(b.operand(state) if b.chance(0.25) else None for _ in "hc"),
        b.weight((ways, 3 * hidden)) if b.chance(0.15) else None,
    ]
    outputs = [Tensor("", (steps, *state)), Tensor("", state), Tensor("", state)]
    return b.node_of_many(
        "LSTM",
        inputs,
        outputs[: b.between(1, 3)],
        hidden_size=hidden,
        direction=direction,
        clip=1.0 if b.chance(0.2) else None,
        input_forget=1 if b.chance(0.15) else None,
        layout=b.maybe(0, since=14),
        activations=["HardSigmoid", "Tanh", "Tanh"] * ways if custom else None,
        activation_alpha=[0.3] * ways if custom else None,
        activation_beta=[0.4] * ways if custom else None,
    )[0]


@piece("Attention", ranks=(3,))
def attention(b: Builder, x: Tensor) -> Tensor:
    (rows, steps), (hidden,) = x.shape[:2], fixed(x.shape[2])
    heads = b.one_of(*(n for n in (1, 2, 4) if not hidden % n))
    mask = None
    if UNKNOWN not in x.shape and b.chance(0.4):
        lengths = b.chance()
        shape, high = ((rows,), least(steps)) if lengths else ((rows, steps), 1)
        mask = b.whole_numbers(shape, 1, high + 1, "int32")
    weights = b.weight((hidden, 3 * hidden), hidden)
    # Releases that know the later inputs and attributes also know this opset.
    recent = b.opset >= 18
    bias = None if recent and b.chance(0.1) else b.weight((3 * hidden,))
    added = None
    if recent and min(rows, steps) > 0 and b.chance(0.2):
        added = b.operand((rows, heads, steps, steps))
    return b.node(
        "Attention",
        [x, weights, bias, mask, *([None, added] if added else [])],
        x.shape,
        domain=CONTRIB,
        num_heads=heads,
        unidirectional=b.maybe(0, 1),
        scale=b.maybe(0.1, since=18),
        mask_filter_value=b.maybe(-1000.0, since=18),
        qkv_hidden_sizes=[hidden] * 3 if recent and b.chance(0.1) else None,
    )


@piece("EmbedLayerNormalization", ranks=(3,))
def embed_layer_norm(b: Builder, x: Tensor) -> Tensor:
    """It reads tokens, and takes only its shape from `x`."""
    tokens, hidden, segments = fixed(*x.shape[:2]), b.one_of(8, 16), b.chance(0.7)

    def constant(*shape: int) -> Tensor:
        return b.weight(shape, always_constant=True)

    inputs = [
        b.whole_numbers(tokens, 0, 12, "int32"),
        b.whole_numbers(tokens, 0, 2, "int32") if segments else None,
        constant(12, hidden),
        constant(tokens[1] + 1, hidden),
        constant(2, hidden) if segments else None,
        constant(hidden),
        constant(hidden),
        b.whole_numbers(tokens, 1, 2, "int32") if b.chance() else None,
    ]
    outputs = [Tensor("", (*tokens, hidden)), Tensor("", tokens[:1], TensorProto.INT32)]
    if b.opset >= 18:  # releases that know positions and the sum also know this opset
        inputs.append(b.whole_numbers(tokens, 0, tokens[1], "int32") if b.chance(0.3) else None)
        outputs += outputs[:1] * b.chance(0.1)
    epsilon = b.maybe(1e-3, 0.5)
    operator = "EmbedLayerNormalization"
    return b.node_of_many(operator, inputs, outputs, domain=CONTRIB, epsilon=epsilon)[0]


@piece("Gather", name="embedding", ranks=(1, 2, 3))
def embedding(b: Builder, x: Tensor) -> Tensor:
    """A table of weights is looked up. Only the tokens' shape comes from `x`."""
    tokens = tuple(2 if size == UNKNOWN else size for size in x.shape[:-1])
    rows, width = b.between(4, 12), b.one_of(5, 8, 16, 32, 48)
    from_the_end = b.one_of(False, False, True) and b.opset >= 11
    low = -rows if from_the_end else 0
    indices = b.whole_numbers(tokens, low, rows, b.one_of("int64", "int32"))
    if b.chance(0.15):
        return b.node("Gather", [b.weight((width, rows)), indices], (width, *tokens), axis=1)
    return b.node("Gather", [b.weight((rows, width)), indices], (*tokens, width), axis=b.maybe(0))
