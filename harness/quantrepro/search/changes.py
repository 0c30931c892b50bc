"""The changes of recipe that are worth a trial: the usual ones, or those that a cause calls for."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from quantrepro.core.text import counted
from quantrepro.guest.drift import ENUMS
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Dynamic, Float16, NBits, Options, Static
from quantrepro.judge.flaws import Cause, Flaw, FlawKind

_WEIGHTED = ("Conv", "Gemm", "MatMul")
_UINT8: Options = {"weight_type": "QUInt8"}
_CAREFUL: Options = {"weight_type": "QInt8", "per_channel": True, "reduce_range": True}
"""Accurate, and the same on every CPU."""
_FLOAT = 1
"""The value of `onnx.TensorProto.FLOAT`."""
_LONGEST_LIST = 60
"""In characters. The code that follows a remedy has the names of a longer list."""
_OPSETS = (13, 19, 21)
"""Those that brought per-channel scales, float16, and 4-bit and 16-bit types."""


class Change(NamedTuple):
    text: str
    """As the reporter would write it."""
    recipe: Recipe
    in_brief: str = ""
    """The same with long lists counted, if it has one."""

    def then(self, further: "Change") -> "Change":
        briefs = (each.in_brief or each.text for each in (self, further))
        return Change(f"{self.text}, {further.text}", further.recipe, ", ".join(briefs))


def usual_changes(recipe: Recipe, operators: frozenset[str]) -> Iterator[Change]:
    """Leaving out an option that is ignored is no cure for that."""
    option = recipe.option_to_verify or recipe.option_that_must_change_output or ""
    asked = flat_options(recipe.options).get(option)
    for change in _usual_changes(recipe, operators):
        if flat_options(change.recipe.options).get(option) == asked:
            yield change


def changes_asked_by(message: str, recipe: Recipe, opset: int) -> Iterator[Change]:
    """Yield what an error's own words point to: a type for unknown tensors, or a newer opset."""
    if re.search("DefaultTensorType|Unable to find data type", message):
        extra = {**recipe.options.get("extra_options", {}), "DefaultTensorType": _FLOAT}
        yield from _with(recipe, {"extra_options": extra})
    if re.search("opset|Unrecognized attribute|No Op registered|is invalid", message):
        for newer in (each for each in _OPSETS if 0 < opset < each):
            yield Change(f"convert_version(model, {newer}) first", replace(recipe, opset=newer))


def _usual_changes(recipe: Recipe, operators: frozenset[str]) -> Iterator[Change]:
    """Yield all that often cure an exception, a crash or a warning."""
    yield from _pre_processing(recipe)
    for options in recipe.transform.remedies(recipe.options, operators):
        yield from _with(recipe, options)
    for mode, kept, added in recipe.transform.alternatives(recipe.options):
        yield _instead(recipe, mode, kept, added)


def changes_for(recipe: Recipe, flaws: Sequence[Flaw], operators: frozenset[str]) -> list[Change]:
    """Return those that answer the first flaw, likeliest first. Without one, aim at accuracy."""
    saturates = any(flaw.cause == Cause.SATURATION for flaw in flaws[1:])
    also: Options = {"reduce_range": True} if saturates else {}
    flaw = flaws[0] if flaws else Flaw(FlawKind.COLLAPSE, "", Cause.ADDS_UP, "", "")
    changes = [
        c
        for options in _options_for(recipe, flaw, operators)
        for c in _with(recipe, {**options, **also})
    ]
    if recipe.mode != Dynamic.name and flaw.cause != Cause.SATURATION and operators & {*_WEIGHTED}:
        # ConvInteger is slow, and on most releases takes only uint8 weights.
        place, added = (2, _UINT8) if "Conv" in operators else (1, _CAREFUL)
        kept = {k: v for k, v in recipe.options.items() if k == "use_external_data_format"}
        changes.insert(place, _instead(recipe, Dynamic.name, kept, added))
    if flaw.kind == FlawKind.COLLAPSE and recipe.mode != Float16.name:
        changes.append(_instead(recipe, Float16.name, {}, {"keep_io_types": True}))
    return changes


def smaller_by_pre_processing(recipe: Recipe) -> list[Change]:
    return list(_pre_processing(recipe)) if recipe.pre_process is None else []


def faster_if_static(recipe: Recipe) -> list[Change]:
    added = {"activation_type": "QUInt8", "weight_type": "QInt8", "reduce_range": True}
    return [_instead(recipe, Static.name, {}, added)] if recipe.mode == Dynamic.name else []


def _options_for(recipe: Recipe, flaw: Flaw, operators: frozenset[str]) -> Iterator[Options]:
    given, static = recipe.options, recipe.mode == Static.name
    eight_bits = static or recipe.mode == Dynamic.name
    if flaw.cause == Cause.SATURATION:
        yield {"reduce_range": True}
        yield {"activation_type": "QUInt8", **_UINT8} if static else _UINT8
        return
    if flaw.cause == Cause.OUT_OF_RANGE and given.get("calibrate_method", "MinMax") != "MinMax":
        yield {"calibrate_method": "MinMax"}
    if flaw.cause in (Cause.WEIGHT_SCALE, Cause.ADDS_UP) and eight_bits:
        yield {**_CAREFUL, **({"activation_type": "QUInt8"} if static else {})}
        yield {"per_channel": True}
    if flaw.cause == Cause.ADDS_UP and recipe.mode == NBits.name:
        yield {"block_size": 16 if given.get("block_size", 128) <= 32 else 32}
        yield {"bits": 8}
    if flaw.nodes and all(flaw.nodes):
        gemms = [n for n, kind in zip(flaw.nodes, flaw.operators, strict=True) if kind == "Gemm"]
        yield recipe.transform.leaving_out(given, list(dict.fromkeys(flaw.nodes)), gemms)
    elif flaw.nodes and recipe.mode == Float16.name:
        kept = given.get("op_block_list") or [name for name in Float16.blocked if name in operators]
        yield {"op_block_list": list(dict.fromkeys([*kept, *flaw.operators]))}
    present = [operator for operator in _WEIGHTED if operator in operators]
    sound = [operator for operator in present if operator not in flaw.operators]
    if eight_bits and (only := present if flaw.kind == FlawKind.COLLAPSE and static else sound):
        yield from [{"op_types_to_quantize": only}] if set(only) != operators else []
    if flaw.kind != FlawKind.COLLAPSE:
        yield from [{"extra_options": {}}] if given.get("extra_options") else []
        yield from [{"per_channel": False}] if given.get("per_channel") else []
        yield from [{"block_size": 32}] if recipe.mode == NBits.name else []
        if static:
            yield {
                "quant_format": "QDQ" if given.get("quant_format") == "QOperator" else "QOperator"
            }
    elif static and flaw.cause not in (Cause.MASK, Cause.OUT_OF_RANGE, Cause.WEIGHT_SCALE):
        sixteen = {"UseQDQContribOps": True, **given.get("extra_options", {})}
        yield {"quant_format": "QDQ", "activation_type": "QUInt16", "extra_options": sixteen}


def _pre_processing(recipe: Recipe) -> Iterator[Change]:
    if recipe.pre_process is None:
        yield Change("quant_pre_process(...) first", replace(recipe, pre_process={}))
    skipping = replace(recipe, pre_process={"skip_symbolic_shape": True})
    yield Change("quant_pre_process(..., skip_symbolic_shape=True) first", skipping)


def _with(recipe: Recipe, options: Options) -> Iterator[Change]:
    if not options.items() <= recipe.options.items():
        changed = replace(recipe, options={**recipe.options, **options})
        yield Change(_spelt(options), changed, _spelt(options, _LONGEST_LIST))


def _instead(recipe: Recipe, mode: str, kept: Options, added: Options) -> Change:
    other = replace(recipe, mode=mode, options={**kept, **added})
    return Change(f"{other.transform.function}(..., {_spelt(added)}) instead", other)


def _spelt(options: Options, longest_list: float = math.inf) -> str:
    def value_of(key: str, value: object) -> str:
        if isinstance(value, list) and len(str(value)) > longest_list:
            return f"[{counted(len(value), 'name')}]"
        return f"{ENUMS[key]}.{value}" if key in ENUMS else str(value)

    return ", ".join(f"{key}={value_of(key, value)}" for key, value in options.items())
