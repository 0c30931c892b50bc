"""Markdown in which text from cases, logs and tracebacks stays text, and has no home folder."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from quantrepro.core.text import plain
from quantrepro.reports.local_paths import shareable

# An underscore within a word is no emphasis, and names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]<>~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_CODE_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")


def text(raw: str) -> str:
    """Return one line that renders as itself."""
    return _escaped(_flat(raw))


def code(raw: str) -> str:
    """Return one line, as inline code."""
    line = _flat(raw)
    ticks = _longer_than_any(line, 1)
    padding = " " if "`" in line else ""
    return f"{ticks}{padding}{line}{padding}{ticks}" if line else ""


def prose(raw: str) -> str:
    """Return one paragraph of a docstring. Backticks make code, and nothing else is markup."""
    parts = _CODE_SPAN.split(_flat(raw))
    return "".join(code(part) if n % 2 else _escaped(part) for n, part in enumerate(parts))


def block(raw: str, language: str = "text") -> str:
    body = plain(shareable(raw)).strip("\n")
    fence = _longer_than_any(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def link(url: str) -> str:
    """Return a link if it is to the web, and otherwise text."""
    return f"<{quote(url, safe='%/:?#=&+@,;')}>" if re.match(r"https?://", url) else text(url)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each cell is Markdown already. A pipe ends a cell even within code, so it is escaped here."""
    lines = [heading, ["---"] * len(heading), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _flat(raw: str) -> str:
    return " ".join(plain(shareable(raw)).split())


def _escaped(line: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", line))


def _longer_than_any(body: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", body))])
