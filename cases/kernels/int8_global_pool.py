"""This release's quantized GlobalAveragePool takes only uint8, and the model's activations are
int8.

The quantizer accepted `activation_type=QuantType.QInt8` before the kernel did. The model loads, and
fails when it runs. The 3 in the message is ONNX's number for int8.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/10617", reported_on="1.10.0")

NO_INT8 = Raises("RuntimeException", "QLinearGlobalAveragePool...Unsupported 'dtype' value: 3")

IMAGE = normal(1, 3, 4, 4, seed=1)


@case.model()
def add_and_pool(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,3,1,1] y) {
        shifted = Add(x, bias)
        y = GlobalAveragePool(shifted)
    }"""
    save_graph(path, graph, bias=normal(3, 1, 1))


def quantize(trial: Trial, kind: str) -> Path:
    with trial.unsupported_if("only support uint8 for activation"):
        return trial.quantize_static(
            [IMAGE], quant_format="QOperator", activation_type=kind, weight_type=kind
        )


@case.scenario(add_and_pool, symptom=NO_INT8)
def minimal(trial: Trial) -> None:
    """An Add and a GlobalAveragePool, in QOperator format with int8 activations."""
    trial.assert_close(quantize(trial, "QInt8"))


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `QuantType.QUInt8` as `activation_type` and `weight_type` to `quantize_static`."""
    trial.assert_close(quantize(trial, "QUInt8"))
