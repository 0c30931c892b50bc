"""`OpTypesToExcludeOutputQuantization` has no effect on a Gather.

Other operators' QDQ quantizers look at `disable_qdq_for_node_output` before they quantize an
output. `QDQGather.quantize` does not, so an embedding's result always gets its pair.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

OPTION = "OpTypesToExcludeOutputQuantization"
STILL_QUANTIZED = IgnoresOption(OPTION, "the output of another operator is quantized")

BATCH = {"tokens": np.array([1, 5, 7]), "x": normal(4, 8, seed=1)}


@case.model()
def embedding(path: Path) -> None:
    graph = """(int64[3] tokens, float[4,8] x) => (float[3,8] embedded, float[4,4] y) {
        embedded = Gather(table, tokens)
        y = MatMul(x, w)
    }"""
    save_graph(path, graph, table=normal(9, 8), w=normal(8, 4, seed=2))


def quantize(trial: Trial, operator: str, *excluded: str) -> None:
    quantized = trial.quantize_static(
        [BATCH], nodes_to_exclude=list(excluded), extra_options={OPTION: [operator]}, **QDQ_UINT8
    )
    trial.assert_honours(quantized, OPTION)
    trial.assert_close(quantized)


def matmul_listed(trial: Trial) -> None:
    quantize(trial, "MatMul")


@case.scenario(embedding, symptom=STILL_QUANTIZED, control=matmul_listed)
def minimal(trial: Trial) -> None:
    """An embedding beside a MatMul, with Gather in the list. The control lists MatMul."""
    quantize(trial, "Gather")


@case.workaround(minimal)
def workaround_exclude_gather(trial: Trial) -> None:
    """Pass the Gather's name in `nodes_to_exclude`, which leaves its table in float too."""
    quantize(trial, "Gather", "Gather_embedded")
