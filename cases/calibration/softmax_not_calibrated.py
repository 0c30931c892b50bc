"""The quantizer sets a range for every Softmax, even one that calibration did not measure.

It fixes a Softmax's output to run from 0 to 1, but may only change a range that exists. There is
none if `op_types_to_quantize` leaves Softmax out and no chosen node reads its output. The report
quantizes a vision transformer through NVIDIA's Model Optimizer.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/NVIDIA/Model-Optimizer/issues/19", reported_on="1.18.0")

NO_RANGE = Raises(
    "RuntimeError",
    "Only an existing tensor can be modified",
    when="the tensor in the message comes from a Softmax, and `op_types_to_quantize` lacks Softmax",
)

ROWS = normal(4, 8, seed=1, scale=0.3)


@case.model()
def classifier(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y) {
        logits = MatMul(x, w)
        y = Softmax<axis=1>(logits)
    }"""
    save_graph(path, graph, w=normal(8, 4))


@case.scenario(classifier, symptom=NO_RANGE)
def minimal(trial: Trial) -> None:
    """MatMul and Softmax, of which only the MatMul is to be quantized."""
    trial.assert_close(trial.quantize_static([ROWS], op_types_to_quantize=["MatMul"], **QDQ_UINT8))


@case.workaround(minimal)
def workaround_measure_softmax(trial: Trial) -> None:
    """Add `"Softmax"` to `op_types_to_quantize`, and keep those nodes in float by naming them in
    `nodes_to_exclude`.
    """
    quantized = trial.quantize_static(
        [ROWS],
        op_types_to_quantize=["MatMul", "Softmax"],
        nodes_to_exclude=["Softmax_y"],
        **QDQ_UINT8,
    )
    trial.assert_close(quantized)
