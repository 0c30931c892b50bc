"""The jobs of a hunt: asking a release what it offers, and trying many graphs in one process."""

from __future__ import annotations

import importlib
import json
import os
import pickle
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Iterable, Sequence

from quantrepro.guest.checking import apply_recipe
from quantrepro.guest.comparisons import Reference
from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE, outbox
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.inspection.network import Feeds
from quantrepro.guest.inspection.promises import PROMISES
from quantrepro.guest.models import content_digest, refusal_of
from quantrepro.guest.observing import (
    SEEN,
    Mismatch,
    Unsupported,
    note_failure,
    time_limit,
)
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import TRANSFORMS
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.judge.comparison import relative_error
from quantrepro.judge.observation import Observation, Stage

TRIED_FILE, _GRAPHS_FILE = "tried.jsonl", "graphs.pickle"
NO_ERROR_LIMIT = 1e30
"""A tolerance that only outputs of another shape, or that are not finite, can exceed."""
_UNSATURATED = {"session.x64quantprecision": "1"}
"""On a CPU whose int8 sums saturate, this makes ORT hold the weights as uint8."""


@dataclass(frozen=True)
class Attempt:
    """What to do with one graph."""

    recipe: Recipe
    """The judge of numbers is asked only above its tolerance, as it takes most of the time."""
    optional: Sequence[str] = ()
    """Options of which to find out whether they change the quantized model."""
    digested: bool = False
    """Whether to take the quantized model's digest, which only a gate needs."""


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


def try_graphs(attempts: list[dict[str, Any]], until: float | None) -> None:
    """Hand back a line for each graph as it ends, so that a crash loses only its own."""
    home, graphs = Path.cwd(), _read_graphs()
    with (outbox() / TRIED_FILE).open("w", encoding="utf-8") as lines:
        for fields in attempts:
            if until and time.time() > until:
                return
            (model, batches), folder = graphs[fields["place"]], home / str(fields["place"])
            folder.mkdir()
            os.chdir(folder)
            (folder / MODEL_FILE).write_bytes(model)
            vars(SEEN).update(vars(Observation(stage=Stage.SET_UP)))
            tried, recipe = Tried(SEEN), Recipe(**fields["recipe"])
            attempt = Attempt(recipe, fields["optional"], fields["digested"])
            try:
                with time_limit(recipe.seconds), observed_trial(folder / MODEL_FILE) as trial:
                    _try_graph(trial, attempt, batches, tried)
            except (Exception, SystemExit) as error:
                note_failure(error)
            print(json.dumps(tried, default=vars), file=lines, flush=True)
            os.chdir(home)
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that is still open
    vars(SEEN).update(vars(Observation()))


def _try_graph(trial: Trial, attempt: Attempt, batches: Feeds, tried: Tried) -> None:
    recipe, reference = attempt.recipe, trial.run_reference(batches)
    quantized, _ = apply_recipe(trial, recipe, batches)
    tried.digest = content_digest(quantized) if attempt.digested else None
    tried.idle = [option for option in attempt.optional if not trial.matters(quantized, option)]
    if not _is_plainly_right(trial, recipe, quantized, reference):
        trial.assert_sound(quantized, reference, allow_saturation=True)
    if promised := [option for option in flat_options(recipe.options) if option in PROMISES]:
        trial.assert_honours(quantized, *promised)


def _is_plainly_right(trial: Trial, recipe: Recipe, quantized: Path, reference: Reference) -> bool:
    """Whether a run or two show that the judge need not be asked, which costs several graphs."""
    tolerance = recipe.tolerance or 0

    def is_close(**how: Any) -> bool:
        with suppress(Exception):  # that is for the judge to look into
            outputs = trial.run_all(quantized, reference.batches, **how)
            errors = map(relative_error, chain(*outputs), chain(*reference.outputs))
            return all(error <= tolerance for error in errors)
        return False

    try:
        trial.assert_matches(quantized, reference, tolerance=tolerance)
    except Mismatch:
        if not is_close(config=_UNSATURATED):
            return False
    # In the QDQ format, the optimizer's kernels can hide a graph that is wrong as it is written.
    fused = recipe.options.get("quant_format") == "QDQ"
    return tolerance == NO_ERROR_LIMIT or not fused or is_close(optimize=False)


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
