"""The search's first job: run the float model once, and rank its weights."""

from __future__ import annotations

import gc
import pickle
import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, Sequence

from quantrepro.guest.decoders import Decoder
from quantrepro.guest.drift import QUANTIZATION, parameters_of, quoted_in_the_quantizer, require
from quantrepro.guest.files import MODEL_FILE, cost_of
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import LARGE, file_size, summarize
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, Network
from quantrepro.guest.numbers.output_kinds import output_kinds
from quantrepro.guest.numbers.padding import padding_of
from quantrepro.guest.numbers.quality import Tally
from quantrepro.guest.numbers.ranking import rank_sites
from quantrepro.guest.numbers.sizes import all_weights
from quantrepro.guest.observing import UnfitReference, running_reference, stage
from quantrepro.guest.outputs import as_array
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewrites import fold_weights, name_nodes
from quantrepro.guest.rewriting import rewritten
from quantrepro.guest.runtimes import CPU, SessionSettings
from quantrepro.guest.search.measuring import FloatRun, Surveyed, float_run
from quantrepro.guest.search.workspace import (
    CONFIRMATION,
    SCREENING,
    Workspace,
    reads_weights_apart,
)
from quantrepro.guest.transforms import UNROUNDED_RESULTS, Static
from quantrepro.guest.trial import observed_trial
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.sites import Survey

_MOST_OUTPUT_BYTES = 96 * 2**20
_RANKED_BATCHES = 3


def survey_model(record: Observation, workspace: str, runs: int) -> dict[str, Any]:
    """Move the model from the working folder into the workspace, and return a `Survey`.

    So many further `runs` are spent on ranking its weights.
    """
    shared, given = Workspace(Path(workspace)), Path(MODEL_FILE).resolve()
    with observed_trial(record, given):
        _move_in(given, shared)
    with observed_trial(record, shared.model):
        network, batches = Network(shared.model), shared.batches(SCREENING)
        with running_reference():
            surveyed, tally = _run_float_model(shared, network, batches)
        with shared.survey.open("wb") as file:
            pickle.dump(surveyed, file)
        seconds, quality = surveyed.seconds, tally.quality()
        del surveyed
        gc.collect()
        rewrites = _rewrites_for(network)
        prepared = Network(shared.source(Recipe(Static.name, rewrites=rewrites)))
        sites = rank_sites(prepared, sorted(batches[:_RANKED_BATCHES], key=cost_of), runs)
        summary, nodes = summarize(prepared.path), list(nodes_of(prepared.proto.graph))
    survey = Survey(sites, quality, seconds, rewrites, summary.opset)
    survey.others = {n.name: n.op_type for n in nodes if n.op_type in {s.operator for s in sites}}
    for name in (name for site in sites for name in site.nodes):
        survey.others.pop(name, None)
    survey.spares_results = UNROUNDED_RESULTS in quoted_in_the_quantizer()
    survey.has_contrib_operators = bool(summary.contrib_operators)
    survey.optimizes_first = "optimize_model" in parameters_of(
        require(QUANTIZATION, Static.function)
    )
    return asdict(survey)


def _move_in(model: Path, shared: Workspace) -> None:
    large = file_size(model) >= LARGE
    shared.float_folder.mkdir()
    if large and reads_weights_apart() and not summarize(model).external_data:
        rewritten(model, (), shared.model, apart=True)
    else:
        for path in model.parent.iterdir():
            shutil.move(str(path), str(shared.float_folder))


def _run_float_model(
    shared: Workspace, network: Network, batches: Sequence[Any]
) -> tuple[Surveyed, Tally]:
    """Return what candidates are compared with, and the tally of the model against itself."""
    import numpy as np

    with stage(Stage.LOAD):
        session = CPU.open(shared.model, SessionSettings())
    decoder = Decoder.of(network.proto.graph)
    runs: list[FloatRun] = []
    size, started = 0, time.process_time()
    for batch in batches:
        runs.append(float_run(session, decoder, batch))
        arrays = list(map(as_array, runs[-1].outputs))
        if any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays):
            raise UnfitReference("the model gives NaN on this data")
        if (size := size + sum(array.nbytes for array in arrays)) > _MOST_OUTPUT_BYTES:
            break
    seconds = time.process_time() - started
    # The data that confirms the winner must suit the model too, and may alone have labels.
    last, labels = shared.batches(CONFIRMATION)[0], shared.labels(CONFIRMATION)
    outputs = session.run(None, last)
    del session
    padding = padding_of(network, [*batches[: len(runs)], last], [run.outputs for run in runs])
    tally = Tally(kinds := output_kinds(network, padding))
    tally.add(outputs, outputs, last, labels[0] if labels else None)
    return Surveyed(kinds, decoder, runs, seconds), tally


def _rewrites_for(network: Network) -> list[str]:
    nodes, weights = list(nodes_of(network.proto.graph)), all_weights(network)
    names = [node.name for node in nodes]
    hiding = {"Constant": "output", "Identity": "input", "Transpose": "input"}
    hidden = (weights.get(getattr(n, hiding[n.op_type])[0]) for n in nodes if n.op_type in hiding)
    needed = {
        fold_weights: any(
            t and len(t.dims) > 1 and t.data_type in (FLOAT32, FLOAT16) for t in hidden
        ),
        name_nodes: not all(names) or len(set(names)) < len(names),
    }
    return [rewrite.__name__ for rewrite, is_needed in needed.items() if is_needed]
