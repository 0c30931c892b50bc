"""Static quantization of T5 gives a model that fails with "indices element out of data bounds".

T5 takes the logarithm of each distance between two tokens. For a distance of 0 that is −inf, which
the float model then discards. The calibrator takes −inf for the tensor's minimum, so its scale is
infinite, and every value comes out as NaN. Cast to integers, those are no valid indices. Nothing
warns of the scale.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", may_refuse=True)

BAD_INDEX = Raises(
    ("InvalidArgument", "RuntimeError"),
    "indices element out of data bounds, idx=-92233720368547",
    given="static",
    means="A tensor held infinity during calibration, so its scale is infinite and its values are "
    "NaN, which a later Cast turns into impossible indices.",
)
# A CPU that casts NaN to 0 finds a valid index, which is the wrong one.
WRONG_BUCKET = WrongNumbers("an infinite scale picks the wrong row of the table")


@case.model()
def position_bias(path: Path) -> None:
    graph = """(float[4,8] x, int64[4] distance) => (float[4,4] y) {
        length = Cast<to=1>(distance)
        logarithm = Log(length)
        scaled = Mul(logarithm, two)
        far = Cast<to=7>(scaled)
        is_near = Less(distance, limit)
        bucket = Where(is_near, distance, far)
        bias = Gather(table, bucket)
        scores = MatMul(x, w)
        y = Sub(scores, bias)
    }"""
    constants = {"two": np.float32(2), "limit": np.int64(2)}
    save_graph(path, graph, constants, table=normal(8, 4, seed=1, scale=4), w=normal(8, 4))


def quantize(trial: Trial, nearest: int, **options: Any) -> None:
    batch = {"x": normal(4, 8, seed=2), "distance": np.array([nearest, 1, 6, 26], np.int64)}
    quantized = trial.quantize_static([batch], **{**QDQ_UINT8, **options})
    trial.assert_close(quantized, symptom=WRONG_BUCKET)


def no_distance_of_zero(trial: Trial) -> None:
    quantize(trial, nearest=1)


@case.scenario(position_bias, symptom=BAD_INDEX | WRONG_BUCKET, control=no_distance_of_zero)
def minimal(trial: Trial) -> None:
    """T5's buckets for four distances, one of them 0. The control has no 0, and so no −inf."""
    quantize(trial, nearest=0)


@case.scenario(position_bias, symptom=BAD_INDEX | WRONG_BUCKET, control=no_distance_of_zero)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`."""
    quantize(trial, nearest=0, op_types_to_quantize=["MatMul"])


@case.workaround(qoperator)
def workaround_qoperator_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`."""
    workaround_only_matmul.body(trial.using(quant_format="QOperator"))
