"""A quantized bias fails on WebGPU: "In the case of dequantizing int32 there is no zero point".

ONNX allows int32 levels a zero point of zeros, and `quantize_static` gives every bias one. The
DequantizeLinear in onnxruntime-web's default import refused any.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(
    url="https://github.com/pipecat-ai/smart-turn/issues/33",
    reported_on="1.22.0",
    runtime="chromium",
)

ZERO_POINT_REFUSED = Raises("Error", "In the case of dequantizing int32 there is no zero point")


def save_bias(path: Path, **zero_point: object) -> None:
    graph = f"""(float[4] x) => (float[4] y) {{
        bias = DequantizeLinear<axis=0>({", ".join(["levels", "scales", *zero_point])})
        y = Add(x, bias)
    }}"""
    levels, scales = np.array([100, -200, 300, 400], np.int32), np.full(4, 0.25, np.float32)
    save_graph(path, graph, zero_point, opset=13, levels=levels, scales=scales)


@case.model()
def bias(path: Path) -> None:
    save_bias(path, zeros=np.zeros(4, np.int32))


@case.model()
def bias_without_zero_point(path: Path) -> None:
    save_bias(path)


@case.scenario(bias, symptom=ZERO_POINT_REFUSED, control=bias_without_zero_point)
def minimal(trial: Trial) -> None:
    """A bias that is quantized per channel. The control has no zero point."""
    with trial.unsupported_if("Could not find an implementation"):  # for int32
        [actual] = trial.run(trial.model, np.ones(4, np.float32))
    trial.assert_equal(actual, [26, -49, 76, 101])


@case.workaround(minimal, model=bias_without_zero_point)
def workaround_no_zero_point(trial: Trial) -> None:
    """Remove the third input of each bias's DequantizeLinear. It is zero, which is the default."""
    minimal.body(trial)
