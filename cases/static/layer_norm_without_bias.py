"""In QDQ format, the quantizer fails at a LayerNormalization that has no bias.

The bias is optional in ONNX, but the quantizer reads the node's third input without a check.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.17.0")

NO_THIRD_INPUT = Raises(
    "IndexError",
    "list index out of range",
    inside="quantize",
    via="quantize_static",
    in_file="norm.py",
    when="the model has a LayerNormalization with only two inputs",
)


def save_layer(path: Path, **bias: object) -> None:
    graph = f"""(float[4,8] x) => (float[4,8] y) {{
        product = MatMul(x, w)
        y = LayerNormalization({", ".join(["product", "gain", *bias])})
    }}"""
    save_graph(path, graph, bias, opset=17, w=normal(8, 8), gain=abs(normal(8)))


@case.model()
def without_bias(path: Path) -> None:
    save_layer(path)


@case.model()
def with_bias(path: Path) -> None:
    save_layer(path, bias=normal(8, scale=0.1))


@case.scenario(without_bias, symptom=NO_THIRD_INPUT, control=with_bias)
def minimal(trial: Trial) -> None:
    """A MatMul and a LayerNormalization. The control's has a bias."""
    trial.assert_close(trial.quantize_static([normal(4, 8, seed=1)], **QDQ_UINT8))


@case.workaround(minimal)
def workaround_exclude(trial: Trial) -> None:
    """Pass the names of the LayerNormalization nodes to `quantize_static` in `nodes_to_exclude`."""
    minimal.body(trial.using(nodes_to_exclude=["LayerNormalization_y"]))
