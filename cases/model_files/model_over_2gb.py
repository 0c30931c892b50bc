"""The model is over protobuf's limit of 2 GB, and the quantizer was left to save it as one file.

It reads all external weights into memory, and writes them outside again only under
`use_external_data_format=True`. The first file that `quantize_static` saves is the float model
with outputs added for calibration, so it does not help that the result would be small. Some
versions of protobuf refuse to write such a file. Others write one that ORT cannot read.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from quantrepro import Case, Crashes, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/huggingface/optimum/issues/2383", reported_on=None, bug=False)

NOT_WRITTEN = Raises(
    ("ValueError", "EncodeError"),
    (
        "exceeds maximum protobuf size of 2GB",
        "The proto size is larger than the 2 GB limit",
        "Failed to serialize proto",
    ),
    via=("augment_graph", "create_calibrator", "save_model_to_file"),
    unless="infer_shapes",
)
NOT_READ = Raises("InvalidProtobuf", "augmented_model.onnx failed:Protobuf parsing failed")
NOT_LOADED = Raises(
    "InvalidProtobuf",
    ("Protobuf parsing failed", "protobuf parsing failed"),
    unless="augmented_model.onnx",
    when="the quantized `.onnx` file is over 2 GB",
)
# One release dies while it quantizes this model, with or without external data.
DIES = Crashes()

CPU = "CPUExecutionProvider"
ROWS = normal(4, 64, seed=1)
UINT8: dict[str, Any] = {
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
    "optimize_model": False,
}


def save_with_ballast(path: Path, graph: str) -> None:
    """Add just over 2 GiB of zeros, in an external file that takes no disk."""
    import onnx

    save_graph(path, graph, w=normal(64, 64))
    # With many small tensors, protobuf would need far more memory as its buffer grows.
    model, size = onnx.load(path), 2**31 + 2**20
    tensor = model.graph.initializer.add(name="ballast", dims=[size // 4])
    tensor.data_type, tensor.data_location = tensor.FLOAT, tensor.EXTERNAL
    tensor.external_data.add(key="location", value="ballast")
    onnx.save(model, path)
    with path.with_name("ballast").open("wb") as file:
        file.truncate(size)


@case.model()
def heavy_matmul(path: Path) -> None:
    save_with_ballast(path, "(float[4,64] x) => (float[4,64] y) { y = MatMul(x, w) }")


@case.model()
def heavy_result(path: Path) -> None:
    graph = """(float[4,64] x) => (float[4,64] y) {
        product = MatMul(x, w)
        zero = ReduceMax(ballast)
        y = Add(product, zero)
    }"""
    save_with_ballast(path, graph)


@case.scenario(heavy_matmul, symptom=NOT_WRITTEN | NOT_READ, memory_gib=10, disk_gib=6, seconds=600)
def minimal(trial: Trial) -> None:
    """Static quantization of one MatMul with just over 2 GiB of unused weights."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8, use_external_data_format=False))


@case.scenario(
    heavy_result, symptom=NOT_WRITTEN | NOT_LOADED, memory_gib=10, disk_gib=6, seconds=600
)
def dynamic(trial: Trial) -> None:
    """Dynamic quantization, where the 2 GiB are used and stay in float."""
    try:
        quantized = trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False)
    except trial.require("google.protobuf.message", "DecodeError"):
        # The file was written, and protobuf cannot read it back. What does ORT say of it?
        [written] = trial.model.parent.glob("quantized-?.onnx")
        trial.require("onnxruntime", "InferenceSession")(str(written), providers=[CPU])
        raise
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal)
def workaround_external_data(trial: Trial) -> None:
    """Pass `use_external_data_format=True` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8, use_external_data_format=True))


@case.workaround(dynamic)
def workaround_dynamic(trial: Trial) -> None:
    """Pass `use_external_data_format=True` to `quantize_dynamic`."""
    options: dict[str, Any] = {"optimize_model": False, "use_external_data_format": True}
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", **options), ROWS)
