"""Percentile calibration stops on a scalar with "iteration over a 0-d array".

A check that all of a tensor's batches have one type iterates over the last batch, where it means
the list of batches. That goes unnoticed unless the tensor is a scalar.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/19529",
    reported_on="1.17.0",
    claims=[
        Claim(
            said="Releases before 1.17.0 did not have this error.",
            measured="True. It shows on 1.17.0 to 1.17.3 and nowhere else.",
        )
    ],
)

ZERO_D = Raises(
    "TypeError",
    "iteration over a 0-d array",
    inside="collect_absolute_value",
    given="static",
    means="Percentile calibration iterates over each tensor that it measures, and one is a scalar.",
)

# With no negative value to measure, the percentile bug of 1.10.0 stays out of this.
ROWS = abs(normal(16, 8, seed=1))
SCALAR = [{"x": ROWS, "gain": np.array(2, np.float32)}]


@case.model()
def scaled_matmul(path: Path) -> None:
    graph = """(float[16,8] x, float gain) => (float[16,4] y) {
        scaled = Mul(x, gain)
        product = MatMul(scaled, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=abs(normal(8, 4)))


def minmax(trial: Trial) -> None:
    trial.assert_close(trial.quantize_static(SCALAR, calibrate_method="MinMax", **QDQ_UINT8))


@case.scenario(scaled_matmul, symptom=ZERO_D, control=minmax)
def minimal(trial: Trial) -> None:
    """A scalar input into Mul, MatMul and Neg. The control calibrates with MinMax."""
    trial.assert_close(trial.quantize_static(SCALAR, calibrate_method="Percentile", **QDQ_UINT8))


@case.workaround(minimal)
def workaround_skip_scalar(trial: Trial) -> None:
    """Pass an `op_types_to_quantize` without the operators that take a scalar, such as
    `["MatMul"]`, to `quantize_static`.
    """
    quantized = trial.quantize_static(
        SCALAR, calibrate_method="Percentile", op_types_to_quantize=["MatMul"], **QDQ_UINT8
    )
    trial.assert_close(quantized)
