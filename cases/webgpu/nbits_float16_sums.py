"""A float16 MatMulNBits gives infinity on WebGPU and on ARM, though its result is small.

These kernels keep the running sum in float16, so it overflows once it passes 65504, whatever is
subtracted later. On x86 the sum is kept in float32. The input here is contrived, and the thread
disputes how often a real model does this.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/pull/29599",
    reported_on="1.32.0",
    runtime=("webgpu", "arm64", "chromium"),
)

SUM_OVERFLOWS = WrongNumbers(
    "a running sum overflows float16",
    judged="a kernel is at fault in MatMulNBits",
    given=("float16", "not finite"),
)

ROWS = np.tile(np.repeat([1024, -1016], 512), (8, 1))


def save_sums(path: Path, type: str, dtype: type) -> None:
    graph = f"""({type}[8,1024] x) => ({type}[8,8] y) {{
        y = com.microsoft.MatMulNBits<K=1024, N=8, bits=4, block_size=32>(x, ones, scales)
    }}"""
    save_graph(path, graph, ones=np.full((8, 32, 16), 0x99, np.uint8), scales=np.ones(256, dtype))


@case.model()
def float16_sums(path: Path) -> None:
    save_sums(path, "float16", np.float16)


@case.model()
def float32_sums(path: Path) -> None:
    save_sums(path, "float", np.float32)


@case.scenario(float16_sums, symptom=SUM_OVERFLOWS)
def minimal(trial: Trial) -> None:
    """Rows of 512 times 1024 and then 512 times -1016 are summed, to 4096."""
    with trial.unsupported_if("Could not find an implementation for MatMulNBits"):
        [sums] = trial.run(trial.model, ROWS.astype(trial.weights(trial.model)["scales"].dtype))
    trial.assert_equal(sums, np.full((8, 8), 4096), within=2048, symptom=SUM_OVERFLOWS)


@case.workaround(minimal, model=float32_sums)
def workaround_float32(trial: Trial) -> None:
    """Quantize the float32 model, so that the node's input and scales are float32."""
    minimal.body(trial)
