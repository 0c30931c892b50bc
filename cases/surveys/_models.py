"""The survey's models, each with an input and its right output.

That output is ONNX's reference implementation's or, for one of ORT's own operators, numpy's. Signed
weights have seven bits, so that no CPU's sums saturate: `saturated_sums` is the case for that.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import normal, save_graph

TRUTH = "truth.npz"
IMAGE, ROWS = (1, 8, 6, 6), (4, 64)
_NAMES = {"float32": "float", "uint8": "uint8", "int8": "int8", "float16": "float16"}
_STEPS = {"uint8": 1 / 32, "int8": 1 / 32, "uint16": 1 / 8192}


def save(path: Path, body: str, x: Any, y: Any = None, opset: int = 13, **weights: Any) -> None:
    """`body` has the nodes that make `y` of `x`."""
    import onnx
    from onnx.reference import ReferenceEvaluator

    def declared(array: Any) -> str:
        name = _NAMES.get(array.dtype.name, array.dtype.name)
        return f"{name}[{','.join(map(str, array.shape))}]"

    def write(output: Any) -> None:
        graph = f"({declared(x)} x) => ({declared(output)} y) {{ {body} }}"
        save_graph(path, graph, weights, opset=opset)

    if y is None:
        write(x)
        model = onnx.load(str(path))
        # Its QuantizeLinear and DequantizeLinear start at opset 19, and mean the same.
        model.opset_import[0].version = max(opset, 21)
        [y] = ReferenceEvaluator(model).run(None, {"x": x})
    write(y)
    np.savez(path.with_name(TRUTH), x=x, y=y)


def dtype_of(name: str) -> Any:
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name, name))


def levels(type: str, *shape: int, seed: int = 0) -> Any:
    low, high = {"int8": (-63, 64), "int4": (-8, 8), "uint16": (0, 2**16)}.get(type, (0, 256))
    return np.random.RandomState(seed).randint(low, high, shape).astype(dtype_of(type))


def middle(type: str, *shape: int) -> Any:
    return np.full(shape, {"uint8": 128, "uint16": 2**15}.get(type, 0), dtype_of(type))


def scales(*shape: int, size: float = 1 / 256) -> Any:
    return np.asarray(np.random.RandomState(1).uniform(size, 2 * size, shape), np.float32)


def activation(type: str) -> dict[str, Any]:
    """Return the scales and zero points of a node's input and output."""
    step = np.float32(_STEPS[type])
    return {"xs": step, "xz": middle(type), "ys": 4 * step, "yz": middle(type)}


def quantize(path: Path, type: str, opset: int = 13) -> None:
    body = "y = QuantizeLinear(x, xs, xz)"
    save(path, body, normal(*ROWS), opset=opset, xs=np.float32(_STEPS[type]), xz=middle(type))


def dequantize(path: Path, type: str, opset: int = 13, axis: bool = False) -> None:
    shape = ROWS[1:] if axis else ()
    body, x = "y = DequantizeLinear(x, s, z)", levels(type, *ROWS)
    save(path, body, x, opset=opset, s=scales(*shape), z=middle(type, *shape))


def stored_weight(path: Path, weight: Any, scale: Any, attributes: str = "", **zero: Any) -> None:
    """Only the weight of a MatMul is quantized."""
    inputs = ", ".join(["levels", "scale", *zero])
    body = f"w = DequantizeLinear{attributes}({inputs})  y = MatMul(x, w)"
    save(path, body, normal(*ROWS), opset=21, levels=weight, scale=scale, **zero)


def qdq(path: Path, node: str, type: str, shape: tuple[int, ...], **weights: Any) -> None:
    """`node` reads `a`, and any weights that it dequantizes itself."""
    body = f"""
        xq = QuantizeLinear(x, xs, xz)  a = DequantizeLinear(xq, xs, xz)  {node}
        yq = QuantizeLinear(result, ys, yz)  y = DequantizeLinear(yq, ys, yz)"""
    opset, given = 21 if type == "uint16" else 13, {**activation(type), **weights}
    save(path, body, normal(*shape), opset=opset, **given)


def qdq_conv(path: Path, type: str, weight: str, per_channel: bool = False) -> None:
    shape = (8,) if per_channel else ()
    node = """
        w = DequantizeLinear<axis=0>(wq, ws, wz)  b = DequantizeLinear<axis=0>(bq, bs)
        result = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(a, w, b)"""
    own = {"wq": levels(weight, 8, 8, 3, 3), "ws": scales(*shape), "wz": middle(weight, *shape)}
    bias = {"bq": np.arange(8, dtype=np.int32) * 500, "bs": own["ws"] * np.float32(_STEPS[type])}
    qdq(path, node, type, IMAGE, **own, **bias)


def qdq_product(path: Path, operator: str, type: str, weight: str) -> None:
    node = f"w = DequantizeLinear(wq, ws, wz)  result = {operator}(a, w)"
    qdq(path, node, type, ROWS, wq=levels(weight, 64, 16), ws=scales(), wz=middle(weight))


def qlinear(path: Path, operator: str, type: str, weight: str) -> None:
    shape, of_weight = (IMAGE, (8, 8, 3, 3)) if operator == "Conv" else (ROWS, (64, 16))
    body = f"y = QLinear{operator}(x, xs, xz, w, ws, wz, ys, yz)"
    own = {"w": levels(weight, *of_weight), "ws": scales(), "wz": middle(weight)}
    save(path, body, levels(type, *shape, seed=2), **own, **activation(type))


def qlinear_add(path: Path) -> None:
    x, other = levels("uint8", *ROWS), levels("uint8", *ROWS, seed=2)
    y = np.rint((x.astype(float) + other - 256) / 4 + 128).astype(np.uint8)
    body = "y = com.microsoft.QLinearAdd(x, xs, xz, other, xs, xz, ys, yz)"
    save(path, body, x, y, other=other, **activation("uint8"))


def dynamic(path: Path, operator: str, weight: str) -> None:
    """As `quantize_dynamic` writes it."""
    shape, of_weight = (IMAGE, (8, 8, 3, 3)) if operator == "Conv" else (ROWS, (64, 16))
    body = f"""
        xq, xs, xz = DynamicQuantizeLinear(x)  sums = {operator}Integer(xq, w, xz, wz)
        floats = Cast<to=1>(sums)  scale = Mul(xs, ws)  y = Mul(floats, scale)"""
    save(path, body, normal(*shape), w=levels(weight, *of_weight), ws=scales(), wz=middle(weight))


def packed(values: Any, bits: int) -> Any:
    """Return the last axis in bytes, the lowest bits first."""
    groups = values.reshape(*values.shape[:-1], -1, 8 // bits).astype(int)
    return (groups << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def nbits(
    path: Path, bits: int, type: str = "float32", zeros: bool = False, more: str = ""
) -> None:
    random, x, scale = np.random.RandomState(0), normal(4, 128).astype(type), scales(16, 4, 1)
    weight, zero = (random.randint(0, 2**bits, (16, 4, length)) for length in (32, 1))
    floats = (weight - (zero if zeros else 2 ** (bits - 1))) * scale.astype(type).astype(float)
    own = {"w": packed(weight, bits), "s": scale.ravel().astype(type)}
    own.update({"z": packed(zero[..., 0], bits).ravel()} if zeros else {})
    attributes = f"K=128, N=16, bits={bits}, block_size=32{more}"
    body = f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(own)})"
    save(path, body, x, (x.astype(float) @ floats.reshape(16, 128).T).astype(type), **own)


def table(path: Path, type: str) -> None:
    """A 4-bit embedding table, in `int4` or packed into `uint8`."""
    values, scale, x = levels("int4", 8, 64).astype(int), scales(8, 2), np.array([1, 6, 3])
    stored = packed(values + 8, 4) if type == "uint8" else values.astype(dtype_of(type))
    y = (values * scale.repeat(32, 1))[x].astype(np.float32)
    body = "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, x, s)"
    save(path, body, x, y, opset=21, w=stored, s=scale)


def float16(path: Path, operator: str) -> None:
    """With float32 inputs and outputs, as `keep_io_types=True` leaves them."""
    shape, of_weight = (IMAGE, (8, 8, 3, 3)) if operator == "Conv" else (ROWS, (64, 16))
    body = f"half = Cast<to=10>(x)  result = {operator}(half, w)  y = Cast<to=1>(result)"
    save(path, body, normal(*shape), w=normal(*of_weight, seed=1).astype(np.float16))
