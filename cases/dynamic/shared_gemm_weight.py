"""Several Gemms share a weight, and dynamic quantization transposes it once for each of them.

The quantizer rewrites a Gemm with `transB=1` as a MatMul, and transposed the weight in place. A
second Gemm turned it back. A layer that is used twice, as in an unrolled decoder, has such Gemms.
Later releases notice sooner, when shape inference leaves the MatMul's output without a type.

The report's model has such a decoder, but its thread does not establish the cause.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/11846", reported_on=None)

WHEN = "two Gemm nodes with `transB=1` read the same weight, and the float model runs"
TRANSPOSED_TWICE = Raises(
    "Fail",
    "_MatMul_quant) Op (MatMulInteger) [ShapeInferenceError] Incompatible dimensions",
    when=WHEN,
    given="dynamic",
)
NO_TYPE = Raises(
    "RuntimeError",
    "Unable to find data type for weight_name='..._MatMul'",
    when=WHEN,
    given="dynamic",
)

STEPS = {"first": normal(4, 8, seed=1), "second": normal(4, 8, seed=2)}


@case.model()
def one_layer_twice(path: Path) -> None:
    graph = """(float[4,8] first, float[4,8] second) => (float[4,4] y) {
        a = Gemm<transB = 1>(first, w, bias)
        b = Gemm<transB = 1>(second, w, bias)
        change = Sub(a, b)
        y = MatMul(change, head)
    }"""
    save_graph(path, graph, w=normal(4, 8), bias=normal(4), head=normal(4, 4, seed=3))


@case.scenario(one_layer_twice, symptom=TRANSPOSED_TWICE | NO_TYPE)
def minimal(trial: Trial) -> None:
    """Two Gemms with different inputs and one weight, then a MatMul."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), STEPS)


def transpose_gemm_weights(source: str, target: str) -> None:
    import onnx
    from onnx.numpy_helper import from_array, to_array

    model = onnx.load(source)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    transposed = {}
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "transB" and attribute.i and node.input[1] in weights:
                name = f"{node.input[1]}_transposed"
                transposed[name] = to_array(weights[node.input[1]]).T
                node.input[1], attribute.i = name, 0
    model.graph.initializer.extend(from_array(value, name) for name, value in transposed.items())
    onnx.save(model, target)


@case.workaround(minimal, code=transpose_gemm_weights)
def workaround_transpose_first(trial: Trial) -> None:
    """Transpose the Gemms' weights with `transpose_gemm_weights` before you quantize the model."""
    transpose_gemm_weights(str(trial.model), "turned.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("turned.onnx"), weight_type="QUInt8"), STEPS)
