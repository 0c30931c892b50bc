"""MatMulNBits returns garbage for a block size of 512.

The CPU kernels handled blocks of 16 to 256 weights, but the operator accepted any size. The product
then comes from memory that was never filled: it is often zero, as in the report, and changes with
glibc's `MALLOC_PERTURB_`. Which buffer that is was not traced in native code. The fix refuses the
size, which makes the trial `unsupported`. 1.32.0 takes it again, and computes the right product.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/28551", reported_on="1.26.0")

GARBAGE = WrongNumbers("the product has nothing to do with the weights")
REFUSALS = ("only block size 16, ... are supported", "Only block sizes 16, ... are supported")

ROW = abs(normal(1, 512))


def save_matmul(path: Path, block_size: int) -> None:
    """Every weight is the 4-bit code 10, less the default zero point of 8, at a scale of 0.5."""
    graph = f"""(float[1,512] x) => (float[1,4] y) {{
        y = com.microsoft.MatMulNBits<K=512, N=4, bits=4, block_size={block_size}>(x, w, scales)
    }}"""
    blocks = 512 // block_size
    codes = np.full((4, blocks, block_size // 2), 0xAA, np.uint8)
    save_graph(path, graph, w=codes, scales=np.full(4 * blocks, 0.5, np.float32))


@case.model()
def blocks_of_512(path: Path) -> None:
    save_matmul(path, 512)


@case.model()
def blocks_of_256(path: Path) -> None:
    save_matmul(path, 256)


@case.scenario(blocks_of_512, symptom=GARBAGE, control=blocks_of_256)
def minimal(trial: Trial) -> None:
    """Multiply a row by 4-bit weights that are all 1. The control has blocks of 256."""
    with trial.unsupported_if(*REFUSALS):
        [product] = trial.run(trial.model, ROW)
    trial.assert_equal(product, np.full((1, 4), ROW.sum()), within=0.1, symptom=GARBAGE)


@case.workaround(minimal, model=blocks_of_256)
def workaround_smaller_blocks(trial: Trial) -> None:
    """Quantize the weights with `block_size=256`."""
    minimal.body(trial)
