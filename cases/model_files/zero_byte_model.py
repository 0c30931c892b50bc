"""The file given to the quantizer is empty.

Protobuf reads no bytes as a model without a graph or an opset, so loading succeeds and the first
complaint comes later. An export or a download that fails leaves such a file, and so does a call of
`onnx.save` that raises after it has opened the file. No report that names this cause found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

WHEN = "the model's file has a size of 0 bytes"
NO_DOMAIN = Raises("ValueError", "Failed to find proper ai.onnx domain", when=WHEN)
NO_GRAPH = Raises(
    ("Fail", "InvalidArgument"),
    ("ModelProto does not have a graph", "No graph was found in the protobuf"),
    via=("quantize_dynamic", "quantize_static"),
    when=WHEN,
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_DOMAIN | NO_GRAPH)
def minimal(trial: Trial) -> None:
    """Quantize a file of 0 bytes."""
    Path("empty.onnx").touch()
    trial.require("onnxruntime.quantization", "quantize_dynamic")("empty.onnx", "quantized.onnx")


@case.workaround(minimal)
def workaround_whole_file(trial: Trial) -> None:
    """Export or download the model again, and quantize it once its file is complete."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
