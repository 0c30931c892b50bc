"""An answer's parts, drawn for a terminal or as Markdown. In any text, backticks make code."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from quantrepro.reports import escaping
from quantrepro.reports.text import one_line, plain

_WIDTH = 100


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    url: str | None = None


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]


class Verbatim(NamedTuple):
    text: str
    summary: str | None = None
    """With a summary it is folded away in Markdown, and left out in a terminal."""


Part = Heading | Paragraph | Bullets | Table | Verbatim


def code(text: str, width: int = 200) -> str:
    """A user's text, as code within a part's text."""
    return f"`{one_line(text, width).replace('`', chr(39))}`"


def markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_markdown, parts)) + "\n"


def terminal(parts: Iterable[Part]) -> Text:
    shown = (part for part in parts if not (isinstance(part, Verbatim) and part.summary))
    text, gap = Text(), ""
    for part in shown:
        heading = isinstance(part, Heading)
        text.append(gap).append(plain(_terminal(part)), "bold" if heading else "")
        gap = "\n" if heading else "\n\n"
    return text


def _markdown(part: Part) -> str:
    match part:
        case Heading(text):
            return f"### {escaping.prose(text)}"
        case Paragraph(text, url):
            return escaping.prose(text) + (f" {escaping.link(url)}" if url else "")
        case Bullets(items):
            return "\n".join(f"- {escaping.prose(item)}" for item in items)
        case Table(heading, rows):
            return escaping.table(heading, ([*map(escaping.prose, row)] for row in rows))
        case Verbatim(text, summary):
            block = escaping.block(text)
            return (
                f"<details><summary>{summary}</summary>\n\n{block}\n\n</details>"
                if summary
                else block
            )


def _terminal(part: Part) -> str:
    match part:
        case Heading(text):
            return _wrapped(text)
        case Paragraph(text, url):
            return _wrapped(f"{text} {url or ''}")
        case Bullets(items):
            return "\n".join(_wrapped(item, "- ") for item in items)
        case Table(heading, rows):
            lines = [[cell.replace("`", "") for cell in row] for row in (heading, *rows)]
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
