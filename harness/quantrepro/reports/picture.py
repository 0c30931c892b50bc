"""The case × release picture, for a terminal."""

from collections.abc import Mapping
from itertools import zip_longest

from rich.text import Text

from quantrepro.core.columns import Column, in_order, is_release
from quantrepro.core.text import one_line
from quantrepro.judge.verdict import Verdict

MARKS = {
    Verdict.REPRODUCED: ("X", "bold red"),
    Verdict.CLEAN: (".", "green"),
    Verdict.BLOCKED: ("b", "yellow"),
    Verdict.UNSUPPORTED: ("-", "dim"),
    Verdict.UNEXPLAINED: ("?", "bold magenta"),
    Verdict.ERROR: ("E", "bold white on red"),
}

Rows = Mapping[str, Mapping[Column, Verdict] | None]
"""Verdicts by label and column. A label with `None` is a heading."""


def picture(rows: Rows) -> Text:
    """Return one character per release. Verdicts on other stacks follow, by name."""
    columns = in_order({c for row in rows.values() for c in row or () if is_release(c)})
    labels = {
        key: one_line(key) if row is None else f"  {one_line(key.rpartition('::')[2])}"
        for key, row in rows.items()
    }
    width = max(map(len, labels.values()), default=0) + 1
    cell = max(map(len, columns)) + 1 if 0 < len(columns) <= 9 else 1
    text = Text()
    for line in _heading(columns, cell):
        text.append(f"{'':{width}}{line}".rstrip() + "\n", "dim")
    for key, row in rows.items():
        text.append(labels[key].ljust(width), "bold" if row is None else "")
        if row and any(map(is_release, row)):
            for column in columns:
                mark, style = MARKS[row[column]] if column in row else (" ", "")
                text.append(mark.ljust(cell), style)
            text.append(" ")
        for column in in_order(c for c in row or () if not is_release(c)):
            assert row
            text.append(f"{one_line(column)} ", "dim").append(*MARKS[row[column]]).append("  ")
        text.rstrip()
        text.append("\n")
    for verdict, (mark, style) in MARKS.items():
        text.append(mark, style).append(f" {verdict}  ", "dim")
    return text.append("(blank: not run)", "dim")


def _heading(columns: list[Column], cell: int) -> list[str]:
    if cell > 1:
        return ["".join(column.ljust(cell) for column in columns)]
    # Too many to write across, so each release reads downwards.
    parts = (column.split(".") for column in columns)
    upright = (f"{major}.{minor:>2}.{'.'.join(rest)}" for major, minor, *rest in parts)
    return ["".join(line) for line in zip_longest(*upright, fillvalue=" ")]
