"""An int8 Add or MatMul in the QDQ format is wrong on WebGPU with onnxruntime-web's default import.

Each of its nodes is right when it runs alone, or when its result is made an output. So this may be
`web_dequantize_garbage` in a graph that the optimizer has changed, or another fault.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.31.1", runtime="chromium")

WRONG = WrongNumbers(
    "an int8 node is wrong only among its neighbours",
    judged=("a kernel is at fault in Add", "the optimizer is at fault in ..."),
    given="near DequantizeLinear",
)


@case.model()
def product(path: Path) -> None:
    graph = "(float[1,3,1] x) => (float[1,3,6] y) { y = MatMul(x, w) }"
    save_graph(path, graph, w=normal(1, 6))


@case.model()
def addition(path: Path) -> None:
    graph = "(float[5,5] a, float[5,5] b) => (float[5,5] y) { y = Add(a, b) }"
    save_graph(path, graph, opset=19)


@case.scenario(product, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A MatMul of three numbers by six."""
    quantized = trial.quantize_static(
        [normal(1, 3, 1, seed=2)], quant_format="QDQ", activation_type="QInt8", weight_type="QInt8"
    )
    trial.assert_close(quantized, symptom=WRONG)


@case.scenario(addition, symptom=WRONG)
def add(trial: Trial) -> None:
    """An Add of 25 negative numbers."""
    quantized = trial.quantize_static(
        [{"a": -abs(normal(5, 5)), "b": -abs(normal(5, 5, seed=1))}],
        quant_format="QDQ",
        activation_type="QInt8",
        weight_type="QInt8",
    )
    trial.assert_close(quantized, symptom=WRONG)
