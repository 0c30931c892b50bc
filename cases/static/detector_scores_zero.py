"""A YOLO detector finds nothing after static quantization: every confidence score is 0.

The model's last Concat joins boxes, in pixels, with confidences between 0 and 1. The quantizer
gives that output one scale, from its calibrated range. With boxes that reach 640, a step is 2.5,
and every confidence rounds to 0. The boxes stay right, so the output as a whole looks close.
Releases before 1.8.0 leave Concat in float.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Claim, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/14233",
    reported_on=None,
    limit="design",
    claims=[
        Claim(
            said="The last nodes have too wide a range, and excluding the Muls and Concats helps.",
            measured="True (`workaround_exclude_tail`).",
        )
    ],
)

CONFIDENCES_LOST = WrongNumbers(
    "the confidences are lost in the range of the boxes",
    judged="a collapse at Concat: its inputs share one range",
)

FEATURES = normal(1, 8, 4, 4, seed=2)


def save_head(path: Path, image_size: float) -> None:
    graph = """(float[1,8,4,4] features) => (float[1,6,4,4] detections) {
        box_logits = Conv(features, box_weights)
        fractions = Sigmoid(box_logits)
        boxes = Mul(fractions, image_size)
        class_logits = Conv(features, class_weights)
        confidences = Sigmoid(class_logits)
        detections = Concat<axis=1>(boxes, confidences)
    }"""
    save_graph(
        path,
        graph,
        box_weights=normal(4, 8, 1, 1, scale=0.5),
        class_weights=normal(2, 8, 1, 1, seed=1, scale=0.5),
        image_size=np.float32(image_size),
    )


@case.model()
def boxes_in_pixels(path: Path) -> None:
    save_head(path, image_size=640)


@case.model()
def boxes_in_fractions(path: Path) -> None:
    save_head(path, image_size=1)


def quantize(trial: Trial, **options: Any) -> None:
    """Quantize in the release's default format, and compare the confidences alone."""
    quantized = trial.quantize_static(
        [FEATURES], activation_type="QUInt8", weight_type="QUInt8", **options
    )
    before, after = (trial.run(model, FEATURES)[0][:, 4:] for model in (trial.model, quantized))
    trial.measured["highest confidence"] = after.max()
    trial.assert_equal(after, before, within=0.05, symptom=CONFIDENCES_LOST)


@case.scenario(boxes_in_pixels, symptom=CONFIDENCES_LOST, control=boxes_in_fractions)
def minimal(trial: Trial) -> None:
    """A detection head for 640 pixels. The control gives its boxes as fractions of the image."""
    quantize(trial)


@case.scenario(boxes_in_pixels, symptom=CONFIDENCES_LOST, control=boxes_in_fractions)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_only_conv(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["Conv"]` to `quantize_static`."""
    quantize(trial, op_types_to_quantize=["Conv"])


@case.workaround(minimal)
def workaround_exclude_tail(trial: Trial) -> None:
    """Name the last Concat, and the Mul that scales the boxes, in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Mul_boxes", "Concat_detections"])
