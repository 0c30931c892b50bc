"""Static quantization removes a Clip whose bounds do not include zero.

The quantizer removes a Clip that follows a quantized operator, and leaves the clamping to that
operator's output range. But `compute_scale_zp` widens every range to include zero, so a lower bound
above zero is lost, as is an upper bound below it. Neither `QDQRemovableActivation.quantize` nor,
for QOperator format, `QLinearActivation.QuantizeClipRelu` looks at the bounds. No report found.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

BOUND_LOST = WrongNumbers(
    "values between zero and a Clip's bound pass",
    judged="the quantizer is at fault in Clip: the node is lost",
    given="no ActivationSymmetric",
)

ROWS = normal(8, 8, seed=1)


def save_clip(path: Path, low: float) -> None:
    # The second MatMul is there because old releases keep a Clip that gives the model's output.
    graph = """(float[8,8] x) => (float[8,4] y) {
        hidden = MatMul(x, first)
        clipped = Clip(hidden, low, high)
        y = MatMul(clipped, second)
    }"""
    weights = {"first": normal(8, 8, scale=0.3), "second": normal(8, 4, seed=2)}
    save_graph(path, graph, weights, low=np.float32(low), high=np.float32(2))


@case.model()
def from_one(path: Path) -> None:
    save_clip(path, low=1)


@case.model()
def from_zero(path: Path) -> None:
    save_clip(path, low=0)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **options, **QDQ_UINT8), symptom=BOUND_LOST)


@case.scenario(from_one, symptom=BOUND_LOST, control=from_zero)
def minimal(trial: Trial) -> None:
    """A Clip from 1 to 2 between MatMuls, in QDQ format. The control clips from 0 to 2."""
    quantize(trial)


@case.scenario(from_one, symptom=BOUND_LOST, control=from_zero)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_exclude_clip(trial: Trial) -> None:
    """Pass the Clip node's name to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Clip_clipped"])
