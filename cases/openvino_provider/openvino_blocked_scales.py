"""DequantizeLinear in blocks is wrong or refused on OpenVINO, unless the blocks lie along axis 0.

Along axis 1, the scales go to the wrong elements, and nothing raises. A higher axis is refused,
and so are a vector and a last block that is not full. Older releases seemed right because they left
such a node to the CPU provider.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/openvinotoolkit/openvino/pull/32917",
    reported_on="1.24.1",
    runtime="openvino",
)

WRONG_SCALES = WrongNumbers(
    "blocks along axis 1 get the wrong scales",
    judged="a kernel is at fault in DequantizeLinear",
    given="block_size",
)
AXIS_REFUSED = Raises("Fail", "Axis > 1 isn't supported")
VECTOR_REFUSED = Raises(
    "Fail",
    "The number of dequantization scale elements ...must match the input",
    means="OpenVINO reads a DequantizeLinear's scales as one for each index of an axis. It refuses "
    "blocks of a vector so, and a Gemm's bias matrix that is quantized per channel.",
)
LAST_BLOCK_REFUSED = Raises("Fail", "when dimension of X cannot be divided by block_size")


def save_blocks(path: Path, *shape: int) -> None:
    sizes, axis = ",".join(map(str, shape)), len(shape) - 1
    graph = f"""(int8[{sizes}] x) => (float[{sizes}] y) {{
        y = DequantizeLinear<axis={axis}, block_size=4>(x, scales)
    }}"""
    scales = np.arange(1, np.prod(shape) // 4 + 1, dtype=np.float32).reshape(*shape[:-1], -1)
    save_graph(path, graph, opset=21, scales=scales)


@case.model()
def matrix(path: Path) -> None:
    save_blocks(path, 2, 8)


@case.model()
def stack_of_matrices(path: Path) -> None:
    save_blocks(path, 2, 2, 8)


@case.model()
def one_axis(path: Path) -> None:
    save_blocks(path, 8)


@case.model()
def short_column(path: Path) -> None:
    save_graph(
        path, "(float[1,40] x) => (float[1,4] y) { y = MatMul(x, w) }", opset=21, w=normal(40, 4)
    )


@case.scenario(matrix, symptom=WRONG_SCALES)
def minimal(trial: Trial) -> None:
    """Two rows of two blocks."""
    scales = trial.weights(trial.model)["scales"].repeat(4, axis=-1)
    levels = np.arange(scales.size, dtype=np.int8).reshape(scales.shape)
    trial.assert_equal(trial.run(trial.model, levels)[0], levels * scales, symptom=WRONG_SCALES)


@case.scenario(stack_of_matrices, symptom=AXIS_REFUSED)
def third_axis(trial: Trial) -> None:
    """The blocks lie along axis 2."""
    minimal.body(trial)


@case.scenario(one_axis, symptom=VECTOR_REFUSED)
def vector(trial: Trial) -> None:
    """Two blocks of a tensor that has one axis."""
    minimal.body(trial)


@case.scenario(short_column, symptom=LAST_BLOCK_REFUSED)
def last_block(trial: Trial) -> None:
    """A weight of 40 rows, in blocks of 32 and the QDQ format."""
    quantized = trial.quantize_nbits(block_size=32, quant_format="QDQ")
    trial.assert_close(quantized, normal(1, 40, seed=1), tolerance=0.3)
