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
from quantrepro.reports.support import support_data
from quantrepro.stacks.runtimes import install_command, title_of

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("report.css", "map.css", "support.css")
_SCRIPTS = (
    *("elements.js", "copying.js", "data.js", "reach.js", "map.js", "advice.js", "trial.js"),
    *("case.js", "picked.js", "reading.js", "matching.js", "answering.js", "pasted.js"),
    *("search.js", "overview.js", "support.js", "navigation.js", "keyboard.js", "report.js"),
)
"""They share one scope. Only the last does anything when it is loaded, but for reading the data."""
_DATA = b'<script class="data" type="application/json">%s</script>'
# <style>/* styles */</style>
_PLACEHOLDER = re.compile(rb"/\* (\w+) \*/")


def page(report: Report) -> Iterator[bytes]:
    """Yield the page, in pieces."""
    parts = {
        b"styles": _joined(_STYLES),
        b"data": b"\n".join(_DATA % _json(page_data(each)) for each in report.on_each_runtime),
        b"runtimes": _json([_runtime(each.runtime) for each in report.on_each_runtime]),
        b"support": _json(support_data() if _has_shipped_histories(report) else None),
        b"pasting": paste_table(report).encode(),
        b"scripts": _joined(_SCRIPTS),
    }
    for number, piece in enumerate(_PLACEHOLDER.split(_joined(["report.html"]))):
        yield parts[piece] if number % 2 else piece


def _json(value: Any) -> bytes:
    """With no `<` in it, no text can close the script element that holds it."""
    return msgspec.json.encode(_plain(value, cache(_safe))).replace(b"<", rb"\u003c")


def _runtime(name: str) -> dict[str, str]:
    return {"name": name, "title": title_of(name), "install": install_command(name, "{}")}


def _has_shipped_histories(report: Report) -> bool:
    modules = (section.module for section in report.sections)
    return report.recorded and any(module and module.shipped for module in modules)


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
