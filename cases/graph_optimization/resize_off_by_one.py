"""Graph optimization moves the result of a linear Resize by one quantization step.

The optimizer removes the DequantizeLinear and QuantizeLinear around a Resize, so that it runs on
integers. That is exact when it picks the nearest value. When it interpolates, the integer kernel
truncates where QuantizeLinear would have rounded: 1.75 becomes 1 instead of 2.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Claim, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/21319",
    reported_on="1.10.0",
    claims=[
        Claim(
            said="Nearest-neighbour Resize is probably unharmed, and linear is not.",
            measured="True. The nearest-neighbour control is exact wherever the bug shows.",
        )
    ],
)

OFF_BY_ONE = WrongNumbers("the optimized Resize is a step off")

PIXELS = np.array([[[[0, 7]]]], np.uint8)


def save_resize(path: Path, mode: str) -> None:
    graph = f"""(uint8[1,1,1,2] x) => (uint8[1,1,1,4] y) {{
        real = DequantizeLinear(x, scale, zero)
        wide = Resize<mode="{mode}">(real, roi, factors)
        y = QuantizeLinear(wide, scale, zero)
    }}"""
    factors = np.array([1, 1, 1, 2], np.float32)
    save_graph(path, graph, scale=np.float32(1), zero=np.uint8(0), roi=normal(0), factors=factors)


@case.model()
def linear(path: Path) -> None:
    save_resize(path, "linear")


@case.model()
def nearest(path: Path) -> None:
    save_resize(path, "nearest")


@case.scenario(linear, symptom=OFF_BY_ONE, control=nearest)
def minimal(trial: Trial) -> None:
    """Stretch [0, 7] to four values, at a scale of 1. The control picks the nearest."""
    trial.assert_optimizer_agrees(PIXELS, step=1, symptom=OFF_BY_ONE)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(PIXELS, step=1, symptom=OFF_BY_ONE, config=config)
