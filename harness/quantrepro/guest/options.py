"""A quantizer's options by one name each, whether they are arguments or in `extra_options`."""

from __future__ import annotations

from enum import Enum
from typing import Any, Iterator, Mapping

EXTRA = "extra_options"


def flat_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {**{k: v for k, v in options.items() if k != EXTRA}, **(options.get(EXTRA) or {})}


def without_option(options: Mapping[str, Any], name: str) -> dict[str, Any]:
    """`name` is an argument, or a key of `extra_options`."""
    return {
        k: without_option(v, name) if k == EXTRA and v else v
        for k, v in options.items()
        if k != name
    }


def spelt_options(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield `KEY=VALUE` for a number, a switch or a name, and `KEY` alone for anything longer."""
    for key, value in flat_options(options).items():
        value = value.name if isinstance(value, Enum) else value
        is_short = isinstance(value, (int, float)) or (
            isinstance(value, str) and value.isidentifier()
        )
        yield f"{key}={value}" if is_short else key
