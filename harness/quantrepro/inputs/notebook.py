"""A notebook, or cells that were pasted into a file, as one script."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.inputs.files import MIB, read_bytes

MOST_NOTEBOOK = 256 * MIB
"""Its outputs may hold pictures."""
# These only watch their cell, which is Python.
_WRAPPING = re.compile(r"\A\s*%%(?:time|timeit|capture|prun)\b.*")
# IPython takes these without their %.
_BARE_MAGIC = re.compile(r"(?m)^(?=pip3? (?:un)?install |(?:cd|ls) [\w/.~]+$)")
_FUTURE = re.compile(r"(?m)^from __future__ import +(\w[\w, ]*)")


class _Output(msgspec.Struct):
    text: str | list[str] = ""
    traceback: list[str] = []


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""
    outputs: list[_Output] = []


class _Stored(msgspec.Struct):
    cells: list[_Cell]


class Notebook(NamedTuple):
    source: str
    printed: str
    """The outputs and tracebacks that were saved with it."""


def read_notebook(path: Path) -> Notebook:
    content = read_bytes(path, "notebook", MOST_NOTEBOOK).removeprefix(b"\xef\xbb\xbf")
    try:
        cells = msgspec.json.decode(content, type=_Stored).cells
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} is not a Jupyter notebook of format 4: {error}.") from error
    sources, printed = [], []
    for number, cell in enumerate(cells, 1):
        if cell.cell_type == "code":
            sources.append(f"# Cell {number}\n{_cell(''.join(cell.source), path, number)}")
            printed += ["\n".join(["".join(o.text), *o.traceback]) for o in cell.outputs]
    if not sources:
        raise BadInput(f"{path} has no code cell.")
    return Notebook("\n".join(sources), "\n".join(printed))


def as_python(cell: str) -> str:
    """Return a cell with its magics, shell commands and prompts turned into Python."""
    from IPython.core.inputtransformer2 import TransformerManager  # slow to import

    cell = _BARE_MAGIC.sub("%", _WRAPPING.sub("", cell.replace("\xa0", " ")))
    return str(TransformerManager().transform_cell(cell))  # type: ignore[no-untyped-call]


def futures_first(cells: str) -> str:
    """Any cell may start with an import from `__future__`, but in a script they must come first."""
    if not (features := _FUTURE.findall(cells)):
        return cells
    return f"from __future__ import {', '.join(features)}\n{_FUTURE.sub('pass', cells)}"


def _cell(cell: str, path: Path, number: int) -> str:
    try:
        parse(source := as_python(cell))
    except SyntaxError as error:
        text = f": {error.text.strip()[:200]}" if error.text else ""
        raise BadInput(f"{path}, cell {number}, is not Python ({error.msg}){text}") from error
    return source
