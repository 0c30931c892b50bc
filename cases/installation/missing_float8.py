"""Importing the quantizer beside onnx 1.13 fails with "AttributeError: FLOAT8E4M3FN".

The quantizer names ONNX's 8-bit float types as it is imported, and onnx gained them in 1.14. ORT
declares no dependency on onnx, so nothing keeps an installer from leaving an older one in place.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial

from ._importing import only_run, quantize, save_matmul

case = Case(url="https://github.com/microsoft/onnxruntime/issues/22640", reported_on="1.19.2")

NO_FLOAT8 = Raises(
    "AttributeError",
    "FLOAT8E4M3FN",
    inside=("<module>", "__getattr__"),
    means="The installed onnx is too old for the quantizer, which needs its 8-bit float types.",
    via_file="onnxruntime/quantization/",
    when="importing `onnxruntime.quantization` is what fails",
)
NO_SIX = Raises(
    "ModuleNotFoundError",
    "No module named 'six'",
    inside="<module>",
    means="The calibrator imports the package six, which neither onnxruntime nor a newer onnx "
    "installs.",
    in_file="onnxruntime/quantization/calibrate.py",
    when="the traceback ends in `onnxruntime/quantization/calibrate.py`",
)


@case.model()
def matmul(path: Path) -> None:
    save_matmul(path)


@case.scenario(
    matmul,
    symptom=NO_FLOAT8,
    control=only_run,
    dependencies={"onnx": "1.13.1", "onnx-ir": None},  # onnx-ir needs a newer onnx
    fresh=True,
)
def minimal(trial: Trial) -> None:
    """Import the quantizer beside onnx 1.13.1, and use it. The control only runs a model."""
    quantize(trial)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_newer_onnx(trial: Trial) -> None:
    """Install the version of onnx that was current when your onnxruntime was released."""
    quantize(trial)
