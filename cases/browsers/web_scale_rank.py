"""A quantized bias fails on WebGPU: "scale and zero-point inputs must have the same rank".

`quantize_static` gives a bias a scale of shape [1] and a zero point with no axis. The CPU provider
takes both for one number. The DequantizeLinear in onnxruntime-web's default import refuses them.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.31.1", runtime="chromium")

OTHER_RANK = Raises(
    "Error",
    "scale and zero-point inputs must have the same rank",
    means="`quantize_static` wrote a bias whose scale has one axis and whose zero point has none. "
    "The default import of onnxruntime-web refuses that, and `onnxruntime-web/webgpu` takes it.",
)

IMAGE = normal(1, 3, 8, 8, seed=1)


def save_bias(path: Path, **zero_point: object) -> None:
    graph = f"""(float[4] x) => (float[4] y) {{
        bias = DequantizeLinear({", ".join(["levels", "scale", *zero_point])})
        y = Add(x, bias)
    }}"""
    levels, scale = np.array([100, 200, 300, 400], np.int32), np.array([0.25], np.float32)
    save_graph(path, graph, zero_point, levels=levels, scale=scale)


@case.model()
def bias(path: Path) -> None:
    save_bias(path, zero=np.int32(0))


@case.model()
def bias_without_zero_point(path: Path) -> None:
    save_bias(path)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,8,8] x) => (float[1,8,6,6] y) { y = Conv(x, w, b) }"
    save_graph(path, graph, opset=13, w=normal(8, 3, 3, 3), b=normal(8))


@case.scenario(bias, symptom=OTHER_RANK, control=bias_without_zero_point)
def minimal(trial: Trial) -> None:
    """A bias as the quantizer writes it. The control has no zero point."""
    with trial.unsupported_if("Could not find an implementation"):  # for int32
        [actual] = trial.run(trial.model, np.ones(4, np.float32))
    trial.assert_equal(actual, [26, 51, 76, 101])


@case.scenario(conv, symptom=OTHER_RANK)
def quantized_conv(trial: Trial) -> None:
    """A Conv with a bias, after `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], reduce_range=True))


@case.workaround(minimal, model=bias_without_zero_point)
def workaround_no_zero_point(trial: Trial) -> None:
    """Remove the third input of each bias's DequantizeLinear. It is zero, which is the default."""
    minimal.body(trial)
