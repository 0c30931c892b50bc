"""The model is both float16 and quantized, but its quantization operators take only float32.

DynamicQuantizeLinear takes only float32, and so do QuantizeLinear and DequantizeLinear before opset
19. The quantizer puts them into a float16 model all the same, and the result does not load. Older
releases do not quantize float16 tensors at all. The report asks for that, and quotes no error.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/15341", reported_on=None, bug=False
)

HALF = "Type 'tensor(float16)' of input parameter (...) of operator"
DYNAMIC = Raises("InvalidGraph", f"{HALF} (DynamicQuantizeLinear)")
STATIC = Raises("InvalidGraph", (f"{HALF} (QuantizeLinear)", f"{HALF} (DequantizeLinear)"))

ROWS = normal(4, 8, seed=1)
LEFT_ALONE = "without quantizing any operator"


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=13, w=normal(8, 4))


@case.scenario(matmul, symptom=DYNAMIC)
def minimal(trial: Trial) -> None:
    """Convert one MatMul to float16, and quantize it dynamically."""
    half = trial.convert_float16()
    with trial.unsupported_if(LEFT_ALONE):
        quantized = trial.quantize_dynamic(half, weight_type="QUInt8")
    trial.assert_close(quantized, ROWS)


@case.scenario(matmul, symptom=STATIC)
def static(trial: Trial) -> None:
    """The same in QDQ format, at opset 13."""
    half = trial.convert_float16()
    with trial.unsupported_if(LEFT_ALONE):
        quantized = trial.quantize_static([ROWS], half, **QDQ_UINT8)
    trial.assert_close(quantized)


@case.workaround(minimal)
def workaround_float32(trial: Trial) -> None:
    """Pass the float32 model to `quantize_dynamic`, and do not convert it to float16."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(static)
def workaround_float32_static(trial: Trial) -> None:
    """Pass the float32 model to `quantize_static`, and do not convert it to float16."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))
