"""Pieces that slide a window over an image: convolutions, pools and Resize."""

import math
from typing import Any

from onnx import TensorProto

from quantrepro.hunt.graphs.builder import UNKNOWN, Builder, Shape, Tensor, fixed, least
from quantrepro.hunt.graphs.pieces import piece, piece_for_each

IMAGES = (3, 4, 5)


def _window(b: Builder, sizes: Shape, *, dilates: bool) -> tuple[Shape, dict[str, Any]]:
    """Return the sizes that a window leaves of these, and its attributes. It fits inside them."""
    kernel = [b.between(1, min(3, least(size))) for size in sizes]
    auto_pad = b.one_of("SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET") if b.chance(0.25) else None
    same = bool(auto_pad and "SAME" in auto_pad)
    dilated, strided = dilates and not same and b.chance(0.25), b.chance(0.35)
    padded = auto_pad in (None, "NOTSET") and b.chance()
    dilations = [
        b.between(1, 2) if dilated and 2 * k - 1 <= least(size) else 1
        for k, size in zip(kernel, sizes, strict=True)
    ]
    strides = [b.between(1, min(2, k) if same else 2) if strided else 1 for k in kernel]
    pads = [b.between(0, k - 1) if padded and not dilated else 0 for k in kernel * 2]

    def result(axis: int) -> int:
        if sizes[axis] < 0:
            return UNKNOWN
        reach = 1 if same else (kernel[axis] - 1) * dilations[axis] + 1
        return (sizes[axis] + sum(pads[axis :: len(sizes)]) - reach) // strides[axis] + 1

    return tuple(map(result, range(len(sizes)))), {
        "kernel_shape": kernel,
        "auto_pad": auto_pad,
        "dilations": dilations if dilated else None,
        "strides": strides if strided else None,
        "pads": pads if padded else None,
    }


def _groups(b: Builder, channels: int) -> int:
    return (
        b.one_of(*(n for n in range(1, channels + 1) if not channels % n)) if b.chance(0.3) else 1
    )


@piece("Conv", ranks=IMAGES)
def conv(b: Builder, x: Tensor, *, keeps_shape: bool = False) -> Tensor:
    (channels,), (sizes, window) = fixed(x.shape[1]), _window(b, x.shape[2:], dilates=True)
    groups = _groups(b, channels)
    filters = channels if b.chance(0.3) else groups * b.between(1, max(1, 8 // groups))
    if keeps_shape:
        filters, sizes = channels, x.shape[2:]
        window = {"kernel_shape": [3] * len(sizes), "pads": [1, 1] * len(sizes)}
    each = (channels // groups, *window["kernel_shape"])
    weights = b.weight((filters, *each), math.prod(each))
    bias = b.weight((filters,)) if b.chance(0.6) else None
    window |= {"kernel_shape": b.maybe(window["kernel_shape"])}
    group = groups if groups > 1 else b.maybe(1)
    return b.node("Conv", [x, weights, bias], (x.shape[0], filters, *sizes), group=group, **window)


@piece("ConvTranspose", ranks=(3, 4))
def conv_transpose(b: Builder, x: Tensor) -> Tensor:
    channels, *sizes = fixed(*x.shape[1:])
    groups, each, count = _groups(b, channels), b.between(1, 4), len(sizes)
    kernel, stride = [b.between(2, 3) for _ in sizes], b.between(1, 2)
    dilation, pad, extra = b.one_of(1, 1, 2), b.between(0, 1), b.between(0, stride - 1)
    result = [
        stride * (size - 1) + (k - 1) * dilation + 1 - pad + extra
        for size, k in zip(sizes, kernel, strict=True)
    ]
    asked = not pad and b.chance(0.2)
    weights = b.weight((channels, each, *kernel), channels)
    return b.node(
        "ConvTranspose",
        [x, weights, b.weight((groups * each,)) if b.chance(0.6) else None],
        (x.shape[0], groups * each, *result),
        group=groups if groups > 1 else None,
        kernel_shape=b.maybe(kernel),
        strides=[stride] * count if stride > 1 else None,
        dilations=[dilation] * count if dilation > 1 else None,
        pads=[pad] * count + [0] * count if pad else None,
        output_padding=[extra] * count if extra else None,
        output_shape=result if asked else None,
        auto_pad=None if pad or asked else b.maybe("VALID", "NOTSET"),
    )


@piece_for_each("MaxPool", "AveragePool", ranks=IMAGES)
def pool(b: Builder, x: Tensor, operator: str) -> Tensor:
    takes_maximum = operator == "MaxPool"
    sizes, window = _window(b, x.shape[2:], dilates=takes_maximum or b.opset >= 19)
    # It matters only with strides. Releases disagree about a last window that starts in padding.
    if not window["auto_pad"] and max(window["kernel_shape"]) > 1 and b.chance(0.3):
        strides = [min(2, size) for size in window["kernel_shape"]]
        pads = window["pads"] and [*window["pads"][: len(sizes)], *[0] * len(sizes)]
        window |= {"ceil_mode": 1, "strides": strides, "pads": pads}
        sizes = (UNKNOWN,) * len(sizes)
    # As in a ResNet's shortcut. With SAME padding, only the kernels for blocks of channels run it.
    elif x.shape[1] == 16 and x.rank == 4 and b.chance(0.2):
        window = {"kernel_shape": [1, 1], "strides": [2, 2], "auto_pad": window["auto_pad"]}
        sizes = (UNKNOWN, UNKNOWN)
    outputs = [Tensor("", (*x.shape[:2], *sizes))]
    if not takes_maximum:
        window["count_include_pad"] = b.maybe(0, 1)
    else:
        outputs += [outputs[0]._replace(type=TensorProto.INT64)] * b.chance(0.1)
        window["storage_order"] = b.maybe(0, 1) if b.chance(0.3) else None
    return b.node_of_many(operator, [x], outputs, **window)[0]


@piece_for_each("GlobalAveragePool", "GlobalMaxPool", ranks=IMAGES)
def global_pool(b: Builder, x: Tensor, operator: str) -> Tensor:
    return b.node(operator, [x], (*x.shape[:2], *[1] * (x.rank - 2)))


@piece("Resize", ranks=(2, 4))
def resize(b: Builder, x: Tensor) -> Tensor:
    last = [b.one_of(1, 2, 2, 1.5, *[0.5] * (least(size) > 1)) for size in x.shape[-2:]]
    scales = [*[1] * (x.rank - 2), *last]
    mode = b.maybe("nearest", "linear", "linear", *["cubic"] * (b.opset >= 11))
    changed = (int(n * s) if n > 0 else UNKNOWN for n, s in zip(x.shape[-2:], last, strict=True))
    shape = (*x.shape[:-2], *changed)
    if b.opset < 11:
        return b.node("Resize", [x, b.constant(scales, "float32")], shape, mode=mode)

    def absent() -> Tensor | None:
        return b.constant([], "float32") if b.opset < 13 or b.chance(0.2) else None

    ways = ["asymmetric", "pytorch_half_pixel", "half_pixel", "align_corners", "tf_crop_and_resize"]
    way = b.maybe(*ways[: 3 if min(shape[-2:]) < 2 or mode == "cubic" else None])
    axes = [x.rank - 2, x.rank - 1] if b.opset >= 18 and b.chance(0.2) else None
    count, crops = 2 if axes else x.rank, way == "tf_crop_and_resize"
    corners = [*[0] * (count - 1), 0.2, *[1] * (count - 1), b.one_of(0.8, 1.3, 1.6)]
    by_sizes = min(shape) > 0 and (crops or b.chance(0.4))
    if crops and not by_sizes:
        way, crops = None, False
    return b.node(
        "Resize",
        [
            x,
            b.constant(corners, "float32") if crops else absent(),
            (absent() if b.opset < 13 else None)
            if by_sizes
            else b.constant(scales[-count:], "float32"),
            b.ints(shape[-count:]) if by_sizes else None,
        ],
        shape,
        mode=mode,
        axes=axes,
        coordinate_transformation_mode=way,
        nearest_mode=b.maybe("floor", "ceil", "round_prefer_ceil"),
        cubic_coeff_a=b.maybe(-0.5),
        exclude_outside=b.maybe(1) if mode == "cubic" else None,
        extrapolation_value=b.maybe(0.5, -1.0, 12.0),
        antialias=1 if b.opset >= 18 and mode in ("linear", "cubic") and b.chance(0.2) else None,
        keep_aspect_ratio_policy=b.maybe("stretch", since=18),
    )
