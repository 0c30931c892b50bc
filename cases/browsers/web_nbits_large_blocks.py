"""MatMulNBits with large blocks is wrong on WebGPU with onnxruntime-web's default import.

Nothing raises, and the same weights in blocks of 32 are right.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.31.1", runtime="chromium")

WRONG = WrongNumbers(
    "a product in large blocks is wrong",
    judged="a kernel is at fault in MatMulNBits",
    given="no float16",
)

ROWS = normal(4, 512, seed=1)


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[4,512] x) => (float[4,8] y) { y = MatMul(x, w) }"
    save_graph(path, graph, w=normal(512, 8))


def small_blocks(trial: Trial) -> None:
    trial.assert_close(trial.quantize_nbits(block_size=32), ROWS, tolerance=0.3, symptom=WRONG)


@case.scenario(matmul, symptom=WRONG, control=small_blocks)
def minimal(trial: Trial) -> None:
    """Blocks of 256. The control's are of 32."""
    small_blocks(trial.using(block_size=256))


@case.workaround(minimal)
def workaround_small_blocks(trial: Trial) -> None:
    """Give `MatMulNBitsQuantizer` `block_size=32`."""
    small_blocks(trial)
