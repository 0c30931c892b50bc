"""Static quantization of a face detector stops with "Graph is not a DAG".

There is no cycle, and dynamic shapes play no part. The QDQ quantizer notes a Concat's output twice
as a tensor to quantize. It then folds away the Relu that follows, renames that output and strikes
out only one of the two notes. The other becomes a QuantizeLinear whose input nothing produces, and
the topological sort takes the node that it cannot reach for a cycle.

A second defect hides behind the first. torch exports the pyramid's upsampling as a Resize with
empty Constants for `roi` and `scales`, and the calibrator asks for their minimum and maximum. That
was a warning on the reported release, and became an exception in the next.
"""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from quantrepro import Case, Raises, Trial, normal

case = Case(url="https://github.com/microsoft/onnxruntime/issues/12178", reported_on="1.11.0")

NOT_A_DAG = Raises("AssertionError", "Graph is not a DAG", inside="topological_sort")

NARROW = (16, 32, 64, 128)
"""The widths of the four stages. ResNet50's own are 256, 512, 1024 and 2048."""
IMAGES = [normal(1, 3, 128, 128, seed=seed) for seed in range(4)]
OTHER_SHAPE = normal(2, 3, 64, 96, seed=4)


def export_detector(path: Path, widths: Sequence[int] = NARROW, *, dynamic: bool = True) -> None:
    from ._retinaface import Detector, export, seeded

    export(seeded(Detector, widths), path, {"boxes": [0, 1], "scores": [0, 1]}, dynamic=dynamic)


@case.model(stack="torch-1.9.0")
def face_detector(path: Path) -> None:
    export_detector(path)


@case.scenario(face_detector, symptom=NOT_A_DAG)
def reported(trial: Trial) -> None:
    """The reporter's call, on a ResNet50 detector that takes any batch and image size."""
    quantized = trial.quantize_static(IMAGES, optimize_model=False)
    trial.assert_close(quantized, IMAGES[0], OTHER_SHAPE, tolerance=0.2)
