"""A user's texts with their labels, from a file of lines, a table or JSON Lines."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from quantrepro.core.decoding import decode_samples
from quantrepro.core.errors import BadInput
from quantrepro.core.text import counted, listed
from quantrepro.inputs.files import MIB, read_bytes

_TABLES, _RECORDS = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson", ".json")
TEXT_SUFFIXES = (".txt", ".text", *_TABLES, *_RECORDS)

_PAIRS = (
    *(("text", "text_pair"), ("sentence1", "sentence2"), ("question1", "question2")),
    *(("premise", "hypothesis"), ("question", "context"), ("query", "passage")),
)
_TEXTS = ("text", "sentence", "review", "content", "prompt", "input", "document", "body", "comment")
_LABELS = ("label", "labels", "target", "class", "category", "sentiment", "y")
_SEPARATORS = (",", ";", "\t", "|")
_MOST_TITLE_ROWS = 10
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass
class Texts:
    samples: list[tuple[str, ...]] = field(default_factory=list)
    """Each is one text, or a pair."""
    labels: list[str] = field(default_factory=list)
    """As they were written. A sample without one has an empty string."""
    notes: list[str] = field(default_factory=list)


class _Row(NamedTuple):
    line: int
    cells: Sequence[str]


class _Columns(NamedTuple):
    texts: tuple[int, ...]
    label: int | None


def read_texts(path: Path) -> Texts:
    text, code_page = decode_samples(read_bytes(path, "data", 256 * MIB), path)
    text, suffix = re.sub(r"\r+\n|\r", "\n", text).removesuffix("\x1a"), path.suffix.lower()
    if suffix in _TABLES:
        rows, columns = _table(path, text)
    elif suffix in _RECORDS:
        rows, columns = _records(path, text)
    else:
        rows = [_Row(number, [line]) for number, line in enumerate(text.split("\n"), 1)]
        columns = _Columns((0,), None)
    found, empty = Texts(), []
    for line, cells in (row for row in rows if "".join(row.cells).strip()):
        if all(sample := tuple(cells[place].strip() for place in columns.texts)):
            found.samples.append(sample)
            found.labels.append("" if columns.label is None else cells[columns.label].strip())
        else:
            empty.append(str(line))
    if not found.samples:
        raise BadInput(f"The data {path} holds no text.")
    if empty:
        where = f"line{'s' * bool(empty[1:])} {listed(empty)}"
        found.notes.append(f"{counted(len(empty), 'sample')} with no text left out: {where}.")
    if code_page:
        found.notes.append(f"It is not in Unicode, and was read as {code_page}.")
    return found


def _named_columns(names: Sequence[str]) -> _Columns | None:
    places = {name.strip().lower(): place for place, name in reversed(list(enumerate(names)))}
    choices = [*_PAIRS, *((name,) for name in _TEXTS)]
    texts = next((each for each in choices if set(each) <= places.keys()), None)
    label = next((places[name] for name in _LABELS if name in places), None)
    return _Columns(tuple(places[name] for name in texts), label) if texts else None


def _table(path: Path, text: str) -> tuple[list[_Row], _Columns]:
    if hint := re.match(r"sep=(.)\n", text):  # which Excel writes, and reads
        text = "\n" + text[hint.end() :]
    separators = [hint[1]] if hint else _SEPARATORS
    readings = {separator: list(_rows(path, text, separator)) for separator in separators}
    headed = [
        (len(row.cells), separator, place, columns)
        for separator, rows in readings.items()
        for place, row in enumerate(rows[:_MOST_TITLE_ROWS])
        if (columns := _named_columns(row.cells))
    ]
    if not headed:
        return _without_known_header(path, readings)
    width, separator, place, columns = max(headed, key=lambda each: each[0])
    header, *rows = readings[separator][place:]
    rows = [row for row in rows if row.cells != header.cells]  # of files that were joined
    return (_as_one_column(rows, separator) if width == 1 else _fitted(path, rows, width)), columns


def _rows(path: Path, text: str, separator: str) -> Iterator[_Row]:
    """Yield those that are not blank. In a table of tabs, a quote is often just a character."""
    csv.field_size_limit(256 * MIB)
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quoting=quoting,
            strict=True,
            skipinitialspace=True,
        )
        try:
            rows = [_Row(reader.line_num, cells) for cells in reader]
        except csv.Error:
            continue
        yield from (row for row in rows if "".join(row.cells).strip())
        return
    raise BadInput(f"{path} cannot be read as a table. Save it again as CSV.")


def _without_known_header(
    path: Path, readings: dict[str, list[_Row]]
) -> tuple[list[_Row], _Columns]:
    """The texts are the longest column, and in a table of two the other holds the labels."""

    def evenness(separator: str) -> tuple[float, int]:
        widths = Counter(len(row.cells) for row in readings[separator])
        [(width, count)] = widths.most_common(1) or [(1, 0)]
        return count / widths.total() if width > 1 else 0, -width

    separator = max(readings, key=evenness)
    rows, width = readings[separator], -evenness(separator)[1]
    usual = [row.cells for row in rows if len(row.cells) == width]
    lengths = [sum(map(len, column)) for column in zip(*usual, strict=True)]
    ranked = sorted(range(len(lengths)), key=lambda place: -lengths[place])
    if rows and all(cell.strip().lower() in _LABELS for cell in rows[0].cells):
        raise BadInput(f"{path} has labels, and no column of texts.")
    if width == 1 or not _are_short([cells[ranked[-1]] for cells in usual]):
        return _as_one_column(readings.get(",", rows), ","), _Columns((0,), None)
    if width > 2:
        raise BadInput(
            f"{path} does not say which of its {width} columns holds the texts. Give it a first "
            "row that calls that one `text`, and any labels `label`."
        )
    rows, label = _fitted(path, rows, width), ranked[1]
    first, *others = (row.cells[label].strip() for row in rows)
    if all(map(_NUMBER.fullmatch, filter(None, others))):
        has_header = bool(others) and not _NUMBER.fullmatch(first)
    else:
        has_header = first not in others and len(rows[0].cells[ranked[0]].split()) < 3
    return rows[has_header:], _Columns((ranked[0],), label)


def _are_short(cells: Sequence[str]) -> bool:
    """Whether they are labels or ids, and not what follows a comma in a sentence."""
    return sum(len(cell.split()) <= 2 for cell in cells) > 0.8 * len(cells)


def _as_one_column(rows: Sequence[_Row], separator: str) -> list[_Row]:
    """In a file of one column, people do not quote their commas."""
    return [_Row(row.line, [f"{separator} ".join(row.cells)]) for row in rows]


def _fitted(path: Path, rows: Sequence[_Row], width: int) -> list[_Row]:
    for line, cells in rows:
        if "".join(cells[width:]).strip() or any(c.count('"') % 2 and c[0] == '"' for c in cells):
            raise BadInput(
                f"{path}, line {line}: its quotes or separators do not make {width} columns. "
                'Put a text that holds the separator in "quotes", and double any quote within.'
            )
    return [_Row(line, [*cells, *[""] * width][:width]) for line, cells in rows]


def _records(path: Path, text: str) -> tuple[list[_Row], _Columns]:
    values = list(_json_values(path, text))
    if len(values) == 1 and isinstance(values[0][1], list):
        values = list(enumerate(values[0][1], 1))
    records = [(line, v if isinstance(v, dict) else {"text": v}) for line, v in values]
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    if not (columns := _named_columns(keys)) and records:
        raise BadInput(
            f"{path} does not say which field holds the texts: it has {listed(keys or ['none'])}. "
            "Call that one `text`, and any labels `label`."
        )
    rows = []
    for line, record in records:
        cells = [record.get(key) for key in keys]
        if columns and not all(isinstance(cells[place] or "", str) for place in columns.texts):
            raise BadInput(f"{path}, line {line}: its text is not a string.")
        rows.append(_Row(line, ["" if cell is None else str(cell) for cell in cells]))
    return rows, columns or _Columns((0,), None)


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with its line, whether it has a line to itself or is spread over several."""
    decoder, end, line, start = json.JSONDecoder(), 0, 1, re.compile(r"[^\s,\ufeff]")
    while found := start.search(text, end):
        line += text.count("\n", end, found.start())
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"{path}, line {error.lineno}, is not JSON: {error.msg}.") from None
        yield line, value
        line += text.count("\n", found.start(), end)
