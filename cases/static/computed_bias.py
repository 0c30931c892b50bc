"""QOperator quantization stops at a Conv with "'NoneType' object has no attribute 'data_type'".

`QLinearConv.quantize` hands any third input to `quantize_bias_static`, which looks it up among the
initializers and does not check that it is there. A bias that comes from another node is not, even
from a Constant or an Identity, and nor is one that is left out by an empty name. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_INITIALIZER = Raises(
    "AttributeError",
    "'NoneType' object has no attribute 'data_type'",
    inside="tensor_proto_to_array",
    via=("quantize_bias_static", "quantize_bias"),
    given=("static", "quant_format=QOperator"),
    means="The quantizer expects a Conv's bias to be an initializer, and this one is not.",
    when="a Conv gets its bias from another node, such as an Identity or a Constant",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
# By default, old releases optimize the model first, which removes the Identity.
QDQ = {**QDQ_UINT8, "optimize_model": False}


def save_conv(path: Path, nodes: str) -> None:
    graph = f"(float[1,3,4,4] x) => (float[1,2,4,4] y) {{ {nodes} }}"
    save_graph(path, graph, w=normal(2, 3, 1, 1), bias=normal(2, seed=2))


@case.model()
def bias_from_node(path: Path) -> None:
    save_conv(path, "copy = Identity(bias)  y = Conv(x, w, copy)")


@case.model()
def bias_from_initializer(path: Path) -> None:
    save_conv(path, "y = Conv(x, w, bias)")


@case.scenario(bias_from_node, symptom=NO_INITIALIZER, control=bias_from_initializer)
def minimal(trial: Trial) -> None:
    """A Conv gets its bias through an Identity. The control reads the initializer itself."""
    trial.assert_close(trial.quantize_static([IMAGE], **{**QDQ, "quant_format": "QOperator"}))


@case.scenario(bias_from_node, symptom=NO_INITIALIZER, control=bias_from_initializer)
def int8_weights(trial: Trial) -> None:
    """The same with int8 weights, for which another function reads the bias first."""
    minimal.body(trial.using(weight_type="QInt8", reduce_range=True))


@case.workaround(minimal)
def workaround_qdq(trial: Trial) -> None:
    """Pass `quant_format=QuantFormat.QDQ` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ))
