"""`quantize_dynamic` ignores `per_channel` for a Conv.

`ConvInteger.quantize` always asks for one scale for the whole weight, and gives no warning. A
MatMul in the same model does get a scale for each column. Filters of very different sizes, which
are common after a batch normalization is folded in, lose the small ones.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

ONE_SCALE = IgnoresOption("per_channel", "the weights of ConvInteger have one scale")

IMAGE = normal(1, 3, 4, 4, seed=1)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=13, w=normal(2, 3, 1, 1))


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,3,4,2] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=13, w=normal(4, 2))


@case.scenario(conv, symptom=ONE_SCALE, control=matmul)
def minimal(trial: Trial) -> None:
    """One Conv, with `per_channel=True`. The control is a MatMul."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8", per_channel=True)
    trial.assert_honours(quantized, "per_channel")
    trial.assert_close(quantized, IMAGE)


@case.workaround(minimal)
def workaround_static(trial: Trial) -> None:
    """Use `quantize_static`, which gives a Conv a scale for each filter."""
    options = {**QDQ_UINT8, "weight_type": "QInt8", "reduce_range": True}
    quantized = trial.quantize_static([IMAGE], per_channel=True, **options)
    trial.assert_honours(quantized, "per_channel")
    trial.assert_close(quantized)
