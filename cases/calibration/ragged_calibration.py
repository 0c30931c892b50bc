"""Histogram calibration raises a ValueError when the batches differ in shape.

The histogram collector stacks a tensor's values from all batches into one array before it flattens
them. Batches of different lengths do not stack. The error is numpy's, so its text changes with
numpy's version, and with whether the shapes happen to broadcast.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/18792",
    reported_on="1.7.0",
    claims=[
        Claim(
            said="MinMax calibration takes the batches on which a histogram method fails.",
            measured="True wherever the bug shows.",
        )
    ],
)

RAGGED = Raises(
    "ValueError",
    ("inhomogeneous shape", "could not ...broadcast", "The truth value of an array"),
    via="collect",
    given="static",
    means="Histogram calibration joins all batches into one array, so they must have one shape.",
    when="you calibrate with Entropy, Percentile or Distribution, and the batches, or tensors "
    "computed from them, differ in shape",
)

SHORT, LONG = normal(1, 16, 8, seed=1), normal(1, 24, 8, seed=2)


@case.model()
def sequence(path: Path) -> None:
    graph = """(float[1,length,8] x) => (float[1,length,4] y) {
        product = MatMul(x, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=normal(8, 4))


def min_max(trial: Trial) -> None:
    trial.assert_close(trial.quantize_static([SHORT, LONG], calibrate_method="MinMax", **QDQ_UINT8))


@case.scenario(sequence, symptom=RAGGED, control=min_max)
def minimal(trial: Trial) -> None:
    """Entropy calibration on sequences of 16 and 24. The control calibrates with MinMax."""
    batches = [SHORT, LONG]
    trial.assert_close(trial.quantize_static(batches, calibrate_method="Entropy", **QDQ_UINT8))


@case.scenario(sequence, symptom=RAGGED, control=min_max)
def percentile(trial: Trial) -> None:
    """The same with Percentile calibration, which collects absolute values in another function."""
    minimal.body(trial.using(calibrate_method="Percentile"))


@case.workaround(minimal)
def workaround_minmax(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.MinMax` to `quantize_static`."""
    min_max(trial)


@case.workaround(minimal)
def workaround_one_shape(trial: Trial) -> None:
    """Pad or cut all the calibration batches to one shape."""
    batches = [SHORT, LONG[:, :16]]
    trial.assert_close(trial.quantize_static(batches, calibrate_method="Entropy", **QDQ_UINT8))
