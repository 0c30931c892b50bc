"""Trying many graphs in one worker, and pinning a crash or a hang on its own graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job, slowdown
from quantrepro.guest.hunting import TRIED_FILE, Attempt, Tried, save_graphs, try_graphs
from quantrepro.hunt.graphs.assembly import Graph
from quantrepro.stacks.stack import Stack

PRELOADED = (
    "quantrepro.guest.hunting",
    "onnxruntime.quantization.shape_inference",
    "onnxruntime.quantization.matmul_nbits_quantizer",
    "onnxruntime.quantization.matmul_4bits_quantizer",
    "onnxruntime.tools.symbolic_shape_infer",
    "onnx.version_converter",
    "onnx.reference.ops",
    "sympy.tensor.tensor",
    "scipy.stats",
    "numpy.ma",
    "numpy.random",
)
"""What every worker would otherwise import anew, at the cost of dozens of graphs."""
HANG_SECONDS = 5
"""After so long, a graph is suspected of hanging. Most take a few hundredths of a second."""


class Batch:
    """Graphs on disk, which any release can try."""

    def __init__(self, engine: Engine, folder: Path, graphs: Sequence[Graph]) -> None:
        self._engine, self._folder = engine, folder
        save_graphs(folder, [(graph.model.SerializeToString(), graph.batches) for graph in graphs])

    def run(
        self, stack: Stack, attempts: dict[int, Attempt], until: float | None = None
    ) -> dict[int, Tried]:
        """Try the graphs at these places. Those not begun by the time `until` are left out."""
        done: dict[int, Tried] = {}
        while places := [place for place in attempts if place not in done]:
            tried, cut_short = self._run_once(stack, {p: attempts[p] for p in places}, until)
            done |= zip(places, tried, strict=False)
            if not cut_short:
                break
        return done

    def _run_once(
        self, stack: Stack, attempts: dict[int, Attempt], until: float | None
    ) -> tuple[list[Tried], bool]:
        """Return what was tried, and whether the worker died of the last of those."""
        fields = job_fields(attempts)
        with self._engine.cache.folder() as folder:
            job = Job(try_graphs, {"attempts": fields, "until": until}, self._folder, folder / "o")
            seen = self._engine.observe(
                stack, replace(job, seconds=60 + HANG_SECONDS * len(fields))
            )
            file = folder / "o" / TRIED_FILE
            *lines, _ = (file.read_bytes() if file.exists() else b"").split(b"\n")
        tried = [msgspec.json.decode(line, type=Tried) for line in lines]
        return ([*tried, Tried(seen)], True) if seen.trouble else (tried, False)


def job_fields(attempts: dict[int, Attempt]) -> list[dict[str, Any]]:
    """Return attempts as `try_graphs` takes them, each with its limit of time."""
    seconds = HANG_SECONDS * slowdown()
    return [
        {**vars(each), "recipe": {**vars(each.recipe), "seconds": seconds}, "place": place}
        for place, each in attempts.items()
    ]


@contextmanager
def batch_of(engine: Engine, graphs: Sequence[Graph]) -> Iterator[Batch]:
    with engine.cache.folder() as folder:
        yield Batch(engine, folder, graphs)
