"""Replacing what may be private, for as long as the symptom stays."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import onnx_ir as ir

from quantrepro.reduce import made_up, notes, renaming, surgery
from quantrepro.reduce.reproducer import Reproducer, chunks
from quantrepro.reduce.search import Search

T = TypeVar("T", bound=Hashable)

_REAL_NAME = "real name"
"""A key of a node's `meta`, which follows it through every step and is never saved."""
_PUBLIC_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft")


def anonymize(search: Search) -> list[str]:
    """Make `search.best` anonymous, and describe what had to be kept."""
    for node in search.best.model.graph.all_nodes():
        gives = next(filter(None, map(surgery.name_of, node.outputs)), "")
        node.meta.setdefault(_REAL_NAME, node.name or f"the one that gives {gives}")
    kept = [*map(str, _replace(search, notes.notes_of(search.best.model), notes.without_notes))]
    new = renaming.new_names(search.best)
    old = [key for key in new if new[key] != key[1]]
    named = _replace(search, old, partial(renaming.with_names, new))
    kept += [f"the name of the {kind} {name!r}" for kind, name in named]
    seeds = made_up.seeds_of(search.best)
    real = list(seeds)
    for second in (False, True):
        real = _replace(search, real, partial(made_up.with_made_up_values, seeds, second))
    kept += [f"the values of {name!r}" for name in real]
    attributes = made_up.data_attributes(search.best.model)
    attributes = _replace(search, attributes, made_up.with_made_up_attributes)
    kept += [f"the attribute {each.name!r} of {each.operator}" for each in attributes]
    return list(dict.fromkeys([*kept, *_irreplaceable(search.best.model)]))


def real_names(model: ir.Model) -> Iterator[tuple[ir.Node, str]]:
    """Yield each node of an anonymized model, with what it is called in the user's."""
    nodes = model.graph.all_nodes()
    return ((node, node.meta[_REAL_NAME]) for node in nodes if _REAL_NAME in node.meta)


def _irreplaceable(model: ir.Model) -> Iterator[str]:
    for function in model.functions.values():
        yield f"the function {function.name!r} with its names and constants"
    for node in model.graph.all_nodes():
        if node.domain not in _PUBLIC_DOMAINS and node.op_identifier() not in model.functions:
            yield f"the operator '{node.domain}.{node.op_type}' with its attributes"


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
