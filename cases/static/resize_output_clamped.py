"""In QDQ format, a Resize's output is clamped to the range of its input.

`QDQResize` treats a Resize as if it only moved numbers, and gives its output the input's scale and
zero point. But `tf_crop_and_resize` writes `extrapolation_value` outside the image, and that need
not lie in the range. Cubic interpolation overshoots it too, by less.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

CLAMPED = WrongNumbers(
    "a Resize's output is clamped to its input's range",
    judged="the quantizer is at fault in Resize: its range is too narrow",
    given="quant_format=QDQ",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_crop(path: Path, fill: float) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,4,7] y) {{
        features = Conv(x, w)
        y = Resize<
            coordinate_transformation_mode="tf_crop_and_resize",
            mode="cubic",
            extrapolation_value={fill:.1f}
        >(features, roi, none, sizes)
    }}"""
    roi = np.array([0, 0, 0, 0, 1, 1, 1, 1.6], np.float32)
    save_graph(path, graph, w=normal(2, 3, 1, 1), roi=roi, none=normal(0), sizes=[1, 2, 4, 7])


@case.model()
def far_fill(path: Path) -> None:
    save_crop(path, 20)


@case.model()
def near_fill(path: Path) -> None:
    save_crop(path, 1)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([IMAGE], **options, **QDQ_UINT8), symptom=CLAMPED)


@case.scenario(far_fill, symptom=CLAMPED, control=near_fill)
def minimal(trial: Trial) -> None:
    """A Conv, then a cubic crop that fills with 20 past the edge. The control fills with 1."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_resize(trial: Trial) -> None:
    """Pass the names of the Resize nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Resize_y"])
