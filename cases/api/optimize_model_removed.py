"""The call passes `optimize_model`, an argument that ONNX Runtime has removed from its quantizer.

`quantize_dynamic` and `quantize_static` once optimized the graph before they quantized it. That
step moved to `quant_pre_process`, but notebooks and export scripts still pass the argument. The
earliest releases refuse it too, because it had not yet been added.
"""

from pathlib import Path
from types import SimpleNamespace

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/facebookresearch/segment-anything/issues/611",
    reported_on="1.16.1",
    bug=False,
)

NO_ARGUMENT = Raises(
    "TypeError",
    (
        "quantize_dynamic() got an unexpected keyword argument 'optimize_model'",
        "quantize_static() got an unexpected keyword argument 'optimize_model'",
        "QuantConfig.__init__() got an unexpected keyword argument 'optimize_model'",
    ),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_ARGUMENT)
def minimal(trial: Trial) -> None:
    """Call `quantize_dynamic` with `optimize_model=True`."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    uint8 = QuantType.QUInt8
    quantize_dynamic(str(trial.model), "quantized.onnx", weight_type=uint8, optimize_model=True)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.scenario(matmul, symptom=NO_ARGUMENT)
def static(trial: Trial) -> None:
    """Call `quantize_static` with `optimize_model=False`."""
    from onnxruntime.quantization import QuantType, quantize_static

    reader = SimpleNamespace(get_next=iter([{"x": ROWS}, None]).__next__)
    types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    quantize_static(str(trial.model), "quantized.onnx", reader, optimize_model=False, **types)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_delete_argument(trial: Trial) -> None:
    """Delete the argument `optimize_model` from the call."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
