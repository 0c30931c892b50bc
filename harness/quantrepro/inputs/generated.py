"""Batches made up from a seed, for a model that came without data."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from quantrepro.core.errors import BadInput, unknown
from quantrepro.inputs.declared import Batch, Input, inputs_of
from quantrepro.inputs.files import MIB

BATCHES, ROWS = 4, 2
SIZE = 64
"""For every other symbolic axis: exporters give different names to axes that must agree."""
MOST_GENERATED = 256 * MIB
_KEEPS_VALUES = ("Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Transpose")

Shape = tuple[int, ...]


def generate_batches(model: onnx.ModelProto, seed: int, shapes: Iterable[str]) -> list[Batch]:
    """Each of `shapes` is `INPUT=1x3x224x224` or `AXIS=128`. All batches have the same shapes."""
    inputs = inputs_of(model)
    chosen = _shapes(inputs, dict(map(_parse_shape, shapes)))
    size = BATCHES * sum(math.prod(chosen[i]) * max(i.dtype.itemsize, 4) for i in inputs)
    if size > MOST_GENERATED:
        raise BadInput(
            f"The generated data would take {size // MIB:,} MiB, over the limit of "
            f"{MOST_GENERATED // MIB} MiB. Give smaller sizes with --shape, or give --data."
        )
    random, tables = np.random.default_rng(seed), _table_sizes(model.graph)
    return [
        {i.name: _values(i, chosen[i], tables.get(i.name), number, random) for i in inputs}
        for number in range(BATCHES)
    ]


def _parse_shape(text: str) -> tuple[str, Shape]:
    found = re.fullmatch(r"\s*(.+?)\s*[=:]\s*[\[(]?((?:\s*\d+\s*[x×X,]?)*)[\])]?\s*", text)
    if not found:
        raise BadInput(f"--shape takes INPUT=1x3x224x224 or AXIS=128, not {text!r}.")
    return found[1], tuple(map(int, re.findall(r"\d+", found[2])))


def _shapes(inputs: list[Input], given: Mapping[str, Shape]) -> dict[Input, Shape]:
    by_name = {declared.name: declared for declared in inputs}
    symbols = [a for i in inputs for a in i.axes or () if isinstance(a, str) and a]
    later = {axis for declared in inputs for axis in (declared.axes or ())[1:]}
    sizes = {s: ROWS if "batch" in s.lower() or s not in later else SIZE for s in symbols}
    for name, shape in given.items():
        if name in by_name:
            if not by_name[name].fits(shape):
                raise BadInput(f"--shape {list(shape)} does not fit the input {by_name[name]}.")
            # The other inputs follow, where they name the same axes.
            pairs = zip(by_name[name].axes or (), shape, strict=False)
            sizes |= {axis: size for axis, size in pairs if isinstance(axis, str) and axis}
        elif name not in sizes:
            raise unknown("input or axis", name, dict.fromkeys([*by_name, *symbols]))
        elif len(shape) == 1:
            sizes[name] = shape[0]
        else:
            raise BadInput(f"{name} is an axis, so --shape takes one size for it.")
    return {i: given[i.name] if i.name in given else _default_shape(i, sizes) for i in inputs}


def _default_shape(declared: Input, sizes: Mapping[str, int]) -> Shape:
    if declared.axes is None:
        raise BadInput(f"The input {declared.name!r} has no shape. Give --shape or --data.")
    return tuple(
        axis if isinstance(axis, int) else sizes.get(axis, SIZE if place else ROWS)
        for place, axis in enumerate(declared.axes)
    )


def _table_sizes(graph: onnx.GraphProto) -> dict[str, int]:
    """For each tensor that indexes a weight, the number of rows in the smallest such weight."""
    rows = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].t.dims:
            rows[node.output[0]] = node.attribute[0].t.dims[0]
        elif node.op_type == "DequantizeLinear" and node.input[0] in rows:
            rows[node.output[0]] = rows[node.input[0]]
    sizes: dict[str, int] = {}
    for node in reversed(graph.node):
        first_axis = not any(a.name == "axis" and a.i for a in node.attribute)
        if node.op_type == "Gather" and first_axis and node.input[0] in rows:
            index, size = node.input[1], rows[node.input[0]]
        elif node.op_type in _KEEPS_VALUES and node.output[0] in sizes:
            index, size = node.input[0], sizes[node.output[0]]
        else:
            continue
        sizes[index] = min(size, sizes.get(index, size))
    return sizes


def _values(
    declared: Input, shape: Shape, table: int | None, number: int, random: np.random.Generator
) -> NDArray[Any]:
    name, dtype = declared.name.lower(), declared.dtype
    values: Any
    if "mask" in name and shape and (dtype.kind in "biu" or len(shape) == 2):
        values = _mask(shape, number)
    elif dtype.kind in "fc" and not table:
        values = random.standard_normal(shape, np.float32)
    elif re.search("token_type|segment|use_cache", name):
        values = np.zeros(shape, int)
    elif "position" in name and shape:
        values = np.broadcast_to(np.arange(shape[-1]) % (table or shape[-1] or 1), shape)
    elif table or dtype.kind in "bU":
        values = random.integers(table or 2, size=shape)
    elif dtype.itemsize == 1:
        values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape)
    else:  # a count, a length or an index into who knows what: these are safe as any of them
        values = random.integers(2, size=shape) if len(shape) > 1 else np.ones(shape, int)
    return np.asarray(values).astype(dtype)


def _mask(shape: Shape, number: int) -> NDArray[Any]:
    """Ones, with every other row padded at its end, since some bugs need padding."""
    mask = np.ones(shape, int)
    padded = mask[(number + 1) % 2 :: 2] if len(shape) > 1 else mask[: len(mask) * (number % 2)]
    padded[..., shape[-1] - shape[-1] // 4 :] = 0
    return mask
