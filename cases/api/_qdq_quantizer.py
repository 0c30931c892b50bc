"""What the cases about optimum's call of `QDQQuantizer` have in common."""

from inspect import signature
from pathlib import Path
from types import SimpleNamespace

from quantrepro import Trial, normal

ROWS = normal(4, 8, seed=1)


def quantize(trial: Trial, **arguments: object) -> None:
    """Calibrate and build a `QDQQuantizer`, as `ORTQuantizer` does in optimum."""
    quantizer_class = trial.require("onnxruntime.quantization.qdq_quantizer", "QDQQuantizer")
    import onnx
    from onnxruntime.quantization import QuantType, create_calibrator

    calibrator = create_calibrator(str(trial.model), ["MatMul"])
    calibrator.collect_data(SimpleNamespace(get_next=iter([{"x": ROWS}, None]).__next__))
    compute = getattr(calibrator, "compute_data", None) or calibrator.compute_range
    renamed = "activation_qType" in signature(quantizer_class).parameters
    arguments["activation_qType" if renamed else "input_qType"] = QuantType.QUInt8
    with trial.unsupported_if("unexpected keyword argument 'extra_options'"):
        quantizer = quantizer_class(
            model=onnx.load(str(trial.model)),
            **arguments,
            per_channel=False,
            weight_qType=QuantType.QUInt8,
            tensors_range=compute(),
            reduce_range=False,
            nodes_to_quantize=[],
            nodes_to_exclude=[],
            op_types_to_quantize=["MatMul"],
            extra_options={},
        )
    onnx.save(quantizer.quantize_model(), "quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS)
