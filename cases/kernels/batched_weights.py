"""A per-channel MatMul with 3-D weights fails to run with "b zero point is not valid".

`quantize_weight_per_channel` gives a MatMul's weights a vector of scales and one of zero points,
with an element per column, whatever their rank. The integer kernels take such a vector only for a
matrix. Quantizing and loading succeed, and the first run fails. The QOperator format fails alike,
for 1-D weights too.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/25489",
    reported_on=None,
    claims=[
        Claim(
            said="The error comes when the session is created.",
            measured="On 1.32.0 the session is created, and its first run fails.",
        )
    ],
)

# The quantizer ends its nodes' names in `_quant`. The last text is the QOperator format's.
INVALID_ZERO_POINT = Raises(
    ("Fail", "RuntimeException"),
    (
        "_quant' Status Message: ...MatmulInteger : b zero point is not valid",
        "_quant' Status Message: ...MatmulInteger : B zero point is not valid",
        "_quant' Status Message: ...weight zero point must be ... last to second dimension is 1",
        "ERROR_MESSAGE: ...IsBQuantParamSupported(",
    ),
    means="The quantizer gave per-channel zero points to MatMul weights that are not a matrix, and "
    "the integer kernels refuse those.",
    when="you pass `per_channel=True`, and that MatMul's weights do not have two axes",
)
UNFIT_SCALES = Raises(
    "Fail",
    "_quant_output_scale_mul) Op (Mul) [ShapeInferenceError] Incompatible dimensions",
    given=("dynamic", "per_channel=True"),
    means="The quantizer gave a scale to each number of a MatMul's vector of weights.",
    when="that MatMul's weights have one axis",
)

ROWS = normal(2, 4, 8, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
INT8: dict[str, Any] = {"weight_type": "QInt8", "reduce_range": True}


def save_matmul(path: Path, *weight_shape: int) -> None:
    graph = "(float[2,4,8] x) => (float[2,4,3] y) { y = MatMul(x, w) }"
    save_graph(path, graph, w=normal(*weight_shape))


@case.model()
def two_matrices(path: Path) -> None:
    save_matmul(path, 2, 8, 3)


@case.model()
def one_matrix(path: Path) -> None:
    save_matmul(path, 8, 3)


@case.model()
def one_vector(path: Path) -> None:
    save_graph(path, "(float[2,4,8] x) => (float[2,4] y) { y = MatMul(x, w) }", w=normal(8))


@case.scenario(two_matrices, symptom=INVALID_ZERO_POINT, control=one_matrix)
def minimal(trial: Trial) -> None:
    """Dynamic quantization of weights of shape [2, 8, 3]. The control's have shape [8, 3]."""
    trial.assert_close(trial.quantize_dynamic(per_channel=True, **INT8), ROWS)


@case.scenario(two_matrices, symptom=INVALID_ZERO_POINT, control=one_matrix)
def static(trial: Trial) -> None:
    """The same weights in a QLinearMatMul, from static quantization in QOperator format."""
    options = {**QDQ_UINT8, "quant_format": "QOperator", "per_channel": True}
    trial.assert_close(trial.quantize_static([ROWS], **options))


@case.scenario(one_vector, symptom=UNFIT_SCALES, control=one_matrix)
def vector(trial: Trial) -> None:
    """Dynamic quantization of weights of shape [8], whose model does not even load."""
    minimal.body(trial)


@case.workaround(minimal)
def workaround_per_tensor(trial: Trial) -> None:
    """Pass `per_channel=False` to `quantize_dynamic`."""
    trial.assert_close(trial.quantize_dynamic(per_channel=False, **INT8), ROWS)
