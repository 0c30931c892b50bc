"""Given a loaded model instead of a path, `quantize_static` moves its weights to a temporary file,
deletes that, and then looks for them.

`save_and_reload_model_with_shape_infer` saves the caller's own `ModelProto` with external data,
which strips every weight of 1 KiB or more from it. The calibrator is then given that same object.
The fix saves a copy.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/23268", reported_on="1.20.1")

WEIGHTS_GONE = Raises(
    "ValidationError",
    "should be stored in ...ort.quant...but it",
    given="static",
    when="`quantize_static` was given a `ModelProto` instead of a path",
)

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }", w=normal(32, 32))


@case.scenario(matmul, symptom=WEIGHTS_GONE)
def minimal(trial: Trial) -> None:
    """One MatMul with 4 KiB of weights, passed as a `ModelProto`."""
    import onnx
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"x": ROWS}])

        def get_next(self) -> object:
            return next(self.batches, None)

    # The function came with the support for a loaded model.
    trial.require("onnxruntime.quantization.quantize", "save_and_reload_model_with_shape_infer")
    quantized, uint8 = trial.model.with_name("quantized.onnx"), quantization.QuantType.QUInt8
    model = onnx.load(str(trial.model))
    quantization.quantize_static(
        model, str(quantized), Reader(), activation_type=uint8, weight_type=uint8
    )
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal)
def workaround_path(trial: Trial) -> None:
    """Save the model with `onnx.save` before quantizing, and pass its path to `quantize_static`."""
    trial.assert_close(
        trial.quantize_static([ROWS], activation_type="QUInt8", weight_type="QUInt8")
    )
