"""Neutral names for a model's tensors, nodes and axes, in its options too."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import onnx_ir as ir

from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Reproducer

Name = tuple[str, str]
"""A kind, such as `node`, and a name."""

_OVERRIDES = "TensorQuantOverrides"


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


def new_names(current: Reproducer) -> dict[Name, str]:
    """Return a neutral name for each that the model or its options hold."""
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


def with_names(
    new: Mapping[Name, str], current: Reproducer, chosen: list[Name]
) -> Reproducer | None:
    """Give the `chosen` their `new` names, unless one of those is taken."""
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
