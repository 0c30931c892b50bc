"""A quantized AveragePool does not load: "Unrecognized attribute: dilations".

AveragePool gained `dilations` in opset 19, and ORT's own QLinearAveragePool did not. The QOperator
quantizer's `QLinearPool.quantize` copies every attribute to it. A QDQ model fails in the same way
when the graph optimizer fuses the pool. Dilations that are all 1, and so change nothing, suffice.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/26528", reported_on=None)

NO_DILATIONS = Raises(
    "InvalidGraph",
    "Unrecognized attribute: dilations for operator QLinearAveragePool",
    means="An AveragePool's `dilations` attribute is copied to QLinearAveragePool, which has no "
    "such attribute.",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_pool(path: Path, attributes: str) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,3,3] y) {{
        features = Conv(x, w)
        y = AveragePool<{attributes}>(features)
    }}"""
    save_graph(path, graph, opset=19, w=normal(2, 3, 1, 1))


@case.model()
def with_dilations(path: Path) -> None:
    save_pool(path, "kernel_shape=[2,2], dilations=[1,1]")


@case.model()
def without_dilations(path: Path) -> None:
    save_pool(path, "kernel_shape=[2,2]")


@case.scenario(with_dilations, symptom=NO_DILATIONS, control=without_dilations)
def minimal(trial: Trial) -> None:
    """Conv and AveragePool with dilations of 1, in QDQ format. The control omits the attribute."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.scenario(with_dilations, symptom=NO_DILATIONS, control=without_dilations)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format, where the quantizer itself copies the attribute."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_float_pool(trial: Trial) -> None:
    """Pass `quant_format=QuantFormat.QOperator` to `quantize_static`, with the AveragePool node's
    name in `nodes_to_exclude`.
    """
    options = {**QDQ_UINT8, "quant_format": "QOperator", "nodes_to_exclude": ["AveragePool_y"]}
    trial.assert_close(trial.quantize_static([IMAGE], **options))
