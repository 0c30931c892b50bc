"""The part that sets a search beside the naive loop: does it meet every root cause of that?

The search stops at its leads, and nothing is reduced. Of each identity only the first lead counts,
which is the one that `hunt` goes on to reduce and report.
"""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from benchmark.hunting.replays import STACK
from benchmark.hunting.root_causes import Failed, root_cause
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.guest.hunting import Attempt
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.batches import PRELOADED, batch_of
from quantrepro.hunt.graph_outcomes import GraphOutcome, graph_outcome
from quantrepro.hunt.graphs.assembly import Graph, Layout
from quantrepro.hunt.leads import lead_from_failure
from quantrepro.hunt.offer import offer_of
from quantrepro.hunt.plans import Plan, Specimen
from quantrepro.hunt.search import SearchResults, search
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import try_alone

_NAIVE_SECONDS = 60
_ROOT = Path(__file__).parents[2]


def _run_naive_loop(engine: Engine, folder: Path, seed: int) -> None:
    loop = [engine.stacks.get(STACK).python, "-B", "-m", "benchmark.hunting.naive_loop"]
    command = list(map(str, [*loop, folder, seed, _NAIVE_SECONDS]))
    subprocess.run(command, cwd=_ROOT, env=worker_variables(), check=True)


def naive_failures(engine: Engine, folder: Path) -> tuple[list[Failed], list[str]]:
    """Try the loop's failures again. Return them, and apart those that the judge calls no fault."""
    files = sorted(folder.glob("*.json"))
    specimens = list(map(_specimen, files))
    with batch_of(engine, [graph for graph, _ in specimens]) as batch:
        tried = batch.run(STACK, {n: Attempt(each.recipe) for n, each in enumerate(specimens)})
    failures, doubted = [], []
    for place, each in tried.items():
        (model, _), recipe = specimen = specimens[place]
        if graph_outcome(each.seen) == GraphOutcome.FAILED:
            plan = Plan(0, Layout((), model.opset_import[0].version), "", ())
            identity = lead_from_failure(plan, specimen, each.seen, gate=False).identity
            failures.append(Failed(model, recipe, identity, each.seen))
        else:
            doubted.append(files[place].stem)
    return failures, doubted


def _specimen(file: Path) -> Specimen:
    record, feed = json.loads(file.read_text()), dict(np.load(file.with_suffix(".npz")))
    graph = Graph(onnx.load(file.with_suffix(".onnx")), [feed])
    return Specimen(graph, Recipe(record["transform"], record["options"]))


def _first_leads(engine: Engine, seed: int, seconds: int, jobs: int) -> list[Failed]:
    so_far, steering = SearchResults(), Steering(seed, offer_of(engine, STACK))
    trying = partial(try_alone, engine, STACK)
    search(
        so_far, steering, trying, seconds=seconds, graphs=None, jobs=jobs, update=lambda *_: None
    )
    failed = so_far.fates[GraphOutcome.FAILED]
    print(f"The search: {so_far.fates.total()} graphs, {failed} failures", flush=True)
    return [
        Failed(lead.plan.build().graph.model, lead.recipe, lead.identity, lead.seen)
        for lead, *_ in so_far.leads
    ]


def rival(folder: Path, seeds: Sequence[int], seconds: int, jobs: int) -> None:
    with Engine(preload=PRELOADED) as engine:
        for seed in seeds:
            own = folder / f"naive-{seed}"
            print(f"Seed {seed}", flush=True)
            if not own.exists():  # in a folder given as --work, an earlier run's is kept
                _run_naive_loop(engine, own, seed)
            failures, doubted = naive_failures(engine, own)
            print(f"No fault, says the judge: {' '.join(doubted)}")
            due = Counter(map(root_cause, failures))
            found = set(map(root_cause, _first_leads(engine, seed, seconds, jobs)))
            for cause, count in due.most_common():
                print(f"  {'found ' if cause in found else 'MISSED'} {count:3} {cause}")
            print(f"{len(found & due.keys())} of {len(due)} root causes", flush=True)
