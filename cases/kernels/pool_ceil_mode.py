"""A quantized AveragePool with `ceil_mode` and `count_include_pad` is too small at the edge.

With `ceil_mode`, the last window may reach past the input and its padding. The float kernel divides
by the places that lie within them. QLinearAveragePool divides by the whole window, so an image of
ones gets 2/3 along its last row. PyTorch's AvgPool2d counts the padding by default. In older
releases the two kernels agree, as the float one had the same fault
(https://github.com/microsoft/onnxruntime/issues/16203).
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

TOO_SMALL = WrongNumbers(
    "an AveragePool counts places beyond its padding",
    judged=(
        "a kernel is at fault in AveragePool",
        "the quantizer or a kernel is at fault in AveragePool",
        "the optimizer is at fault in AveragePool",
    ),
)

IMAGE = abs(normal(1, 3, 4, 4, seed=1))


def save_pool(path: Path, counts_padding: int) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,2,2] y) {{
        features = Conv(x, w)
        y = AveragePool<
            kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad={counts_padding}
        >(features)
    }}"""
    save_graph(path, graph, w=abs(normal(2, 3, 1, 1)))


@case.model()
def with_padding(path: Path) -> None:
    save_pool(path, counts_padding=1)


@case.model()
def without_padding(path: Path) -> None:
    save_pool(path, counts_padding=0)


def quantize(trial: Trial, quant_format: str = "QOperator", **options: Any) -> None:
    options = {**QDQ_UINT8, "quant_format": quant_format, **options}
    trial.assert_close(trial.quantize_static([IMAGE], **options), symptom=TOO_SMALL)


@case.scenario(with_padding, symptom=TOO_SMALL, control=without_padding)
def minimal(trial: Trial) -> None:
    """Conv and AveragePool in QOperator format. The control has `count_include_pad=0`."""
    quantize(trial)


@case.scenario(with_padding, symptom=TOO_SMALL, control=without_padding)
def qdq(trial: Trial) -> None:
    """The same in QDQ format, where graph optimization makes the QLinearAveragePool."""
    quantize(trial, "QDQ")


@case.workaround(minimal)
def workaround_exclude_pool(trial: Trial) -> None:
    """Use QOperator format, and pass the AveragePool's name in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["AveragePool_y"])
