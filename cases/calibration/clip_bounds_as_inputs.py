"""Calibration looks for a Clip's bounds in its attributes, but since opset 11 they are inputs.

The calibrator narrows the range of a Conv or a MatMul to the bounds of the Clip that follows it.
ReLU6, as in MobileNet, is exported as such a Clip.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/5586", reported_on="1.5.2")

NO_BOUNDS = Raises(
    "IndexError", "list index ...out of range", inside="calculate_scale_zeropoint", given="static"
)

IMAGES = [normal(1, 1, 8, 8, seed=1)]


@case.model()
def opset_11(path: Path) -> None:
    graph = """(float[1,1,8,8] x) => (float[1,2,8,8] y) {
        features = Conv(x, w)
        y = Clip(features, low, high)
    }"""
    low, high = np.array(0, np.float32), np.array(6, np.float32)
    save_graph(path, graph, w=normal(2, 1, 1, 1), low=low, high=high)


@case.scenario(opset_11, symptom=NO_BOUNDS)
def minimal(trial: Trial) -> None:
    """A Conv and a Clip at opset 11."""
    quantized = trial.quantize_static(
        IMAGES, quant_format="QOperator", activation_type="QUInt8", weight_type="QUInt8"
    )
    trial.assert_close(quantized)


@case.workaround(minimal)
def workaround_dynamic(trial: Trial) -> None:
    """Call `quantize_dynamic` with `weight_type=QuantType.QUInt8`, which needs no calibration."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), *IMAGES)
