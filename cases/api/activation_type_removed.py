"""The call passes `activation_type` to `quantize_dynamic`, which no longer has that argument.

Dynamic quantization now always makes its activations uint8, the one type that DynamicQuantizeLinear
gives, so only `quantize_static` offers the choice. Older tools, such as fastT5, still pass it. The
release that removed it also changed the default `weight_type` from uint8 to int8.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/Ki6an/fastT5/issues/48", reported_on="1.11.0", bug=False)

NO_ARGUMENT = Raises(
    "TypeError", "quantize_dynamic() got an unexpected keyword argument 'activation_type'"
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_ARGUMENT)
def minimal(trial: Trial) -> None:
    """Ask `quantize_dynamic` for uint8 activations and weights."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    uint8 = QuantType.QUInt8
    quantize_dynamic(str(trial.model), "quantized.onnx", activation_type=uint8, weight_type=uint8)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_delete_argument(trial: Trial) -> None:
    """Delete the argument `activation_type` from the call to `quantize_dynamic`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
