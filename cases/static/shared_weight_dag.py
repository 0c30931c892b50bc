"""The quantizer deletes a weight that a quantized node shares with a node that stays in float, and
then takes the broken graph for a cycle.

There is no cycle. In QOperator format, `remove_quantized_weights` deletes the float copy of every
weight that was quantized. A float node earlier in the graph still reads it, so the topological sort
never reaches that node. Releases without the sort write a model that does not load. The report has
this message, format and release, but its model was not at hand, so its cause may be another.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/14937", reported_on="1.8.1")

WHEN = "the unquantized model runs, and two of its nodes read the same weight or constant"
NOT_SORTED = Raises(
    "AssertionError",
    "Graph is not a DAG",
    inside="topological_sort",
    given="quant_format=QOperator",
    when=WHEN,
)
NOT_DEFINED = Raises(
    "Fail",
    "input arg (...) does not have type information set by parent node",
    given="quant_format=QOperator",
    means="The quantizer deleted a weight that a quantized node shares with a node left in float.",
    when=WHEN,
)

IMAGE = normal(1, 3, 4, 4, seed=1)
OPTIONS: Dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


def unshare_weights(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    weights, seen = {tensor.name: tensor for tensor in model.graph.initializer}, set()
    for number, node in enumerate(model.graph.node):
        for index, name in enumerate(node.input):
            if name in weights and name in seen:
                copy = model.graph.initializer.add()
                copy.CopyFrom(weights[name])
                copy.name = node.input[index] = f"{name}_copy_{number}_{index}"
            seen.add(name)
    onnx.save(model, target)


@case.model()
def shared_mean(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,3,4,4] y) {
        centred = Sub(x, mean)
        features = Conv(centred, w)
        bounded = Tanh(features)
        y = Add(bounded, mean)
    }"""
    save_graph(path, graph, mean=normal(1, 3, 1, 1, seed=2), w=normal(3, 3, 1, 1))


@case.scenario(shared_mean, symptom=NOT_SORTED | NOT_DEFINED)
def minimal(trial: Trial) -> None:
    """A mean is subtracted before a Conv and added after it. Sub is not quantized, and Add is."""
    trial.assert_close(trial.quantize_static([IMAGE], **OPTIONS))


@case.workaround(minimal, code=unshare_weights)
def workaround_unshare(trial: Trial) -> None:
    """Give each node its own copy with `unshare_weights`, and quantize the result."""
    unshared = trial.model.with_name("unshared.onnx")
    unshare_weights(str(trial.model), str(unshared))
    trial.assert_close(trial.quantize_static([IMAGE], unshared, **OPTIONS))
