"""Where a trial ran, spans of such places, and the rules for "fixed" and "held"."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, NewType, TypeVar

from quantrepro.judge.verdict import Verdict

Column = NewType("Column", str)
"""A release, such as `1.11.0`, or else the name of a tool's or a candidate's stack."""

T = TypeVar("T")
_RELEASE = re.compile(r"\d+(\.\d+)+(\.post\d+)?")


def is_release(column: Column) -> bool:
    return _RELEASE.fullmatch(column) is not None


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Return the releases, oldest first, and then other stacks by name and version."""

    def key(column: Column) -> tuple[str, list[tuple[int, str]]]:
        name, _, version = column.rpartition("-")
        return name, [(len(part), part) for part in version.split(".")]

    return sorted(columns, key=key)


class Fix(NamedTuple):
    """What is known of the releases after the last one that shows a bug."""

    last_shown: Column
    later: Sequence[Column]
    """Every release after that one, whether or not it was run."""
    clean: Sequence[Column]
    """Those of them that are `clean`. No other verdict is a fix."""

    @property
    def release(self) -> Column | None:
        """The release with the fix, which is known only if the very next one is `clean`."""
        return self.clean[0] if self.clean and self.clean[0] == self.later[0] else None

    @property
    def is_fixed(self) -> bool:
        """The rule for "fixed": the latest release is `clean`, for the models that were run."""
        return bool(self.clean) and self.clean[-1] == self.later[-1]

    @property
    def when(self) -> str:
        """Return `in 1.13.1` or, if the releases just before that do not tell, `by 1.13.1`."""
        return f"{'in' if self.release else 'by'} {self.clean[0]}"


def find_fix(outcomes: Mapping[Column, str], releases: Sequence[Column]) -> Fix | None:
    """Return `None` if no release reproduces the bug."""
    shown = [release for release in releases if outcomes.get(release) == Verdict.REPRODUCED]
    if not shown:
        return None
    later = releases[releases.index(shown[-1]) + 1 :]
    return Fix(shown[-1], later, [r for r in later if outcomes.get(r) == Verdict.CLEAN])


def held_on(bug: Mapping[Column, str], workaround: Mapping[Column, str]) -> list[Column]:
    """The rule for "held": the bug was run there and showed, and with the workaround it was clean.

    `bug` has the outcomes of the very scenario that the workaround is for.
    """
    showing = (column for column in bug if bug[column] == Verdict.REPRODUCED)
    return in_order(column for column in showing if workaround.get(column) == Verdict.CLEAN)


def grouped(outcomes: Mapping[Column, T]) -> list[tuple[T, list[Column]]]:
    """Return each outcome with the neighbours that share it. A tool's stack is always alone."""
    groups = groupby(in_order(outcomes), lambda c: (outcomes[c], is_release(c) or c))
    return [(outcome, list(columns)) for (outcome, _), columns in groups]


def spans(
    outcomes: Mapping[Column, str], releases: Sequence[Column], to: str = "–"
) -> list[tuple[str, str]]:
    """Return the groups in words, as in `1.8.0–1.11.0 (2 of 5 run)`."""
    return [(outcome, _span(columns, releases, to)) for outcome, columns in grouped(outcomes)]


def spans_of(
    columns: Collection[Column], among: Iterable[Column], releases: Sequence[Column], to: str = "–"
) -> str:
    """Return some columns as spans in words, which any other of those `among` breaks."""
    marked = {column: "in" if column in columns else "out" for column in among}
    return ", ".join(span for mark, span in spans(marked, releases, to) if mark == "in")


def _span(columns: list[Column], releases: Sequence[Column], to: str) -> str:
    first, last = columns[0], columns[-1]
    if first == last:
        return first
    width = releases.index(last) - releases.index(first) + 1
    gaps = f" ({len(columns)} of {width} run)" if len(columns) < width else ""
    return f"{first}{to}{last}{gaps}"
