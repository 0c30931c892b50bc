"""The quantizer cannot tell a tensor's type, because onnx's shape inference stops at the ONNX
Runtime operators that an optimizer or an earlier quantization put in the model.

Since it began to take float16 models, the quantizer looks up the type of each MatMul's output. onnx
knows nothing of the `com.microsoft` domain, so tensors behind such an operator have none. Later
releases add a hint about `DefaultTensorType` to the message. In the report, optimum quantizes a
Llama, and the log does not show what was done to the model before.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/huggingface/optimum/issues/2186", reported_on=None)

NO_TYPE = Raises(
    "RuntimeError",
    (
        "Unable to find data type for weight_name",
        "Unable to find data type for weight_name='..._MatMul'",  # at a Gemm; another case fits too
    ),
    when="the model has operators of the `com.microsoft` domain, as after an optimizer",
)

ROWS = normal(4, 8, seed=1)


def infer_types(source: str, target: str) -> None:
    import onnx
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    onnx.save(SymbolicShapeInference.infer_shapes(onnx.load(source), auto_merge=True), target)


def save_layers(path: Path, activation: str) -> None:
    graph = f"""(float[4,8] x) => (float[4,8] y) {{
        active = {activation}(x)
        projected = MatMul(active, w)
        y = Neg(projected)
    }}"""
    save_graph(path, graph, w=normal(8, 8))


@case.model()
def fused(path: Path) -> None:
    save_layers(path, "com.microsoft.Gelu")


@case.model()
def standard(path: Path) -> None:
    save_layers(path, "Relu")


@case.scenario(fused, symptom=NO_TYPE, control=standard)
def minimal(trial: Trial) -> None:
    """A MatMul behind ONNX Runtime's own Gelu. The control has a Relu."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_default_type(trial: Trial) -> None:
    """Pass `extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT}` to `quantize_dynamic`."""
    import onnx

    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", extra_options=extra), ROWS)


@case.workaround(minimal, code=infer_types)
def workaround_infer_types(trial: Trial) -> None:
    """Write the types into the model with `infer_types`, and quantize the result."""
    with trial.unsupported_if("No module named 'sympy'"):  # old releases do not bring it
        trial.require("onnxruntime.tools.symbolic_shape_infer", "SymbolicShapeInference")
    typed = trial.model.with_name("typed.onnx")
    infer_types(str(trial.model), str(typed))
    trial.assert_close(trial.quantize_dynamic(typed, weight_type="QUInt8"), ROWS)
