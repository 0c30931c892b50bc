"""The jobs of a hunt: asking a release what it offers, and trying many graphs in one process."""

from __future__ import annotations

import importlib
import json
import os
import pickle
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Sequence

from quantrepro.guest.check_options import CheckOptions, Scrutiny
from quantrepro.guest.checking import run_in_float
from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE, GivenData, outbox
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.models import content_digest, refusal_of
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.observing import (
    Unsupported,
    new_record,
    note_failure,
    time_limit,
)
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import run_recipe
from quantrepro.guest.transforms import TRANSFORMS
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.judge.observation import Observation

TRIED_FILE, _GRAPHS_FILE = "tried.jsonl", "graphs.pickle"
_SCREEN = CheckOptions(Scrutiny.SCREEN)


@dataclass(frozen=True)
class Attempt:
    """What to do with one graph."""

    recipe: Recipe
    """The judge of numbers is asked only above its tolerance, as it takes most of the time."""
    optional: Sequence[str] = ()
    """Options of which to find out whether they change the quantized model."""
    digested: bool = False
    """Whether to take the quantized model's digest, which only a gate needs."""
    in_float: bool = False
    """Whether to run just the float model, on the runtime, in place of the recipe."""


@dataclass
class Tried:
    seen: Observation
    digest: str | None = None
    """Of the quantized model."""
    idle: list[str] = field(default_factory=list)
    """The `optional` options without which it is the same."""


def save_graphs(folder: Path, graphs: Iterable[tuple[bytes, Feeds]]) -> None:
    """Write models with their batches for `try_graphs`. A file for each would cost a tenth more.

    The arrays go as plain values, since one numpy cannot read the pickles of another.
    """
    plain = [
        (model, [{k: (v.dtype.str, v.shape, v.tobytes()) for k, v in b.items()} for b in batches])
        for model, batches in graphs
    ]
    (folder / _GRAPHS_FILE).write_bytes(pickle.dumps(plain, protocol=4))


def _read_graphs() -> list[tuple[bytes, Feeds]]:
    import numpy as np

    def array(dtype: str, shape: tuple[int, ...], data: bytes) -> Any:
        return np.frombuffer(data, dtype).reshape(shape).copy()

    return [
        (model, [{name: array(*plain) for name, plain in batch.items()} for batch in batches])
        for model, batches in pickle.loads(Path(_GRAPHS_FILE).read_bytes())
    ]


def try_graphs(record: Observation, attempts: list[dict[str, Any]], until: float | None) -> None:
    """Hand back a line for each graph as it ends, so that a crash loses only its own."""
    home, graphs, folder = Path.cwd(), _read_graphs(), None
    with (outbox() / TRIED_FILE).open("w", encoding="utf-8") as lines:
        for fields in attempts:
            if until and time.time() > until:
                break
            model, batches = graphs[fields["place"]]
            if not (folder and _emptied(folder)):  # making and removing one costs 2% of a graph
                folder = home / str(fields["place"])
                folder.mkdir()
            os.chdir(folder)
            (folder / MODEL_FILE).write_bytes(model)
            more = fields["optional"], fields["digested"], fields["in_float"]
            attempt = Attempt(Recipe(**fields["recipe"]), *more)
            tried = _try_graph(folder / MODEL_FILE, batches, attempt, record.runtime)
            print(json.dumps(tried, default=vars), file=lines, flush=True)
    os.chdir(home)


def _emptied(folder: Path) -> bool:
    """Delete a folder's files, and return whether nothing is left."""
    try:
        for name in os.listdir(folder):
            os.unlink(os.path.join(folder, name))
    except OSError:  # a folder, or a file that Windows keeps since it is still open
        return False
    return True


def _try_graph(model: Path, batches: Feeds, attempt: Attempt, runtime: str) -> Tried:
    tried = Tried(new_record(runtime))

    def when_made(quantized: Path) -> None:
        tried.digest = content_digest(quantized) if attempt.digested else None
        tried.idle = [option for option in attempt.optional if not trial.matters(quantized, option)]

    try:
        with time_limit(attempt.recipe.seconds), observed_trial(tried.seen, model) as trial:
            if attempt.in_float:
                run_in_float(trial, batches)
            else:
                run_recipe(trial, attempt.recipe, GivenData(batches, batches), _SCREEN, when_made)
    except (Exception, SystemExit) as error:
        note_failure(tried.seen, error)
    return tried


def survey(asked: list[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    """Return what this release offers: operators, opsets, and each transform with its options."""
    import onnx

    homes: dict[str, list[str]] = {}
    with suppress(Exception):  # every graph will show why its quantizer does not import
        tables = vars(importlib.import_module(f"{QUANTIZATION}.registry"))
        for table in (tables[name] for name in tables if name.endswith("Registry")):
            for operator, quantizer in table.items():
                module = quantizer.__module__[len(QUANTIZATION) + 1 :]
                homes.setdefault(f"{module.replace('.', '/')}.py", []).append(operator)
    newest = onnx.defs.onnx_opset_version()
    while newest > OLDEST_OPSET and refusal_of(newest, _ir_version_for(newest)):
        newest -= 1
    return {"homes": homes, "opset": newest, "takes": [_takes(*e) for e in asked]}


def _ir_version_for(opset: int) -> int:
    from onnx import helper

    return min((row[1] for row in helper.VERSION_TABLE if row[2] >= opset), default=99)


def _takes(mode: str, options: dict[str, Any]) -> bool:
    """Call it on a model that is not there: `Unsupported` comes before that is noticed."""
    try:
        if mode in TRANSFORMS:
            TRANSFORMS[mode].apply(Path("absent.onnx"), Path("unwritten.onnx"), [], options)
        else:
            Trial(Path("absent.onnx")).pre_process(**options)
    except Exception as error:
        return not isinstance(error, Unsupported)
    return True
