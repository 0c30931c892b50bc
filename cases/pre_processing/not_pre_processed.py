"""This warning is advice, not an error: the model has not been through `quant_pre_process`.

The quantizer looks for a mark that `quant_pre_process` leaves in the model's metadata. Without it,
it warns, whatever the graph is like, and quantizes all the same. Pre-processing infers shapes and
fuses nodes, such as a Conv and its BatchNormalization, so that more of the model can be quantized.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, Warns, normal, save_graph

case = Case(url="https://github.com/audeering/audonnx/issues/67", reported_on="1.16.0", bug=False)

ADVICE = Warns(
    (
        "Please consider to run pre-processing before quantization",
        "Please consider pre-processing before quantization",
    )
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=ADVICE)
def minimal(trial: Trial) -> None:
    """Quantize one MatMul statically, as it is."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))


@case.scenario(matmul, symptom=ADVICE)
def dynamic(trial: Trial) -> None:
    """The same with `quantize_dynamic`, which gained the warning later."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


def pre_process(source: str, target: str) -> None:
    from onnxruntime.quantization.shape_inference import quant_pre_process

    quant_pre_process(source, target)


@case.workaround(minimal, code=pre_process)
def workaround_pre_process(trial: Trial) -> None:
    """Ignore the warning, or run `quant_pre_process(source, target)` and quantize `target`."""
    trial.require("onnxruntime.quantization.shape_inference", "quant_pre_process")
    prepared = Path("prepared.onnx")
    pre_process(str(trial.model), str(prepared))
    trial.assert_close(trial.quantize_static([ROWS], prepared, **QDQ_UINT8))
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
