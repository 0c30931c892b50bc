"""Dynamic quantization cannot handle a Conv that has a bias and whose weight comes from another
node instead of being stored in the model.

`ConvInteger.add_bias` reads the weight's rank from its initializer, and raises if there is none.
Exporters write such weights for weight normalization, as in vocoders, and for layers that share a
weight, and Paddle2ONNX puts every weight in a Constant node. Constant folding makes initializers of
them, unless they depend on the model's input, and some releases did that first by default. No
report with this cause found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

WHEN = "the model is float32 and the named weight comes from a Constant or another node"
NOT_STORED = Raises(
    "ValueError",
    "Expected ... to be an initializer",
    inside="add_bias",
    unless=("InsertedCast_", "InsertedPrecisionFreeCast_"),
    given="dynamic",
    when=WHEN,
)
NOT_LISTED = Raises("KeyError", inside="quantize_bias", via="quantize_dynamic", when=WHEN)

IMAGE = normal(1, 3, 4, 4, seed=1)


def fold_constants(source: str, target: str) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


@case.model()
def scaled_weight(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,4,4,2] y) {
        w = Mul(direction, gain)
        features = Conv(x, w, bias)
        y = MatMul(features, projection)
    }"""
    weights = {"direction": normal(4, 3, 1, 1), "gain": normal(4, 1, 1, 1, seed=2)}
    save_graph(path, graph, weights, bias=normal(4, seed=3), projection=normal(4, 2, seed=4))


@case.model()
def one_dimension(path: Path) -> None:
    graph = """(float[1,3,4] x) => (float[1,4,2] y) {
        w = Mul(direction, gain)
        features = Conv(x, w, bias)
        y = MatMul(features, projection)
    }"""
    weights = {"direction": normal(4, 3, 1), "gain": normal(4, 1, 1, seed=2)}
    save_graph(path, graph, weights, bias=normal(4, seed=3), projection=normal(4, 2, seed=4))


@case.scenario(scaled_weight, symptom=NOT_STORED | NOT_LISTED)
def minimal(trial: Trial) -> None:
    """A Conv whose weight is a product of two initializers, and a MatMul."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.scenario(one_dimension, symptom=NOT_STORED | NOT_LISTED)
def sound(trial: Trial) -> None:
    """The same over one axis, as in a speech model, where the bias needs another shape."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE[:, :, 0])


@case.workaround(minimal, code=fold_constants)
def workaround_fold_constants(trial: Trial) -> None:
    """Store the computed weights with `fold_constants`, and quantize the result."""
    folded = trial.model.with_name("folded.onnx")
    fold_constants(str(trial.model), str(folded))
    trial.assert_close(trial.quantize_dynamic(folded, weight_type="QUInt8"), IMAGE)


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_dynamic`, which leaves Convs in float."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8", op_types_to_quantize=["MatMul"])
    trial.assert_close(quantized, IMAGE)
