"""Calls to ORT as source that a user can paste."""

from __future__ import annotations

import json
from typing import Any, Iterator, Mapping, Sequence

from quantrepro.guest.drift import ENUMS, QUANTIZATION

QUANTIZED_FILE = "quantized.onnx"
"""Where the calls write their model."""
_PASTED_WIDTH = 88


def call_source(
    head: str, arguments: Sequence[str], options: Mapping[str, Any], last: Sequence[str] = ()
) -> str:
    """Return `head(arguments, options, last)`, on one line if it fits. The others are source."""
    spelt = (f"{key}={value_source(value, key)}" for key, value in options.items())
    parts = [*arguments, *spelt, *last]
    line = f"{head}({', '.join(parts)})"
    if len(line) <= _PASTED_WIDTH:
        return line
    return "\n".join([f"{head}(", *(f"    {part}," for part in parts), ")"])


def value_source(value: Any, option: str = "", enums: Mapping[str, str] = ENUMS) -> str:
    """Return the source of an option's value, with the members of ORT's enums at any depth."""
    if isinstance(value, Mapping):
        items = (f"{literal(key)}: {value_source(v, key, enums)}" for key, v in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(value_source(item, '', enums) for item in value)}]"
    if isinstance(value, str) and option in enums and value.isidentifier():
        return f"{enums[option]}.{value}"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f'float("{value}")' if repr(value) in ("inf", "-inf", "nan") else repr(value)


def literal(value: Any) -> str:
    """Return the source of a JSON value, in which the members of enums stay names."""
    return value_source(value, enums={})


def keywords(options: Mapping[str, Any]) -> list[str]:
    """Return options as the case API and `--option` take them."""
    return [f"{key}={literal(value)}" for key, value in options.items()]


def quantization_import(options: Mapping[str, Any], *names: str) -> list[str]:
    """Return the line that imports `names` and the enums in `options`, if there are any."""
    needed = sorted({*names, *_enums_in(options)})
    return [f"from {QUANTIZATION} import {', '.join(needed)}"] if needed else []


def _enums_in(value: Any, option: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _enums_in(item, key)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _enums_in(item)
    elif isinstance(value, str) and option in ENUMS:
        yield ENUMS[option]
