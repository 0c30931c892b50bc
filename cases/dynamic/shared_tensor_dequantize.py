"""Dynamic quantization stops with "'NoneType' object has no attribute 'HasField'".

When a tensor that was quantized for a MatMul also feeds a Transpose, the quantizer transposes the
integers and dequantizes the result. A check added there assumes that the scale is an initializer
with one element. This scale is computed at run time, so the look-up gives None.

A per-channel weight that also feeds a float node has many scales. It fails the same check with an
empty AssertionError, which was fixed later.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/19997", reported_on="1.17.0")

NO_SCALE = Raises(
    "AttributeError",
    (
        "'NoneType' object has no attribute 'HasField'",
        "'NoneType' object has no attribute 'data_type'",
    ),
    via="_dequantize_value",
    given="dynamic",
    means="The quantizer looks among the initializers for a scale that is only computed at run "
    "time.",
    when="a MatMul's input also feeds another node, such as a Transpose",
)
MANY_SCALES = Raises(
    "AssertionError",
    inside="_dequantize_value",
    means="The quantizer cannot dequantize a per-channel weight for a second node that reads it in "
    "float.",
    when="you pass `per_channel=True`, and a quantized weight also feeds a node that stays in "
    "float",
)
# Any model with a name twice gets this message, so it counts only for the input of those below.
DEFINED_TWICE = Raises(
    "Fail",
    "Duplicate definition of name (x)",
    given="dynamic",
    means="The quantizer dequantizes the model's input under the name that the input already has.",
    when="the name in the message is an input of the model, and the float model loads",
)

ROWS = normal(4, 8, seed=1)


def save_two_uses(path: Path, second: str, shape: str, opset: int = 11) -> None:
    graph = f"""(float[4,8] x) => (float[4,4] y, float[{shape}] z) {{
        y = MatMul(x, w)
        z = {second}
    }}"""
    save_graph(path, graph, opset=opset, w=normal(8, 4))


@case.model()
def transposed_input(path: Path) -> None:
    save_two_uses(path, "Transpose(x)", "8,4")


@case.model()
def transposed_output(path: Path) -> None:
    save_two_uses(path, "Transpose(y)", "4,4")


@case.model()
def shared_weight(path: Path) -> None:
    save_two_uses(path, "Identity(w)", "8,4", opset=13)


@case.scenario(transposed_input, symptom=NO_SCALE, control=transposed_output)
def minimal(trial: Trial) -> None:
    """One tensor feeds a MatMul and a Transpose. The control transposes the product instead."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.scenario(shared_weight, symptom=MANY_SCALES)
def per_channel_weight(trial: Trial) -> None:
    """A per-channel int8 weight feeds a MatMul and an Identity."""
    # Seven-bit weights give the same sums with and without VNNI.
    quantized = trial.quantize_dynamic(weight_type="QInt8", per_channel=True, reduce_range=True)
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_dynamic`."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8", op_types_to_quantize=["MatMul"])
    trial.assert_close(quantized, ROWS)
