"""What is typed after `--option`, `--match` and the limits."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from quantrepro.core.errors import BadInput, unknown
from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.judge.symptoms import Matches

_TYPES = ("QInt8", "QUInt8", "QInt16", "QUInt16", "QInt4", "QUInt4", "QFLOAT8E4M3FN")
_ENUMS = {
    "activation_type": _TYPES,
    "weight_type": _TYPES,
    "quant_type": _TYPES,
    "quant_format": ("QDQ", "QOperator"),
    "calibrate_method": ("MinMax", "Entropy", "Percentile", "Distribution"),
}
_LISTS = (
    *(*NODE_LISTS, "op_types_to_quantize", "op_block_list"),
    *("calibration_providers", "OpTypesToExcludeOutputQuantization"),
)
_SWITCHES = (
    *("per_channel", "reduce_range", "optimize_model", "use_external_data_format"),
    *("is_symmetric", "channel_wised_quantize"),
    *("disable_shape_infer", "force_fp16_initializers", "use_bfloat16_as_blocked_nodes_dtype"),
)
_WHOLE_NUMBERS = ("bits", "block_size", "accuracy_level")
# ("MatMul", 0), MatMul:0 or MatMul=0
_AXIS = re.compile(r"""['"]?([A-Za-z]\w*)['"]?\s*[,:=]\s*(-?\d+)""")
_OURS = ("model", "model_input", "model_output", "calibration_data_reader")
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse_options(texts: Iterable[str]) -> dict[str, Any]:
    """Keyword arguments for a `Trial`'s quantizers. A key in CamelCase is an extra option."""
    options: dict[str, Any] = {}
    for text in texts:
        key, equals, typed = (part.strip() for part in text.partition("="))
        extra, key = key.startswith("extra_options."), key.removeprefix("extra_options.")
        if not (equals and key.isidentifier()):
            raise BadInput(f"--option takes KEY=VALUE, such as per_channel=True, not {text!r}.")
        if key in _OURS:
            raise BadInput(f"{key} is not an --option: quantrepro passes it.")
        value = _value(key, typed)
        if extra or key[0].isupper():
            key, value = "extra_options", {key: value}
        if key == "extra_options":
            value = {**options.get(key, {}), **value}
        options[key] = value
    return options


def check_limits(**limits: float | None) -> None:
    for name, limit in limits.items():
        if limit is not None and not 0 < limit <= 1e9:
            raise BadInput(f"--{name} takes a number above 0 and up to 1e9, not {limit}.")


def parse_match(pattern: str) -> Matches:
    try:
        return Matches(pattern)
    except re.error as error:
        raise BadInput(f"--match {pattern!r} is not a regular expression: {error}.") from None


def _value(key: str, typed: str) -> Any:
    if key in _ENUMS:
        return _member(key, typed.strip("'\"").rpartition(".")[2])
    # {"x": [{"quant_type": QuantType.QUInt16}]}, as it stands in the reporter's code
    value = _with_types(_literal(re.sub(r"(?<=[:\s])[\w.]*QuantType\.(\w+)", r'"\1"', typed)))
    if key == "quant_axes" and typed != "None":
        return _axes(typed)
    if key == "keep_io_types" and value not in (True, False) and not typed.startswith(("[", "(")):
        raise BadInput(f"{key} takes True, False or a list of names such as [x, y], not {typed!r}.")
    if key in _LISTS or (key == "keep_io_types" and value not in (True, False)):
        if isinstance(value, list) or typed == "None":
            return value and list(map(str, value))
        # A shell takes the quotes out of ['MatMul', 'Conv'].
        inner = typed[1:-1] if typed[:1] + typed[-1:] in ("()", "{}") else typed.strip("[]")
        return [name for part in inner.split(",") if (name := part.strip(" '\""))]
    if (
        key in _WHOLE_NUMBERS
        and type(value) is not int
        and (key, value) != ("accuracy_level", None)
    ):
        raise BadInput(f"{key} takes a whole number, not {typed!r}.")
    if key in _SWITCHES and value not in (True, False):
        raise BadInput(f"{key} takes True or False, not {typed!r}.")
    if key == "extra_options" and not isinstance(value, dict):
        raise BadInput("extra_options takes a dict. Or give each by itself: WeightSymmetric=True.")
    if value is ...:  # as a string, a mistyped False would be true
        raise BadInput(f"{key}={typed} is not a Python or JSON value. Put a string in quotes.")
    return value


def _axes(typed: str) -> list[list[str | int]]:
    """Return the pairs of an operator and an axis, with or without their brackets and quotes."""
    if _AXIS.sub("", typed).strip("()[]{}, ") or not _AXIS.search(typed):
        raise BadInput(f"quant_axes takes pairs such as MatMul:0,Gather:1, not {typed!r}.")
    return [[operator, int(axis)] for operator, axis in _AXIS.findall(typed)]


def _with_types(value: Any) -> Any:
    """Check the types that TensorQuantOverrides names, and spell them as ORT does."""
    if isinstance(value, list):
        return list(map(_with_types, value))
    if not isinstance(value, dict):
        return value
    named = isinstance(value.get("quant_type"), str)
    own = {"quant_type": _value("quant_type", value["quant_type"])} if named else {}
    return {key: _with_types(item) for key, item in value.items()} | own


def _member(key: str, typed: str) -> str:
    for name in _ENUMS[key]:
        if typed.lower() in (name.lower(), name.lower().removeprefix("q")):
            return name
    raise unknown(key, typed, _ENUMS[key])


def _literal(typed: str) -> Any:
    """Return the value as it will reach a stack, through JSON, or `...` if it is none."""
    if typed.lower() in _WORDS:
        return _WORDS[typed.lower()]
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return json.loads(json.dumps(parse(typed)))
    return ...
