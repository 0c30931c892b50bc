"""The working folder already has a file with the name that the output's weights would get.

With `use_external_data_format=True` the quantizer names that file after its output, with `.data`
added. Newer versions of onnx refuse a name that exists. They look for it in the working folder,
wherever the output goes, so it may be left from an earlier run or hold the float model's weights.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

EXISTS = Raises("FileExistsError", "External data file exists in")

ROWS = normal(4, 64, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,64] x) => (float[4,64] y) { y = MatMul(x, w) }", w=normal(64, 64))


def quantize(trial: Trial, target: str) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    options = {"weight_type": QuantType.QUInt8, "use_external_data_format": True}
    with trial.unsupported_if("unexpected keyword argument 'use_external_data_format'"):
        quantize_dynamic(str(trial.model), target, **options)


@case.scenario(matmul, symptom=EXISTS)
def minimal(trial: Trial) -> None:
    """Quantize twice to the same file in the working folder."""
    quantize(trial, "quantized.onnx")
    quantize(trial, "quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_new_name(trial: Trial) -> None:
    """Give the output a file name for which the working folder has no `.data` file yet."""
    quantize(trial, "quantized.onnx")
    quantize(trial, "second.onnx")
    trial.assert_close(Path("second.onnx"), ROWS)
