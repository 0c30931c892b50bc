"""Telling our own unedited output from a user's file, by what the file holds."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import msgspec

_LARGEST = 2**30
"""No text of ours comes near this many bytes, so a larger file is not read."""
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Author(Enum):
    QUANTREPRO = auto()
    """Nothing is lost if the file is replaced."""
    UNSURE = auto()
    """It has the form of our output, but an edit would not show. A copy is kept."""
    USER = auto()
    """They wrote the file, or edited ours. It is never replaced."""


FileKind = Callable[[Path], Author]
"""One kind of output. It says who wrote an existing file that is in the way of such an output."""


def never_ours(path: Path) -> Author:
    """For output that is its user's from the start, such as a new case."""
    return Author.USER


def kept_in_full(path: Path) -> Author:
    """For a file whose new content was made from the old, and holds all of it."""
    return Author.QUANTREPRO


def generated(path: Path) -> Author:
    """For a file within quantrepro's own package, such as a lock, at a place that no user chose."""
    return Author.QUANTREPRO


def checksum(kind: str, pieces: Iterable[bytes]) -> str:
    """It covers the kind of output too, so that one kind is not taken for another."""
    found = hashlib.sha256(kind.encode())
    for piece in pieces:
        found.update(piece)
    return found.hexdigest()[:16]


@dataclass(frozen=True)
class SignedText:
    """Markdown or HTML, whose last line is an invisible comment with a checksum of the rest."""

    kind: str
    start: str
    """A regular expression for how such a text starts. Those of version 0.1 have no checksum."""
    comment: str = "[//]: # ({})"

    def signed(self, content: bytes) -> bytes:
        line = self.comment.format(f"quantrepro checksum {checksum(self.kind, [content])}")
        return content + f"\n{line}\n".encode()

    def __call__(self, path: Path) -> Author:
        content = _read(path)
        if b"quantrepro checksum " not in content:
            return Author.UNSURE if re.match(self.start.encode(), content) else Author.USER
        body = content.removesuffix(b"\n").rpartition(b"\n")[0]
        return Author.QUANTREPRO if self.signed(body) == content else Author.USER


@dataclass(frozen=True)
class JsonRecord:
    """An indented JSON file with the fields of `record`, and then a `checksum` of them."""

    record: type

    def signed(self, value: object) -> bytes:
        fields = msgspec.to_builtins(value)
        signature = checksum(self.record.__name__, [msgspec.json.encode(fields)])
        return msgspec.json.format(msgspec.json.encode({**fields, "checksum": signature})) + b"\n"

    def __call__(self, path: Path) -> Author:
        content = _read(path)
        try:
            fields = msgspec.json.decode(content, type=dict)
        except _NOT_JSON:
            return Author.USER
        if fields.pop("checksum", None):
            return Author.QUANTREPRO if self.signed(fields) == content else Author.USER
        return Author.UNSURE if _is_record(fields, self.record) else Author.USER


@dataclass(frozen=True)
class JsonLines:
    """Lines of JSON with the fields of `record`, and no others.

    They have no checksum, since programs compare the lines of two runs field by field.
    """

    record: type

    def encoded(self, values: Iterable[object]) -> bytes:
        return msgspec.json.Encoder().encode_lines(values)

    def __call__(self, path: Path) -> Author:
        content = _read(path)
        whole, _, last = content.rpartition(b"\n")
        if whole and last.startswith(b'{"format":') and not last.endswith(b"}"):
            content = whole + b"\n"  # a killed run left the last line unfinished
        try:
            lines = msgspec.json.Decoder(dict).decode_lines(content)
        except _NOT_JSON:
            return Author.USER
        if not (lines and all(_is_record(line, self.record) for line in lines)):
            return Author.USER
        return Author.QUANTREPRO if self.encoded(lines) == content else Author.UNSURE


def _is_record(fields: dict[str, Any], record: type) -> bool:
    try:
        known = msgspec.to_builtins(msgspec.convert(fields, record))
    except msgspec.ValidationError:
        return False
    return "format" in fields and _adds_nothing(fields, known)


def _adds_nothing(value: Any, known: Any) -> bool:
    """Whether decoding kept every field of `value`."""
    if value == known:
        return True
    if isinstance(value, dict):
        return all(key in known and _adds_nothing(value[key], known[key]) for key in value)
    return not isinstance(value, list) or all(map(_adds_nothing, value, known))


def _read(path: Path) -> bytes:
    """Git on Windows changes the line endings of a file, which is no edit."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.stat().st_size < _LARGEST else b""
