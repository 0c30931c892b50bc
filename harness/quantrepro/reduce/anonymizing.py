"""Replacing what may be private, for as long as the symptom stays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import onnx_ir as ir

from quantrepro.guest.graphs import normal
from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Array, Reproducer, chunks
from quantrepro.reduce.search import Search

T = TypeVar("T", bound=Hashable)
Name = tuple[str, str]
"""A kind, such as `node`, and a name."""

_OVERRIDES = "TensorQuantOverrides"


def anonymize(search: Search) -> list[str]:
    """Make `search.best` anonymous, and describe what had to be kept."""
    kept = [] if search.attempt(_without_metadata(search.best)) else ["the metadata"]
    new = _new_names(search.best)
    named = _replace(search, [key for key in new if new[key] != key[1]], partial(_renamed, new))
    kept += [f"the name of the {kind} {name!r}" for kind, name in named]
    real = [*search.best.samples[0], *surgery.constants(search.best.model)]
    seeds = {name: 100 * number for number, name in enumerate(real)}
    for second in (False, True):
        real = _replace(search, real, partial(_made_up, seeds, second))
    kept += [f"the values of {name!r}" for name in real]
    kept += [f"the function {function.name!r}" for function in search.best.model.functions.values()]
    return kept


def _replace(
    search: Search, items: Sequence[T], change: Callable[[Reproducer, list[T]], Reproducer | None]
) -> list[T]:
    """Change as many items as the symptom allows, and return the others."""
    left = dict.fromkeys(items)
    for chunk in chunks(items):
        chosen = [item for item in chunk if item in left]
        candidate = change(search.best, chosen) if chosen else None
        if candidate and candidate.flaws <= search.best.flaws and search.attempt(candidate):
            left = {item: None for item in left if item not in chosen}
    return list(left)


def _without_metadata(current: Reproducer) -> Reproducer:
    old = surgery.clone_to_rename(current.model)
    model = ir.Model(old.graph, ir_version=old.ir_version, functions=[*old.functions.values()])
    parts: list[ir.Graph | ir.Node | ir.Value] = [*model.graphs(), *surgery.values(model)]
    for part in [*parts, *model.graph.all_nodes()]:
        part.doc_string = None
        part.metadata_props.clear()
        part.meta.clear()
    for graph in model.graphs():
        graph.name = "main" if graph is model.graph else "inner"
    for node in model.graph.all_nodes():
        for name, held in list(node.attributes.items()):
            tensor = held.type == ir.AttributeType.TENSOR
            value = surgery.unshared(held.as_tensor()) if tensor else held.value
            node.attributes[name] = ir.Attr(name, held.type, value)
    return replace(current, model=model)


def _names(current: Reproducer) -> Iterator[Name]:
    options = current.recipe.options
    for value in surgery.values(current.model):
        yield "tensor", surgery.name_of(value)
        axes = (axis.value for axis in value.shape or () if isinstance(axis, ir.SymbolicDim))
        yield from (("axis", str(axis)) for axis in axes if axis)
    yield from (("node", node.name) for node in current.model.graph.all_nodes() if node.name)
    yield from (("node", name) for key in NODE_LISTS for name in options.get(key) or ())
    yield from (("tensor", name) for name in options.get("extra_options", {}).get(_OVERRIDES, ()))
    kept = options.get("keep_io_types")
    yield from (("tensor", name) for name in (kept if isinstance(kept, list) else ()))


def _new_names(current: Reproducer) -> dict[Name, str]:
    graph, weights = current.model.graph, surgery.constants(current.model)
    letters = {("tensor", value.name): "x" for value in graph.inputs}
    letters |= {("tensor", value.name): "y" for value in graph.outputs}
    letters |= {("tensor", name): "w" for name in weights}
    new, counts = {}, dict[str, int]()
    for key in dict.fromkeys(_names(current)):
        letter = letters.get(key, {"tensor": "t", "axis": "N"}.get(key[0], key[0]))
        counts[letter] = counts.get(letter, 0) + 1
        new[key] = f"{letter}{counts[letter]}"
    return new


def _renamed(new: Mapping[Name, str], current: Reproducer, chosen: list[Name]) -> Reproducer | None:
    changes = {key: new[key] for key in chosen}
    staying = set(_names(current)).difference(changes)
    if any((kind, name) in staying for (kind, _), name in changes.items()):
        return None

    def renamed(kind: str, name: Any) -> Any:
        return changes.get((kind, name), name)

    model = surgery.clone_to_rename(current.model)
    values = list(surgery.values(model))
    ir.convenience.rename_values(values, [renamed("tensor", value.name) for value in values])
    for value in values:
        if value.shape is not None:
            axes = [axis if isinstance(axis, int) else axis.value for axis in value.shape]
            value.shape = ir.Shape([renamed("axis", axis) for axis in axes])
    for node in model.graph.all_nodes():
        node.name = renamed("node", node.name)
    return Reproducer(
        model,
        [{renamed("tensor", name): a for name, a in sample.items()} for sample in current.samples],
        replace(current.recipe, options=_renamed_options(current.recipe.options, renamed)),
        frozenset(renamed("tensor", name) for name in current.external),
    )


def _renamed_options(old: Mapping[str, Any], renamed: Callable[[str, str], str]) -> dict[str, Any]:
    options = dict(old)
    for key in filter(options.get, NODE_LISTS):
        options[key] = [renamed("node", name) for name in options[key]]
    if isinstance(kept := options.get("keep_io_types"), list):
        options["keep_io_types"] = [renamed("tensor", name) for name in kept]
    if overrides := options.get("extra_options", {}).get(_OVERRIDES):
        overrides = {renamed("tensor", name): value for name, value in overrides.items()}
        options["extra_options"] = {**options["extra_options"], _OVERRIDES: overrides}
    return options


def _made_up(
    seeds: Mapping[str, int], second: bool, current: Reproducer, chosen: list[str]
) -> Reproducer:
    model = current.model.clone()
    for value in surgery.values(model):
        if value.name in chosen and (tensor := surgery.constant_of(value)):
            surgery.set_constant(value, ir.tensor(_like(tensor.numpy(), seeds[value.name], second)))
    fed = {
        name: [_like(s[name], seeds[name] + n, second) for n, s in enumerate(current.samples)]
        for name in chosen
        if name in current.samples[0]
    }
    return current.with_model(model, fed)


def _like(real: Array, seed: int, second: bool) -> Array:
    """Made-up values. Floats of one sign keep it, and on the `second` try their power of ten."""
    if real.dtype.kind in "OSU":
        return np.full(real.shape, "text")
    if real.dtype in (np.int8, np.uint8) and not second:
        return np.random.RandomState(seed).randint(256, size=real.shape).astype(real.dtype)
    if real.dtype.kind != "f":
        return np.full(real.shape, not second).astype(real.dtype)
    largest = np.abs(real[np.isfinite(real)]).max(initial=0)
    scale = 10.0 ** np.floor(np.log10(float(largest))) if second and largest else 1
    values = normal(*real.shape, seed=seed, scale=scale)
    sign = 1 if (real >= 0).all() else -1 if (real <= 0).all() else np.sign(values)
    return np.asarray(sign * np.abs(values), real.dtype)
