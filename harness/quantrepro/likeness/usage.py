"""The user's model and recipe, as the traits and options that a bug's are compared with."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from packaging.version import Version

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.guest.drift import WHEN_ABSENT
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import is_quantized
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Dynamic, Float16, NBits, Static
from quantrepro.inputs.files import read_bytes
from quantrepro.inputs.model import read_model
from quantrepro.inputs.names import check_names_in_options, check_option_names
from quantrepro.likeness.traits import (
    ROUNDING,
    Scope,
    Trait,
    attribute_value,
    bodies_of,
    neighbours,
    operator,
    traits_of,
)

_QDQ_BY_DEFAULT = Version("1.11.0")
"""From here the quantizer's defaults are QDQ and int8. A test holds that to real releases."""


@dataclass(frozen=True)
class Outline:
    """What is compared of a user's model."""

    traits: frozenset[Trait]
    quantized: bool
    trouble: str = ""
    """What is wrong with its external data. Only `triage` needs that."""


def read_outline(path: Path, typed: Recipe | None = None) -> Outline:
    """Raises `BadInput` if the file is no model, or if a name in the `typed` recipe is misspelt."""
    try:
        proto, trouble = read_model(path).proto, ""
    except BadInput as error:
        proto, trouble = onnx.ModelProto(), str(error)
        with suppress(DecodeError):
            proto = onnx.ModelProto.FromString(read_bytes(path, "model", 2**31))
        if not (proto.graph.output and proto.opset_import):
            raise error from None
    if typed and typed.quantizes:
        check_option_names(typed)
        check_names_in_options(typed, proto)
    nodes = (node for body in bodies_of(proto) for node in nodes_of(body))
    return Outline(traits_of(proto), any(map(is_quantized, nodes)), trouble)


def with_defaults(mode: str, options: Mapping[str, Any], release: Column) -> dict[str, Any]:
    """Return the options that are in force when a transform is given these on a release."""
    is_new = Version(release) >= _QDQ_BY_DEFAULT
    kind, form = ("QInt8", "QDQ") if is_new else ("QUInt8", "QOperator")
    static = {"activation_type": kind, "weight_type": kind, "quant_format": form}
    defaults: dict[str, Mapping[str, Any]] = {
        Static.name: {"calibrate_method": WHEN_ABSENT["calibrate_method"], **static},
        Dynamic.name: {"weight_type": kind},
        NBits.name: {**NBits.when_absent, **NBits.supplied},
        Float16.name: Float16.supplied,
    }
    return {**defaults.get(mode, {}), **options}


@dataclass(frozen=True)
class Usage:
    """A model, before and after a transform on one release."""

    mode: str
    options: Mapping[str, Any]
    pre_processes: bool
    before: frozenset[Trait]
    after: frozenset[Trait]
    is_done: bool = False
    """Whether it came quantized, so that only `after` is known, and the rest is inferred."""


def usage_of(model: Outline, recipe: Recipe, release: Column) -> Usage:
    if not recipe.quantizes:
        mode, options = _how_quantized(model.traits)
        before = model.traits | {operator(_float_name(name)) for name in _names(model.traits)}
        return Usage(mode, options, False, before, model.traits, is_done=True)
    options = flat_options({**(recipe.pre_process or {}), **recipe.options})
    options = with_defaults(recipe.mode, options, release)
    after = model.traits.union(_added(recipe.mode, options, _names(model.traits)))
    return Usage(recipe.mode, options, recipe.pre_process is not None, model.traits, after)


def _names(traits: frozenset[Trait]) -> set[str]:
    return {trait.text for trait in traits if trait.scope == Scope.OPERATOR}


def _float_name(name: str) -> str:
    return name.removeprefix("QLinear").removesuffix("Integer").removesuffix("NBits")


def _added(mode: str, options: Mapping[str, Any], names: set[str]) -> Iterator[Trait]:
    """Yield roughly what a transform puts into a model that has these operators."""
    chosen = names & set(options.get("op_types_to_quantize") or names)
    if mode == NBits.name and "MatMul" in chosen:
        yield operator("MatMulNBits")
        yield from (attribute_value("MatMulNBits", k, options[k]) for k in ("block_size", "bits"))
    elif mode == Dynamic.name:
        yield from (operator(f"{name}Integer") for name in chosen & {"Conv", "MatMul"})
    elif mode == Static.name:
        yield from map(operator, ROUNDING)
        for name in chosen:
            if options["quant_format"] == "QDQ":
                yield from (neighbours(name, ROUNDING[0]), neighbours(ROUNDING[1], name))
            else:
                yield operator(f"QLinear{name}")


def _how_quantized(traits: frozenset[Trait]) -> tuple[str, dict[str, Any]]:
    names, texts = _names(traits), [trait.text for trait in traits]
    kinds = {"QInt8": "an int8 weight", "QUInt8": "a uint8 weight"}
    found = [kind for kind, words in kinds.items() if any(text.endswith(words) for text in texts)]
    options = {"weight_type": found[0]} if found else {}
    if "MatMulNBits" in names:
        return NBits.name, {}
    if any(name.startswith("DynamicQuantize") or name.endswith("Integer") for name in names):
        return Dynamic.name, options
    is_fused = any(name.startswith("QLinear") for name in names)
    return Static.name, {**options, "quant_format": "QOperator" if is_fused else "QDQ"}
