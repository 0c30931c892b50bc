"""Where a trial ran, as histories and reports name it."""

import re
from collections.abc import Iterable
from typing import NewType

Column = NewType("Column", str)
"""A release, such as `1.11.0`, or else the name of a tool's or a candidate's stack."""

_RELEASE = re.compile(r"\d+(\.\d+)+(\.post\d+)?")


def is_release(column: Column) -> bool:
    return _RELEASE.fullmatch(column) is not None


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Return the releases, oldest first, and then other stacks by name and version."""

    def key(column: Column) -> tuple[str, list[tuple[int, str]]]:
        name, _, version = column.rpartition("-")
        return name, [(len(part), part) for part in version.split(".")]

    return sorted(columns, key=key)
