"""The file given to the quantizer is not an ONNX model, whatever its name says.

It may be a zip archive, a Git LFS pointer, a download that was cut short, or a torch checkpoint. In
the report it is the archive that tf2onnx writes under `large_model=True`, with the model inside.
The message depends on who reads the file first: protobuf, or onnx's shape inference.
"""

from inspect import signature
from pathlib import Path
from zipfile import ZipFile

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/14213", reported_on=None, bug=False
)

WHEN = "`onnx.load` fails on the unquantized file too, and that is an archive or under 2 GB"
NOT_DECODED = Raises(
    "DecodeError",
    "Error parsing message",
    via=("load_model_from_string", "deserialize_proto"),
    when=WHEN,
)
NOT_PARSED = Raises(
    "ValidationError",
    ("Unable to parse proto from file", "Unable to parse model from file"),
    when=WHEN,
)
NOT_LOADED = Raises(
    "InvalidProtobuf",
    ("Protobuf parsing failed", "protobuf parsing failed"),
    unless="augmented_model.onnx",
    means="The file is not a whole ONNX model, but an archive, a Git LFS pointer or a part of one.",
    when="the file is under 2 GB, or smaller than the model should be",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))
    with ZipFile(path.with_name("archive.onnx"), "w") as archive:
        archive.writestr("__MODEL_PROTO.onnx", path.read_bytes())


@case.scenario(matmul, symptom=NOT_DECODED | NOT_PARSED)
def minimal(trial: Trial) -> None:
    """A zip archive that holds a model, and is named like one."""
    quantize_dynamic = trial.require("onnxruntime.quantization", "quantize_dynamic")
    quantized = trial.model.with_name("quantized.onnx")
    # Where the model is optimized first, ORT reads it, with a message that has many other causes.
    optimizes = "optimize_model" in signature(quantize_dynamic).parameters
    options = {"optimize_model": False} if optimizes else {}
    quantize_dynamic(str(trial.model.with_name("archive.onnx")), str(quantized), **options)
    trial.assert_close(quantized, ROWS)


@case.scenario(matmul, symptom=NOT_LOADED)
def loaded(trial: Trial) -> None:
    """The same file, given to a session."""
    session = trial.require("onnxruntime", "InferenceSession")
    session(str(trial.model.with_name("archive.onnx")), providers=["CPUExecutionProvider"])


@case.workaround(minimal)
def workaround_real_model(trial: Trial) -> None:
    """Quantize the model itself: unzip an archive, or download or export the file again."""
    with ZipFile(trial.model.with_name("archive.onnx")) as archive:
        model = Path(archive.extract("__MODEL_PROTO.onnx", trial.model.parent))
    trial.assert_close(trial.quantize_dynamic(model, weight_type="QUInt8"), ROWS)


@case.workaround(loaded)
def workaround_whole_file(trial: Trial) -> None:
    """Load the model itself: unzip an archive, or download or export the file again."""
    workaround_real_model.body(trial)
