"""Finding the function of the quantizer that writes the quantized form of a float node."""

from __future__ import annotations

import sys
from pathlib import Path
from types import FrameType
from typing import Any, Sequence

from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE, read_given_data
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import apply_recipe
from quantrepro.guest.trial import Trial

_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")


def writer_of(recipe: dict[str, Any], operator: str, names: Sequence[str]) -> str | None:
    """Quantize the model in the working folder, and return `FILE:FUNCTION` if it is found.

    `names` are the float node's own, and its output's. The function that makes a node in its place
    counts first. In the QDQ format the node stays, and the class of its operator marks its tensors.
    """
    found: list[tuple[bool, bool, str]] = []

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        called = frame.f_code.co_name
        makes = called == "make_node" and frame.f_locals.get("op_type") not in _CONVERSIONS
        writer = frame.f_back if makes else frame if called == "quantize" else None
        if not (writer and str(writer.f_globals.get("__name__")).startswith(QUANTIZATION)):
            return
        node = writer.f_locals.get("node") or getattr(writer.f_locals.get("self"), "node", None)
        if node is not None and getattr(node, "op_type", None) == operator:
            is_named = not {node.name, *node.output}.isdisjoint(filter(None, names))
            found.append((is_named, makes, _name_of(writer)))

    trial, given = Trial(Path(MODEL_FILE).resolve()), read_given_data()
    sys.settrace(on_call)
    try:
        apply_recipe(trial, Recipe(**recipe), given)
    finally:
        sys.settrace(None)
    return max(found, key=lambda each: each[:2])[2] if found else None


def _name_of(frame: FrameType) -> str:
    """Before Python 3.11, code does not know the class that it is in."""
    code, module = frame.f_code, frame.f_globals["__name__"]
    classes = (each for each in frame.f_globals.values() if isinstance(each, type))
    owners = [
        each.__name__
        for each in classes
        if any(
            getattr(getattr(m, "__func__", m), "__code__", 0) is code for m in vars(each).values()
        )
    ]
    return f"{module.replace('.', '/')}.py:{'.'.join([*owners[:1], code.co_name])}"
