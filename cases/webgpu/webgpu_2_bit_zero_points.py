"""2-bit weights fail on WebGPU: "zero points are not supported for Q2 quantization".

The WebGPU kernel of MatMulNBits took 2-bit weights only if they were symmetric.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/pull/27285",
    reported_on="1.24.3",
    runtime=("chromium:webgpu", "webgpu"),
)

ONLY_SYMMETRIC = Raises("Fail", "zero points are not supported for Q2 quantization")


def save_product(path: Path, level: int, **zero_points: object) -> None:
    inputs = ", ".join(["x", "levels", "scales", *zero_points])
    graph = f"""(float[1,128] x) => (float[1,8] y) {{
        y = com.microsoft.MatMulNBits<K=128, N=8, bits=2, block_size=32>({inputs})
    }}"""
    levels, scales = np.full((8, 4, 8), level * 0x55, np.uint8), np.ones(32, np.float32)
    save_graph(path, graph, zero_points, levels=levels, scales=scales)


@case.model()
def asymmetric(path: Path) -> None:
    save_product(path, level=2, zeros=np.full(8, 0x55, np.uint8))


@case.model()
def symmetric(path: Path) -> None:
    save_product(path, level=3)


@case.scenario(asymmetric, symptom=ONLY_SYMMETRIC, control=symmetric)
def minimal(trial: Trial) -> None:
    """A MatMulNBits whose every weight is 1, with zero points. The control has none."""
    [sums] = trial.run(trial.model, np.ones((1, 128), np.float32))
    trial.assert_equal(sums, np.full((1, 8), 128), within=1)


@case.workaround(minimal, model=symmetric)
def workaround_symmetric(trial: Trial) -> None:
    """Quantize with `is_symmetric=True`, which writes no zero points."""
    minimal.body(trial)
