"""This is a notice, not an error: weight-only quantization passes over other kinds of operator.

The 4-bit quantizer changes only MatMul nodes, and Gather nodes if it is asked to. It logs "skip to
quantize" for each node of another type, which is most of a model's nodes. The lines show by default
because importing its module sets the whole program's logging to the level INFO.
"""

import logging
from pathlib import Path

from quantrepro import Case, Trial, Unsupported, Warns, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime-genai/issues/1271",
    reported_on="1.20.1",
    bug=False,
)

SKIPPED = Warns(("bits_quantizer [INFO] - skip to quantize", "bits_quantizer:skip to quantize"))

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul_and_relu(path: Path) -> None:
    graph = "(float[4,32] x) => (float[4,8] y) { product = MatMul(x, w) y = Relu(product) }"
    save_graph(path, graph, w=normal(32, 8))


@case.scenario(matmul_and_relu, symptom=SKIPPED)
def minimal(trial: Trial) -> None:
    """Quantize a MatMul and a Relu to 4 bits."""
    import onnx

    package = "onnxruntime.quantization"
    try:
        quantizer_class = trial.require(f"{package}.matmul_nbits_quantizer", "MatMulNBitsQuantizer")
    except Unsupported:
        quantizer_class = trial.require(f"{package}.matmul_4bits_quantizer", "MatMul4BitsQuantizer")
    quantizer = quantizer_class(onnx.load(str(trial.model)), block_size=32, is_symmetric=False)
    quantizer.process()
    quantizer.model.save_model_to_file("quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS, tolerance=0.2)


@case.workaround(minimal)
def workaround_log_less(trial: Trial) -> None:
    """Ignore it, or hide it with `logging.getLogger("onnxruntime").setLevel(logging.WARNING)`."""
    logging.getLogger("onnxruntime").setLevel(logging.WARNING)
    minimal.body(trial)
