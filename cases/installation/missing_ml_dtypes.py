"""Importing the quantizer beside onnx 1.18 fails with "No module named 'ml_dtypes'".

The quantizer takes its 4-bit and 8-bit float types from ml_dtypes, which ORT does not require. That
goes unnoticed beside onnx 1.19 or later, which does. Later releases list it under the extra
`quantization`, so a plain install still lacks it.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial

from ._importing import only_run, quantize, save_matmul

case = Case(url="https://github.com/microsoft/onnxruntime/issues/27257", reported_on="1.24.1")

NO_ML_DTYPES = Raises(
    "ModuleNotFoundError",
    "No module named 'ml_dtypes'",
    means="The quantizer imports ml_dtypes, which neither onnxruntime nor an older onnx installs.",
    in_file="onnxruntime/quantization/",
    when="the traceback ends in a file of `onnxruntime/quantization`",
)


@case.model()
def matmul(path: Path) -> None:
    save_matmul(path)


@case.scenario(
    matmul,
    symptom=NO_ML_DTYPES,
    control=only_run,
    dependencies={"onnx": "1.18.0", "onnx-ir": None},  # onnx-ir would bring ml_dtypes too
    fresh=True,
)
def minimal(trial: Trial) -> None:
    """Import the quantizer beside onnx 1.18.0, and use it. The control only runs a model."""
    quantize(trial)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_newer_onnx(trial: Trial) -> None:
    """Upgrade onnx with `pip install "onnx>=1.19"`, which brings ml_dtypes with it."""
    quantize(trial)
