"""Made-up numbers and strings in place of a model's weights, its samples and its attributes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from quantrepro.guest.graphs import normal
from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Array, Reproducer

_Type = ir.AttributeType
_DATA = (_Type.FLOATS, _Type.STRINGS, _Type.TENSOR)
_SETTINGS = (_Type.FLOAT, _Type.INT, _Type.INTS, _Type.STRING)


class Attribute(NamedTuple):
    place: int
    """Of its node, among all the model's."""
    operator: str
    name: str


def data_attributes(model: ir.Model) -> list[Attribute]:
    """Return the attributes that can hold a user's data, such as a tree's thresholds or labels.

    A Constant's tensor is among the weights instead.
    """
    return [
        Attribute(place, node.op_type, name)
        for place, node in enumerate(model.graph.all_nodes())
        for name, held in node.attributes.items()
        if _holds_data(node, held)
    ]


def _holds_data(node: ir.Node, held: ir.Attr) -> bool:
    if node.op_type == "Constant":
        return held.name != "value" and held.type in (*_DATA, *_SETTINGS)
    return held.type in _DATA or held.name in ("pattern", "tokenexp", "pool_int64s")


def with_made_up_attributes(current: Reproducer, chosen: list[Attribute]) -> Reproducer:
    model = current.model.clone()
    nodes = list(model.graph.all_nodes())
    for place, _, name in chosen:
        held = nodes[place].attributes[name]
        value: Any
        if held.type == _Type.TENSOR:
            value = _tensor(_like(held.as_tensor().numpy(), place, False))
        else:
            value = _like(np.array(held.value), place, False).tolist()
        nodes[place].attributes[name] = ir.Attr(name, held.type, value)
    return current.with_model(model)


def seeds_of(reproducer: Reproducer) -> dict[str, int]:
    """Return a seed for each input and constant. An input's later samples take the next ones."""
    names = [*reproducer.samples[0], *surgery.constants(reproducer.model)]
    return {name: 100 * number for number, name in enumerate(names)}


def power_of_ten(real: Array) -> float:
    largest = np.abs(real[np.isfinite(real)]).max(initial=0)
    return float(10.0 ** np.floor(np.log10(float(largest)))) if largest else 1


def with_made_up_values(
    seeds: Mapping[str, int], second: bool, current: Reproducer, chosen: list[str]
) -> Reproducer:
    model = current.model.clone()
    for value in surgery.values(model):
        if value.name in chosen and (tensor := surgery.constant_of(value)):
            surgery.set_constant(value, _tensor(_like(tensor.numpy(), seeds[value.name], second)))
    fed = {
        name: [_like(s[name], seeds[name] + n, second) for n, s in enumerate(current.samples)]
        for name in chosen
        if name in current.samples[0]
    }
    return current.with_model(model, fed)


def _like(real: Array, seed: int, second: bool) -> Array:
    """Made-up values. Floats of one sign keep it, and on the `second` try their power of ten."""
    if real.dtype.kind in "OSU":
        return np.array([f"text{n}" for n in range(real.size)], str).reshape(real.shape)
    if real.dtype in (np.int8, np.uint8) and not second:
        return np.random.RandomState(seed).randint(256, size=real.shape).astype(real.dtype)
    if real.dtype.kind != "f":
        return np.full(real.shape, not second).astype(real.dtype)
    values = normal(*real.shape, seed=seed, scale=power_of_ten(real) if second else 1)
    sign = 1 if (real >= 0).all() else -1 if (real <= 0).all() else np.sign(values)
    return np.asarray(sign * np.abs(values), real.dtype)


def _tensor(values: Array) -> ir.TensorProtocol:
    if values.dtype.kind == "U":
        return ir.StringTensor(values.astype(bytes), shape=ir.Shape(values.shape))
    return ir.tensor(values)
