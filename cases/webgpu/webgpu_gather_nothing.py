"""To gather no rows of a quantized table fails on WebGPU: "Invalid dispatch group size (0, 1, 1)".

GatherBlockQuantized with no indices has nothing to compute, and asked the GPU for no groups of
work, which the provider takes for an error. The report met it as Gemma 4 began to generate.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/28772",
    reported_on="1.26.0",
    runtime=("chromium:webgpu", "webgpu"),
)

NO_WORK = Raises("Fail", "GatherBlockQuantized...Invalid dispatch group size (0, 1, 1)")


@case.model()
def table(path: Path) -> None:
    graph = """(int64[N] x) => (float[N,32] y) {
        y = com.microsoft.GatherBlockQuantized<block_size=32>(levels, x, scales)
    }"""
    levels, scales = np.full((4, 16), 0x99, np.uint8), np.ones((4, 1), np.float32)
    save_graph(path, graph, levels=levels, scales=scales)


def assert_rows_of_ones(trial: Trial, count: int) -> None:
    with trial.unsupported_if("Type 'tensor(uint8)' of input parameter (levels)"):
        [rows] = trial.run(trial.model, np.zeros(count, np.int64))
    trial.assert_equal(rows, np.ones((count, 32)))


def one_index(trial: Trial) -> None:
    assert_rows_of_ones(trial, 1)


@case.scenario(table, symptom=NO_WORK, control=one_index)
def minimal(trial: Trial) -> None:
    """A 4-bit table, and no indices. The control has one."""
    assert_rows_of_ones(trial, 0)


@case.workaround(minimal)
def workaround_one_index(trial: Trial) -> None:
    """Feed at least one index, and drop its row."""
    one_index(trial)
