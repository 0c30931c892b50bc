"""The quantizer looks for a weight's scale in a branch of an If, when it is in the main graph.

A merged decoder from optimum keeps its weights in the main graph, for both branches to read. With
`EnableSubgraph`, which optimum sets for such a model, the quantizer dequantizes the result of a
Gather in a branch, and checks the scale without looking outside the branch.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/19418", reported_on="1.17.0")

NO_SCALE = Raises(
    "AttributeError",
    "'NoneType' object has no attribute 'HasField'",
    inside="to_array",
    via="quantize_subgraph",
    given="dynamic",
    via_file="onnxruntime/quantization/",
    when="the traceback passes through `quantize_subgraph`, as for `decoder_model_merged.onnx`",
)

BATCH = {"ids": np.array([1, 5, 2], np.int64), "first": np.array(True)}


@case.model()
def merged(path: Path) -> None:
    graph = """(int64[3] ids, bool first) => (float[3,4] y) {
        y = If<
            then_branch = one () => (float[3,4] a) {
                e = Gather(table, ids)
                g = Tanh(e)
                a = MatMul(g, w)
            },
            else_branch = other () => (float[3,4] b) { b = Gather(short, ids) }
        >(first)
    }"""
    save_graph(path, graph, table=normal(8, 8), short=normal(8, 4), w=normal(8, 4, seed=1))


def quantize(trial: Trial, **options: Any) -> None:
    subgraphs = {"EnableSubgraph": True}
    quantized = trial.quantize_dynamic(weight_type="QUInt8", extra_options=subgraphs, **options)
    trial.assert_close(quantized, BATCH)


@case.scenario(merged, symptom=NO_SCALE)
def minimal(trial: Trial) -> None:
    """An If whose branches look up embeddings that are stored in the main graph."""
    quantize(trial)


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]`, which leaves the embeddings in float."""
    quantize(trial, op_types_to_quantize=["MatMul"])
