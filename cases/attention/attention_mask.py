"""Static quantization of BERT or another transformer gives an accuracy drop and wrong predictions:
the attention mask is quantized.

Padding is masked with −10000, −3.4e38 or −inf, and the calibrator takes that value for the minimum
of the masked scores. `compute_scale_zp` divides the range into 255 steps, each wider than all the
real scores together, so attention becomes uniform. Nothing warns of this. With −inf the zero
point is NaN, on which some releases raise a ValueError instead.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Trial, WrongNumbers

from . import _masks
from ._masks import NAN_ZERO_POINT, WHERE_BATCH, masked_with

case = Case(url="https://github.com/huggingface/optimum/issues/85", reported_on="1.10.0")

SCORES_LOST = WrongNumbers(
    "the attention scores are lost in the range of the mask",
    judged="a collapse at Softmax: the attention mask sets the range of the scores",
)

LOWEST = masked_with(float(np.finfo(np.float32).min))


@case.model()
def added_mask(path: Path) -> None:
    _masks.save_added_mask(path)


@case.model()
def where_mask(path: Path) -> None:
    _masks.save_where_mask(path)


def quantize(trial: Trial, batch: Any, **options: Any) -> None:
    """Quantize in the release's default format: QOperator at the time of the report, later QDQ."""
    quantized = trial.quantize_static(
        [batch], activation_type="QUInt8", weight_type="QUInt8", **options
    )
    trial.assert_close(quantized, symptom=SCORES_LOST)


def nothing_masked(trial: Trial) -> None:
    quantize(trial, masked_with(0))


@case.scenario(added_mask, symptom=SCORES_LOST, control=nothing_masked)
def minimal(trial: Trial) -> None:
    """MatMul, Add of a mask of −10000, Softmax and MatMul. The control masks nothing."""
    quantize(trial, masked_with(-10000))


@case.scenario(added_mask, symptom=SCORES_LOST, control=nothing_masked)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.scenario(added_mask, symptom=SCORES_LOST, control=nothing_masked)
def float32_minimum(trial: Trial) -> None:
    """The same with a mask of −3.4e38, as current exporters write it."""
    quantize(trial, LOWEST)


@case.workaround(float32_minimum)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`, to keep the mask in float."""
    quantize(trial, LOWEST, op_types_to_quantize=["MatMul"])


@case.workaround(float32_minimum)
def workaround_exclude_nodes(trial: Trial) -> None:
    """Pass the names of the mask's Add and of the Softmax after it in `nodes_to_exclude`.

    Before 1.16.0, also pass `optimize_model=False`. Otherwise this Add is fused into a Gemm of
    another name, and is quantized after all.
    """
    excluded = ["Add_masked", "Softmax_attention"]
    quantize(trial, LOWEST, nodes_to_exclude=excluded, optimize_model=False)


@case.workaround(float32_minimum)
def workaround_dynamic(trial: Trial) -> None:
    """Call `quantize_dynamic` with `weight_type=QuantType.QUInt8` instead of `quantize_static`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), LOWEST, symptom=SCORES_LOST)


@case.scenario(added_mask, symptom=SCORES_LOST, control=nothing_masked)
def only_add_excluded(trial: Trial) -> None:
    """Excluding the Add alone is not enough where Softmax is quantized, since its input is too."""
    quantize(trial, LOWEST, nodes_to_exclude=["Add_masked"], optimize_model=False)


@case.scenario(where_mask, symptom=SCORES_LOST | NAN_ZERO_POINT)
def minus_infinity(trial: Trial) -> None:
    """`Where(keep, scores, -inf)`, which is safe until 1.13.1 begins to quantize Softmax."""
    quantize(trial, WHERE_BATCH)


@case.workaround(minus_infinity)
def workaround_where_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`, to keep the mask in float."""
    quantize(trial, WHERE_BATCH, op_types_to_quantize=["MatMul"])


@case.workaround(minus_infinity)
def workaround_exclude_where(trial: Trial) -> None:
    """Pass the names of the mask's Where and of the Softmax after it in `nodes_to_exclude`.

    That does not avoid the ValueError, since excluded nodes are calibrated too.
    """
    quantize(trial, WHERE_BATCH, nodes_to_exclude=["Where_masked", "Softmax_attention"])
