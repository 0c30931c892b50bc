"""The float16 converter left out the Casts around a float32 node whose tensors had no known type.

A node in `op_block_list` or `node_block_list` stays in float32, and gets a Cast only for the
tensors whose types the model declares. onnx's shape inference declares none behind one of ORT's own
operators, which an optimized transformer has. So the node gets a float16 and a float32 input. The
first releases skip that inference beside onnx 1.10 or later, since they compare versions as text.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/11245", reported_on="1.11.0")

MIXED = Raises(
    "Fail",
    (
        "bound to different types (tensor(float16) and tensor(float) in node",
        "bound to different types (tensor(float) and tensor(float16) in node",
    ),
    when="`convert_float_to_float16` kept the node in the message, or one before it, in float32",
    given="float16",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def optimized(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y) {
        activated = com.microsoft.Gelu(x)
        shifted = Add(activated, bias)
        y = MatMul(shifted, w)
    }"""
    save_graph(path, graph, bias=normal(8), w=normal(8, 4))


@case.scenario(optimized, symptom=MIXED)
def minimal(trial: Trial) -> None:
    """ORT's Gelu feeds an Add, which `op_block_list` keeps in float32."""
    trial.assert_close(trial.convert_float16(op_block_list=["Add"]), ROWS)


def declare_types(source: str, target: str) -> None:
    import onnx
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    onnx.save(SymbolicShapeInference.infer_shapes(onnx.load(source), auto_merge=True), target)


@case.workaround(minimal, code=declare_types)
def workaround_infer_types(trial: Trial) -> None:
    """Run `SymbolicShapeInference.infer_shapes` on the float32 model before you convert it."""
    with trial.unsupported_if("No module named 'onnxruntime.tools.symbolic_shape_infer'"):
        declare_types(str(trial.model), "typed.onnx")
    trial.assert_close(trial.convert_float16(Path("typed.onnx"), op_block_list=["Add"]), ROWS)


@case.workaround(minimal)
def workaround_not_blocked(trial: Trial) -> None:
    """Take the operator that the message names out of `op_block_list`."""
    trial.assert_close(trial.convert_float16(op_block_list=[]), ROWS)
