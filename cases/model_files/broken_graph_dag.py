"""The model was already broken before it was quantized: a node reads a tensor that nothing
produces.

Renaming an input, or removing nodes by hand or by a conversion script, can leave such a name. The
weight-only and dynamic quantizers never run the model, so nothing notices until the nodes are
sorted for saving. The sort cannot reach that node, and reports a cycle. Later releases of the
dynamic quantizer name the tensor first, and the oldest write the model. No report with this cause
found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

WHEN = "`onnxruntime.InferenceSession` refuses the model that was given to the quantizer, too"
NOT_SORTED = Raises(
    "AssertionError",
    "Graph is not a DAG",
    inside="topological_sort",
    given=("dynamic", "nbits"),
    when=WHEN,
)
NOT_PRODUCED = Raises(
    "RuntimeError", "Invalid model with unknown initializers/tensors", given="dynamic", when=WHEN
)
NOT_DEFINED = Raises(
    "Fail", "input arg (...) does not have type information set by parent node", when=WHEN
)

BATCH = {"x": normal(4, 32, seed=1), "attention_mask": normal(4, 32, seed=2)}


def save_layer(path: Path, name: str) -> None:
    graph = f"""(float[4,32] x, float[4,32] attention_mask) => (float[4,32] y) {{
        hidden = MatMul(x, w)
        y = Add(hidden, {name})
    }}"""
    save_graph(path, graph, w=normal(32, 32))


@case.model()
def half_renamed(path: Path) -> None:
    save_layer(path, "mask")


@case.model()
def renamed(path: Path) -> None:
    save_layer(path, "attention_mask")


@case.scenario(half_renamed, symptom=NOT_SORTED)
def minimal(trial: Trial) -> None:
    """An input was renamed, but its reader has the old name. The weights go to 4 bits."""
    trial.assert_close(trial.quantize_nbits(block_size=32), BATCH, tolerance=0.2)


@case.scenario(half_renamed, symptom=NOT_SORTED | NOT_PRODUCED | NOT_DEFINED)
def dynamic(trial: Trial) -> None:
    """The same model, quantized dynamically."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False), BATCH)


@case.workaround(dynamic, model=renamed)
def workaround_mend_model(trial: Trial) -> None:
    """Run `onnx.checker.check_model(path)` on the unquantized model, and mend the step that lost
    the tensor that it names.
    """
    import onnx

    onnx.checker.check_model(str(trial.model))
    dynamic.body(trial)
