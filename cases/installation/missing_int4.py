"""Importing the quantizer beside onnx 1.15 fails with "AttributeError: INT4".

The quantizer names ONNX's 4-bit integer types as it is imported, and onnx gained them in 1.16. ORT
declares no dependency on onnx, so nothing keeps an installer from leaving an older one in place. No
report found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial

from ._importing import only_run, quantize, save_matmul

case = Case(url=None, reported_on=None)

NO_INT4 = Raises(
    "AttributeError",
    "INT4",
    inside=("<module>", "__getattr__"),
    means="The installed onnx is too old for the quantizer, which needs its 4-bit integer types.",
    via_file="onnxruntime/quantization/",
    when="importing `onnxruntime.quantization` is what fails",
)


@case.model()
def matmul(path: Path) -> None:
    save_matmul(path)


@case.scenario(
    matmul,
    symptom=NO_INT4,
    control=only_run,
    dependencies={"onnx": "1.15.0", "onnx-ir": None},  # onnx-ir needs a newer onnx
    documents={"1.19.2": "reproduced"},
    fresh=True,
)
def minimal(trial: Trial) -> None:
    """Import the quantizer beside onnx 1.15.0, and use it. The control only runs a model."""
    quantize(trial)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_newer_onnx(trial: Trial) -> None:
    """Install the version of onnx that was current when your onnxruntime was released, which is
    1.16 or later.
    """
    quantize(trial)
