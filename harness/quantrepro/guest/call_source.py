"""Calls to ORT as source that a user can paste."""

from __future__ import annotations

import json
from typing import Any, Iterator, Mapping, Sequence

from quantrepro.guest.drift import ENUMS, QUANTIZATION

_PASTED_WIDTH = 88


def call_source(head: str, arguments: Sequence[str], options: Mapping[str, Any]) -> str:
    """Return `head(arguments, options)`, on one line if it fits. `arguments` are source already."""
    parts = [*arguments, *(f"{key}={value_source(value, key)}" for key, value in options.items())]
    line = f"{head}({', '.join(parts)})"
    if len(line) <= _PASTED_WIDTH:
        return line
    return "\n".join([f"{head}(", *(f"    {part}," for part in parts), ")"])


def value_source(value: Any, option: str = "") -> str:
    """Return the source of an option's value, with the members of ORT's enums at any depth."""
    if isinstance(value, Mapping):
        items = (f"{value_source(key)}: {value_source(item, key)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(value_source, value))}]"
    if isinstance(value, str) and option in ENUMS:
        return f"{ENUMS[option]}.{value}"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f'float("{value}")' if repr(value) in ("inf", "-inf", "nan") else repr(value)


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
