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
from quantrepro.inputs.first_pass import FirstPass
from quantrepro.inputs.roles import masks_among, switches_of, table_sizes

BATCHES, ROWS = 4, 2
SIZE = 64
"""For every other symbolic axis: exporters give different names to axes that must agree."""
MOST_GENERATED = 256 * MIB

Shape = tuple[int, ...]


def generate_batches(model: onnx.ModelProto, seed: int, shapes: Iterable[str]) -> list[Batch]:
    """Each of `shapes` is `INPUT=1x3x224x224` or `AXIS=128`. All batches have the same shapes.

    A decoder's cache is empty, unless they give it a length.
    """
    inputs = inputs_of(model)
    given, first_pass = dict(map(_parse_shape, shapes)), FirstPass(model)
    chosen = _shapes(inputs, given)
    if first_pass.decoder and first_pass.length_axes().isdisjoint(given):
        inputs = [each for each in inputs if each.name not in first_pass.inputs]
        for each in (i for i in inputs if i.name == first_pass.decoder.tokens):
            chosen[each] = (chosen[each][0], 1) if first_pass.takes_one_token else chosen[each]
    size = BATCHES * sum(math.prod(chosen[i]) * max(i.dtype.itemsize, 4) for i in inputs)
    if size > MOST_GENERATED:
        raise BadInput(
            f"The generated data would take {size // MIB:,} MiB, over the limit of "
            f"{MOST_GENERATED // MIB} MiB. Give smaller sizes with --shape, or give --data."
        )
    random, tables = np.random.default_rng(seed), table_sizes(model.graph)
    masks, switches = masks_among(inputs, model.graph), switches_of(model.graph)

    def values(declared: Input, number: int) -> NDArray[Any]:
        if declared.name in masks:
            return _mask(chosen[declared], number).astype(declared.dtype)
        if declared.name in switches:  # such as whether to use a cache, of which there is none
            return np.zeros(chosen[declared], declared.dtype)
        return _random_values(declared, chosen[declared], tables.get(declared.name), random)

    batches = ({each.name: values(each, number) for each in inputs} for number in range(BATCHES))
    return list(map(first_pass.completed, batches))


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


def _random_values(
    declared: Input, shape: Shape, table: int | None, random: np.random.Generator
) -> NDArray[Any]:
    dtype = declared.dtype
    values: Any
    if dtype.kind in "fc" and not table:
        values = random.standard_normal(shape, np.float32)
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
