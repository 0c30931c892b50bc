"""With `skip_symbolic_shape=True`, `quant_pre_process` loses the model's separate file of weights.

It saves its work in a temporary folder. The model there still names the original file of
weights, which is not in the folder, so the next step cannot load it.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/pull/23558", reported_on="1.20.1")

NOT_STORED = Raises("ValidationError", "should be stored in ...pre.quant...but it")
NOT_FOUND = Raises("FileNotFoundError", "No such file or directory: ...pre.quant.")

ROWS = normal(4, 32, seed=1)


@case.model()
def external(path: Path) -> None:
    import onnx

    save_graph(path, "(float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }", w=normal(32, 32))
    onnx.save(onnx.load(str(path)), str(path), save_as_external_data=True, location="weights.bin")


@case.scenario(external, symptom=NOT_STORED | NOT_FOUND)
def minimal(trial: Trial) -> None:
    """Pre-process one MatMul whose weights are in a file beside the model."""
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_save_external(trial: Trial) -> None:
    """Pass `save_as_external_data=True` to `quant_pre_process` as well."""
    prepared = trial.pre_process(skip_symbolic_shape=True, save_as_external_data=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_one_file(trial: Trial) -> None:
    """If the model is under 2 GB, put its weights inside it with
    `onnx.save(onnx.load(source), target)`, and pre-process that file.
    """
    import onnx

    onnx.save(onnx.load(str(trial.model)), "whole.onnx")
    prepared = trial.pre_process(Path("whole.onnx"), skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
