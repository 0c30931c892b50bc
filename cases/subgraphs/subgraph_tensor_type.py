"""`EnableSubgraph` stops with "'int' object has no attribute 'tensor_type'".

The quantizer's constructor turns its `QuantType` arguments into ONNX's integer type codes. For each
subgraph it makes another quantizer and hands it those integers, which it tries to convert again.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/pull/17651", reported_on="1.16.0")

CONVERTED_TWICE = Raises(
    "AttributeError",
    "'int' object has no attribute 'tensor_type'",
    via="quantize_subgraph",
    means="With `EnableSubgraph`, the quantizer converts its type arguments a second time for each "
    "subgraph.",
    when="you set `EnableSubgraph`, and the model has an If, a Loop or a Scan",
)
BRANCH_WEIGHT_LOST = Raises(
    "InvalidGraph",
    "Error in Node:If...must be topologically sorted",
    means="The quantizer takes a weight that only a branch of an If reads for unused, and removes "
    "it.",
    when="the input in the message is a weight of the main graph, and the float model loads",
)

BATCH = {"x": normal(4, 8, seed=3), "first": np.array(True)}


@case.model()
def branches(path: Path) -> None:
    graph = """(float[4,8] x, bool first) => (float[4,4] y) {
        hidden = MatMul(x, w)
        y = If<
            then_branch = one () => (float[4,4] a) { a = MatMul(hidden, wa) },
            else_branch = other () => (float[4,4] b) { b = MatMul(hidden, wb) }
        >(first)
    }"""
    save_graph(path, graph, w=normal(8, 8), wa=normal(8, 4, seed=1), wb=normal(8, 4, seed=2))


def main_graph_only(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), BATCH)


@case.scenario(branches, symptom=CONVERTED_TWICE, control=main_graph_only)
def minimal(trial: Trial) -> None:
    """A MatMul, then an If with one in each branch. The control leaves the option out."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8", extra_options={"EnableSubgraph": True})
    trial.assert_close(quantized, BATCH)


@case.workaround(minimal)
def workaround_main_graph_only(trial: Trial) -> None:
    """Remove `EnableSubgraph` from `extra_options`, which leaves the subgraphs in float."""
    main_graph_only(trial)
