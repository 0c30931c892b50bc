"""A float16 model with 4-bit weights dies of an illegal instruction on a Raspberry Pi 4.

On ARM, MatMulNBits with a float16 input uses half-precision instructions even on a core that lacks
them, such as the Cortex-A53 or A72. Newer cores run the same file.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Crashes, Trial, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="arm64:cortex-a72")

ILLEGAL_INSTRUCTION = Crashes("SIGILL", given=("MatMulNBits", "float16"))


def save_product(path: Path, type: str, dtype: type) -> None:
    graph = f"""({type}[8,128] x) => ({type}[8,32] y) {{
        y = com.microsoft.MatMulNBits<K=128, N=32, bits=4, block_size=32>(x, ones, scales)
    }}"""
    save_graph(path, graph, ones=np.full((32, 4, 16), 0x99, np.uint8), scales=np.ones(128, dtype))


@case.model()
def float16_product(path: Path) -> None:
    save_product(path, "float16", np.float16)


@case.model()
def float32_product(path: Path) -> None:
    save_product(path, "float", np.float32)


@case.scenario(float16_product, symptom=ILLEGAL_INSTRUCTION)
def minimal(trial: Trial) -> None:
    """One MatMulNBits in float16, whose every weight is 1."""
    rows = np.ones((8, 128), trial.weights(trial.model)["scales"].dtype)
    with trial.unsupported_if("Could not find an implementation for MatMulNBits"):
        [sums] = trial.run(trial.model, rows)
    trial.assert_equal(sums, np.full((8, 32), 128), within=1)


@case.workaround(minimal, model=float32_product)
def workaround_float32(trial: Trial) -> None:
    """Quantize the float32 model, so that the node's input and scales are float32."""
    minimal.body(trial)
