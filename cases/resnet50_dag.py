"""Static quantization of a face detector stops with "Graph is not a DAG".

There is no cycle, and dynamic shapes play no part. The QDQ quantizer registers a Concat's output
twice, folds the Relu behind it and removes only one of the two entries. That leaves a
QuantizeLinear whose input nothing produces.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/12178", reported_on="1.11.0")

NOT_A_DAG = Raises("AssertionError", "Graph is not a DAG", inside="topological_sort")

BRANCHES = {"wa": normal(2, 3, 1, 1), "wb": normal(2, 3, 1, 1, seed=1), "w": normal(2, 4, 1, 1)}


@case.model()
def relu_after_concat(path: Path) -> None:
    graph = """(float[1,3,8,8] x) => (float[1,2,8,8] y) {
        a = Conv(x, wa)
        b = Conv(x, wb)
        joined = Concat<axis=1>(a, b)
        positive = Relu(joined)
        y = Conv(positive, w)
    }"""
    save_graph(path, graph, BRANCHES)


@case.model()
def relu_before_concat(path: Path) -> None:
    graph = """(float[1,3,8,8] x) => (float[1,2,8,8] y) {
        a = Conv(x, wa)
        b = Conv(x, wb)
        positive_a = Relu(a)
        positive_b = Relu(b)
        joined = Concat<axis=1>(positive_a, positive_b)
        y = Conv(joined, w)
    }"""
    save_graph(path, graph, BRANCHES)


@case.scenario(relu_after_concat, symptom=NOT_A_DAG, control=relu_before_concat)
def minimal(trial: Trial) -> None:
    """Two Convs, Concat, Relu and Conv, in QDQ format."""
    quantized = trial.quantize_static(
        [normal(1, 3, 8, 8)], quant_format="QDQ", activation_type="QUInt8", weight_type="QUInt8"
    )
    trial.assert_close(quantized)
