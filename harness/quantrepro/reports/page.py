"""The report as one HTML page that works offline.

Python only hands over JSON. The page's scripts make text nodes of it, so no text becomes markup.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from quantrepro.core.text import plain
from quantrepro.reports.contents import Report
from quantrepro.reports.local_paths import shareable
from quantrepro.reports.page_data import page_data
from quantrepro.reports.pasting import paste_table

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("report.css", "map.css")
_SCRIPTS = (
    *("elements.js", "copying.js", "data.js", "reach.js", "map.js", "advice.js", "trial.js"),
    *("case.js", "picked.js", "reading.js", "matching.js", "answering.js", "pasted.js"),
    *("search.js", "overview.js", "navigation.js", "keyboard.js", "report.js"),
)
"""They share one scope. Only the last does anything when it is loaded, but for reading the data."""
# <style>/* styles */</style>
_PLACEHOLDER = re.compile(rb"/\* (\w+) \*/")


def page(report: Report) -> Iterator[bytes]:
    """Yield the page, in pieces."""
    parts = {
        b"styles": _joined(_STYLES),
        # With no `<` in it, no text can close the script element that holds it.
        b"data": msgspec.json.encode(_plain(page_data(report), cache(_safe))).replace(
            b"<", rb"\u003c"
        ),
        b"pasting": paste_table(report).encode(),
        b"scripts": _joined(_SCRIPTS),
    }
    for number, piece in enumerate(_PLACEHOLDER.split(_joined(["report.html"]))):
        yield parts[piece] if number % 2 else piece


def _joined(names: Sequence[str]) -> bytes:
    return b"\n".join((_TEMPLATES / name).read_bytes() for name in names)


def _safe(text: str) -> str:
    return plain(shareable(text)).encode(errors="replace").decode()


def _plain(value: Any, safe: Callable[[str], str]) -> Any:
    match value:
        case str():
            return safe(value)
        case dict():
            return {key: _plain(item, safe) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, safe) for item in value]
    return value
