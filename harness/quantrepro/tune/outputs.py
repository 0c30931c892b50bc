"""The files that `tune` writes: the model, its script and data, the plot, and the JSON lines."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from quantrepro.core.authorship import Author, JsonLines, SignedText, checksum
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer, is_stream
from quantrepro.generate.calls import recipe_source
from quantrepro.generate.remaking import remaking_script
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.declared import Batch
from quantrepro.judge.verdict import Verdict
from quantrepro.trials.saved_model import SavedModel
from quantrepro.tune.frontier import frontier, plot
from quantrepro.tune.tuning import Tuning

_CHECKSUM = "checksum"
_NO_EARLIER_FORM = "(?!)"


class TryLine(msgspec.Struct, kw_only=True):
    """`docs/formats.md` explains the fields."""

    format: int = 1
    case: str
    ort: str | None
    number: int
    method: str
    recipe: str
    python: str
    targets: list[str]
    missed: list[str]
    saved: str | None
    confirmed: bool
    verdict: Verdict | None
    frontier: bool
    measured: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    quantizer_bytes: int
    detail: str
    runtime: str = CPU.name
    works_on: list[str] = []


_LINES = JsonLines(TryLine)
_SCRIPT = SignedText("script of tune", _NO_EARLIER_FORM, "# {}")
_PLOT = SignedText("plot of tune", _NO_EARLIER_FORM, "<!-- {} -->")


class Outputs:
    """Raises `BadInput` if a file is an input, or if writing it would lose anything."""

    def __init__(self, writer: Writer, output: Path, json: Path | None) -> None:
        if is_stream(output) or output.suffix.lower() != ".onnx":
            raise BadInput(f"-o takes the name of an .onnx file, not {output}.")
        self._writer, self._output, self._json = writer, output, json
        self._model = SavedModel(writer, output, "-o")
        self._script, self._plot = output.with_suffix(".py"), output.with_suffix(".svg")
        self._data = output.with_suffix(".calibration.npz")
        writer.claim([self._script], _SCRIPT, "-o")
        writer.claim([self._plot], _PLOT, "-o")
        writer.claim([self._data], _author_of_data, "-o")
        writer.claim([json], _LINES, "--json")

    def write(self, found: Tuning) -> list[Path]:
        """Return the files, the model first. Without a winner, an earlier run's are kept."""
        written = self._write_model(found) if found.winner else []
        tries = found.search.attempts if found.search else []
        if any(each.quality for each in tries) and (found.winner or not self._output.exists()):
            written += self._writer.write({self._plot: _PLOT.signed(plot(found))}, _PLOT)
        if self._json:
            content = _LINES.encoded(_lines(found, self._output))
            written += self._writer.write({self._json: content}, _LINES)
        return written

    def _write_model(self, found: Tuning) -> list[Path]:
        assert found.winner
        request, recipe = found.request, found.winner.change.recipe
        written = self._model.write(found.winner.folder)
        data = (
            _signed_data(request.data.calibration.batches) if recipe.transform.calibrates else None
        )
        names = (
            _relative(request.model.path, self._script.parent),
            self._data.name,
            self._output.name,
        )
        script = remaking_script(recipe, *names, found.winner.outcome.packages)
        written += self._writer.write({self._script: _SCRIPT.signed(script.encode())}, _SCRIPT)
        return written + self._writer.write({self._data: data}, _author_of_data)


def _relative(path: Path, folder: Path) -> str:
    start, place = folder.resolve(), path.parent.resolve() / path.name
    return Path(os.path.relpath(place, start) if place.drive == start.drive else place).as_posix()


def _signed_data(batches: Sequence[Batch]) -> bytes:
    arrays = {f"{n}/{name}": value for n, b in enumerate(batches) for name, value in b.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays, **{_CHECKSUM: _checksum(arrays)})
    return file.getvalue()


def _checksum(arrays: Batch) -> str:
    pieces = (piece for name, v in arrays.items() for piece in (name.encode(), v.tobytes()))
    return checksum("calibration data", pieces)


def _author_of_data(path: Path) -> Author:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        return Author.QUANTREPRO if arrays.pop(_CHECKSUM) == _checksum(arrays) else Author.USER
    except (ValueError, TypeError, KeyError, EOFError, BadZipFile):
        return Author.USER


def _lines(found: Tuning, output: Path) -> Iterator[TryLine]:
    """Yield a line for each try. The winner, or else the nearest, is first."""
    assert found.search
    attempts, first = found.search.attempts, found.winner or found.search.nearest
    best = frontier([each for each in attempts if each.quality])
    for each in sorted(attempts, key=lambda each: each is not first):
        won, seen = each is found.winner, each.outcome.seen
        yield TryLine(
            case=found.request.model.path.name,
            ort=each.outcome.stack.running_ort,
            runtime=each.outcome.stack.runtime,
            works_on=[stack.runtime for stack in found.request.stacks] if won else [],
            number=attempts.index(each) + 1,
            method=each.plan.family.mode if each.plan else each.change.recipe.mode,
            recipe=each.change.text,
            python=recipe_source(each.change.recipe),
            targets=list(map(str, found.targets)),
            missed=[*map(str, each.missed), *["check"] * each.fails_the_check],
            saved=str(output) if won else None,
            confirmed=each in found.confirmed,
            verdict=Verdict.CLEAN if won else None,
            frontier=each in best,
            measured=each.figures,
            intervals=each.quality.intervals if each.quality else {},
            quantizer_bytes=found.peaks.get(each, seen.quantizer_bytes),
            detail=each.rejection
            or (each.outcome.detail if seen.trouble or each.outcome.fell_back else ""),
        )
