"""2-bit weights do not load: "Only 4b quantization is supported for MatMulNBits op".

MatMulNBits and GatherBlockQuantized gained their 2-bit forms long after the operators themselves.
A page meets this most, since its library often pins an older onnxruntime-web than the ORT that
made the model.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/28895",
    reported_on="1.26.0",
    runtime=("wasm", "cpu"),
    bug=False,
)

TABLE_REFUSED = Raises(
    ("Fail", "RuntimeException"),
    ("'bits' must be 4 or 8", "GatherBlockQuantized only support bits==4 or 8"),
    means="The model has an embedding table of 2 bits, which this release cannot read.",
)
PRODUCT_REFUSED = Raises(
    ("Fail", "RuntimeException"),
    (
        "Only 4b quantization is supported for MatMulNBits op",
        "Only 4b and 8b quantization is supported for MatMulNBits op",
        "bits == 4 was false. only 4 bits is supported",
    ),
    means="The model's weights have a number of bits that this release cannot multiply by.",
)


@case.model()
def table(path: Path) -> None:
    graph = """(int64[2] x) => (float[2,32] y) {
        y = com.microsoft.GatherBlockQuantized<bits=2, block_size=32>(levels, x, scales)
    }"""
    scales = np.array([[1], [2], [3], [4]], np.float32)
    save_graph(path, graph, levels=np.full((4, 8), 0xFF, np.uint8), scales=scales)


@case.model()
def product(path: Path) -> None:
    graph = """(float[1,128] x) => (float[1,8] y) {
        y = com.microsoft.MatMulNBits<K=128, N=8, bits=2, block_size=32>(x, levels, scales)
    }"""
    levels, scales = np.full((8, 4, 8), 0xFF, np.uint8), np.ones(32, np.float32)
    save_graph(path, graph, levels=levels, scales=scales)


@case.scenario(table, symptom=TABLE_REFUSED)
def minimal(trial: Trial) -> None:
    """Two rows of a 2-bit table, whose every level is one above the zero point."""
    with trial.unsupported_if("Unrecognized attribute: bits"):
        [rows] = trial.run(trial.model, np.array([1, 3], np.int64))
    trial.assert_equal(rows, np.repeat([[2], [4]], 32, axis=1))


@case.scenario(product, symptom=PRODUCT_REFUSED)
def matmul(trial: Trial) -> None:
    """A MatMulNBits of 2 bits, whose every weight is 1."""
    [sums] = trial.run(trial.model, np.ones((1, 128), np.float32))
    trial.assert_equal(sums, np.full((1, 8), 128), within=1)
