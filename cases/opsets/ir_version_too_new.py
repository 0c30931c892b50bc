"""The model's file is marked with a newer ONNX IR version than this ONNX Runtime can load.

onnx marks a model that it builds with its own newest IR version, whatever the model holds, and a
fresh `pip install onnx` is often ahead of the installed onnxruntime. The quantizer keeps the mark.
So the error comes as it optimizes or calibrates, or only when the quantized model is loaded.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/wejoncy/QLLM/issues/126", reported_on=None, bug=False)

TOO_NEW = Raises(
    ("Fail", "InvalidArgument", "RuntimeError"),
    (
        "Unsupported model IR version: ..., max supported IR version",
        "Unknown model file format version",
    ),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def mark_as_new(trial: Trial, version: int) -> Path:
    """Return a copy of the model with another IR version."""
    import onnx

    model = onnx.load(str(trial.model))
    model.ir_version = version
    onnx.save(model, "new.onnx")
    return Path("new.onnx")


@case.scenario(matmul, symptom=TOO_NEW)
def minimal(trial: Trial) -> None:
    """One MatMul at opset 11, marked with IR version 14, which onnx 1.23 writes."""
    trial.assert_close(trial.quantize_dynamic(mark_as_new(trial, 14), weight_type="QUInt8"), ROWS)


@case.scenario(matmul, symptom=TOO_NEW)
def far_ahead(trial: Trial) -> None:
    """The same with IR version 99. Every release has a limit, and an upgrade only raises it."""
    model = mark_as_new(trial, 99)
    trial.run(model, ROWS)
    trial.assert_close(trial.quantize_dynamic(model, weight_type="QUInt8"), ROWS)


def lower_ir_version(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    model.ir_version = 7  # or up to the "max supported IR version" of the message
    onnx.save(model, target)


@case.workaround(far_ahead, code=lower_ir_version)
def workaround_lower_mark(trial: Trial) -> None:
    """Lower the model's `ir_version`, which is enough unless its opset or types are too new too."""
    lower_ir_version(str(mark_as_new(trial, 99)), "lowered.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("lowered.onnx"), weight_type="QUInt8"), ROWS)
