"""The 4-bit quantizer imports the package `onnx_ir`, which onnxruntime does not install.

`matmul_nbits_quantizer` imports it at its top, and onnxruntime does not list it as a requirement.
`quantize_dynamic` and `quantize_static` work without it. onnxruntime-genai's model builder needs
the same package.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_ONNX_IR = Raises(
    "ModuleNotFoundError",
    "No module named 'onnx_ir'",
    inside="<module>",
    in_file="onnxruntime/quantization/",
    when="the traceback ends in `onnxruntime/quantization/matmul_nbits_quantizer.py`",
)

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


@case.scenario(matmul, symptom=NO_ONNX_IR, dependencies={"onnx-ir": None}, fresh=True)
def minimal(trial: Trial) -> None:
    """Install only onnxruntime and onnx, and quantize one MatMul to 4 bits."""
    trial.assert_close(trial.quantize_nbits(block_size=32), ROWS, tolerance=0.2)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_install_onnx_ir(trial: Trial) -> None:
    """Run `pip install onnx-ir`."""
    minimal.body(trial)
