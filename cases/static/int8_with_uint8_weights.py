"""`quantize_static` refuses int8 activations with uint8 weights, a mix that has no kernels.

The default `activation_type` is `QInt8`, so it is enough to pass `weight_type=QuantType.QUInt8`
alone, as one would to `quantize_dynamic`. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

REFUSED = Raises(
    "ValueError",
    "doesn't support data format:...activation_type=QuantType.QInt8, weight_type...QUInt8",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=REFUSED)
def minimal(trial: Trial) -> None:
    """One MatMul, with int8 activations and uint8 weights."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"x": ROWS}])

        def get_next(self) -> object:
            return next(self.batches, None)

    # ORT is called directly, since the Trial takes this refusal for `unsupported`.
    target, types = trial.model.with_name("quantized.onnx"), quantization.QuantType
    options = {"activation_type": types.QInt8, "weight_type": types.QUInt8}
    with trial.unsupported_if("only support uint8 for activation"):
        quantization.quantize_static(str(trial.model), str(target), Reader(), **options)
    trial.assert_close(target, ROWS)


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `activation_type=QuantType.QUInt8` too, so that it agrees with `weight_type`."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))
