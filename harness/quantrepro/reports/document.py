"""The one writer of Markdown: a document's parts, which can also be drawn for a terminal.

In any text, backticks make code, and nothing else is markup.
"""

import html
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from quantrepro.core.text import one_line, plain
from quantrepro.reports import escaping

_WIDTH = 100


class Link(NamedTuple):
    """To a heading of the same document."""

    text: str
    anchor: str

    def __str__(self) -> str:
        return self.text


class Heading(NamedTuple):
    text: str
    level: int = 3


class Paragraph(NamedTuple):
    text: str
    url: str | Link | None = None
    bold: bool = False


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    heading: Sequence[str]
    rows: Iterable[Sequence[str | Link]]


class Verbatim(NamedTuple):
    text: str
    summary: str | None = None
    """With a summary it is folded away in Markdown, and left out in a terminal."""
    language: str = "text"


class Folded(NamedTuple):
    """Parts that Markdown folds away behind a summary, and that a terminal shows."""

    summary: str
    parts: "Sequence[Part]"


Part = Heading | Paragraph | Bullets | Table | Verbatim | Folded


def code(text: str, width: int | None = 200) -> str:
    """Return a user's text as code within a part's text. A name gets no `width`."""
    return f"`{one_line(text, width or sys.maxsize).replace('`', chr(39))}`"


def markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_markdown, parts)) + "\n"


def terminal(parts: Iterable[Part]) -> Text:
    text, gap = Text(), ""
    for part in _unfolded(parts):
        heading = isinstance(part, Heading)
        text.append(gap).append(plain(_terminal(part)), "bold" if heading else "")
        gap = "\n" if heading else "\n\n"
    return text


def _unfolded(parts: Iterable[Part]) -> Iterator[Heading | Paragraph | Bullets | Table | Verbatim]:
    for part in parts:
        if isinstance(part, Folded):
            yield from _unfolded(part.parts)
        elif not (isinstance(part, Verbatim) and part.summary):
            yield part


def _details(summary: str, body: str) -> str:
    return f"<details><summary>{html.escape(summary)}</summary>\n\n{body}\n\n</details>"


def _markdown(part: Part) -> str:
    match part:
        case Folded(summary, parts):
            return _details(summary, "\n\n".join(map(_markdown, parts))) if parts else ""
        case Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case Paragraph(text, url, bold):
            link = _inline(url) if isinstance(url, Link) else url and escaping.link(url)
            return " ".join(filter(None, [f"**{_inline(text)}**" if bold else _inline(text), link]))
        case Bullets(items):
            return "\n".join(f"- {_inline(item)}" for item in items)
        case Table(heading, rows):
            return escaping.table([*map(_inline, heading)], ([*map(_inline, r)] for r in rows))
        case Verbatim(text, summary, language):
            block = escaping.block(text, language)
            return _details(summary, block) if summary else block


def _inline(text: str | Link) -> str:
    if isinstance(text, Link):
        return f"[{escaping.text(text.text)}](#{text.anchor})"
    return escaping.prose(text)


def _terminal(part: Heading | Paragraph | Bullets | Table | Verbatim) -> str:
    match part:
        case Heading(text):
            return _wrapped(text)
        case Paragraph(text, url):
            return _wrapped(f"{text} {url or ''}")
        case Bullets(items):
            return "\n".join(_wrapped(item, "- ") for item in items)
        case Table(heading, rows):
            lines = [[str(cell).replace("`", "") for cell in row] for row in (heading, *rows)]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        case Verbatim(text):
            return textwrap.indent(text, "    ")


def _wrapped(text: str, marker: str = "") -> str:
    # Code stays on one line, where it can be copied.
    text = re.sub("`[^`]*`", lambda found: found[0].replace(" ", "\xa0"), " ".join(text.split()))
    wrapper = textwrap.TextWrapper(
        _WIDTH, marker, " " * len(marker), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text).replace("\xa0", " ")
