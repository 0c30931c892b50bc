"""Importing the quantizer fails for want of sympy.

ORT made sympy an optional dependency, under the extra `symbolic`. But the quantization package
still imported symbolic shape inference, which needs it, as soon as it was itself imported. The fix
moves that import into `quant_pre_process`. This was found by running the releases, not in a report.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial

from ._importing import only_run, quantize, save_matmul

case = Case(url=None, reported_on="1.25.0")

NO_SYMPY = Raises(
    ("ModuleNotFoundError", "ImportError"),
    ("No module named 'sympy'", "sympy is required for symbolic shape inference. Install"),
    inside="<module>",
    means="Symbolic shape inference imports sympy, which was not installed with onnxruntime.",
    via_file="onnxruntime/",
    when="the traceback ends in ONNX Runtime's `symbolic_shape_infer.py`",
)


@case.model()
def matmul(path: Path) -> None:
    save_matmul(path)


@case.scenario(
    matmul,
    symptom=NO_SYMPY,
    control=only_run,
    dependencies={"sympy": None, "onnx-ir": None},  # onnx-ir would bring sympy too
    fresh=True,
)
def minimal(trial: Trial) -> None:
    """Install only ORT and onnx, and use the quantizer. The control only runs a model."""
    quantize(trial)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_install_sympy(trial: Trial) -> None:
    """Run `pip install sympy`."""
    quantize(trial)
