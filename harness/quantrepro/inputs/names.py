"""Refusing a misspelt operator, node or option. ORT would pass over the first two in silence."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from quantrepro.core.errors import BadInput, unknown
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import NODE_LISTS

_OPERATOR_LISTS = ("op_types_to_quantize", "op_block_list", "OpTypesToExcludeOutputQuantization")


def check_names_in_options(recipe: Recipe, model: onnx.ModelProto) -> None:
    """Raises `BadInput` for a name that is no operator, or no node of the model."""
    bodies: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    nodes, options = [n for body in bodies for n in nodes_of(body)], flat_options(recipe.options)
    operators = [*(node.op_type for node in nodes), *operator_names()]
    named = [(key, name) for key in _OPERATOR_LISTS for name in options.get(key) or ()]
    named += [("quant_axes", name) for name, _ in options.get("quant_axes") or ()]
    for key, name in named:
        if name not in operators:
            raise BadInput(f"{key}: {unknown('operator', name, dict.fromkeys(operators))}")
    if recipe.pre_process is not None:  # which makes nodes of its own
        return
    names = [node.name for node in nodes if node.name]
    # Dynamic quantization splits a Gemm before it looks at the names.
    split = [f"{node.name}_MatMul" for node in nodes if node.op_type == "Gemm"]
    named = [(key, name) for key in NODE_LISTS for name in options.get(key) or ()]
    for key, name in named:
        if name not in names and name not in split:
            raise BadInput(f"{key}: {unknown('node', name, names)}")


def check_option_names(recipe: Recipe) -> None:
    """Raises `BadInput` for an option that no release has. A trial finds that out by itself."""
    names = ort_names()
    for kind, given, known in [
        (f"option of --{recipe.mode}", recipe.options, names["options"].get(recipe.mode, "")),
        ("extra option", recipe.options.get("extra_options") or {}, names["extra_options"]),
    ]:
        for name in (name for name in given if name not in known.split()):
            raise unknown(kind, name, known.split())


def operator_names() -> list[str]:
    standard = (schema.name for schema in onnx.defs.get_all_schemas())
    return [*standard, *ort_names()["operators"].split()]


@cache
def ort_names() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("ort_names.toml").read_text(encoding="utf-8"))
