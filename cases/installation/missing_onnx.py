"""The package `onnx` is not installed, and installing onnxruntime does not bring it along.

Running a model needs only onnxruntime, which therefore does not require onnx. The quantizer reads
and writes models with onnx, and imports it as soon as it is itself imported.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/9966", reported_on="1.10.0", bug=False
)

NO_ONNX = Raises("ModuleNotFoundError", "No module named 'onnx'", inside="<module>")

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(
    matmul,
    symptom=NO_ONNX,
    dependencies={"onnx": None, "onnx-ir": None},  # onnx-ir would bring onnx too
    fresh=True,
)
def minimal(trial: Trial) -> None:
    """Install only onnxruntime, and import the quantizer."""
    trial.require("onnxruntime.quantization", "quantize_dynamic")
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_install_onnx(trial: Trial) -> None:
    """Run `pip install onnx`, choosing a release of about the same age as your onnxruntime."""
    minimal.body(trial)
