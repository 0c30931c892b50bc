"""A MatMul with uint8 weights may not load on OpenVINO: "could not create a primitive descriptor".

OpenVINO picks one of oneDNN's kernels by the CPU, and that kernel then declines these weights. With
AVX2 alone the model loads. Older releases load it everywhere, and some get it wrong.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

NO_PRIMITIVE = Raises(
    ("Fail", "RuntimeException"), "could not create a primitive descriptor for ...inner product"
)
WRONG = WrongNumbers("the product with uint8 weights is off")


@case.model()
def product(path: Path) -> None:
    graph = "(float[1,17] x) => (float[1,2] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=13, w=normal(17, 2))


@case.scenario(product, symptom=NO_PRIMITIVE | WRONG, cpu={"avx512": True, "vnni": True})
def minimal(trial: Trial) -> None:
    """One row of 17 numbers, in the QDQ format."""
    trial.assert_close(trial.quantize_static([normal(1, 17)], **QDQ_UINT8), symptom=WRONG)
