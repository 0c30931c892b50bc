"""The float16 converter also converted the scales of a Resize, which must stay float32.

Resize takes float16 data, but only float32 scales. PyTorch exports the scales in a Constant node.
ORT's converter halves that, and casts it back only if shape inference has declared its type. It
also missed the scales at opset 10, where they are the second input instead of the third. Reports
show the same error after the converters of onnxmltools, onnxconverter-common and winmltools.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/14827", reported_on="1.14.0")

HALF_SCALES = Raises(
    ("InvalidGraph", "RuntimeError"),
    "Type 'tensor(float16)' of input parameter (...) of operator (Resize)",
)

IMAGE = normal(1, 1, 2, 2, seed=1)


def save_resize(path: Path, inputs: str, opset: int) -> None:
    graph = f"""(float[1,1,2,2] x) => (float[1,2,4,4] y) {{
        roi = Constant<value = float[0] {{}}>()
        scales = Constant<value = float[4] {{1, 1, 2, 2}}>()
        larger = Resize({inputs})
        y = Conv(larger, w)
    }}"""
    save_graph(path, graph, opset=opset, w=normal(2, 1, 1, 1))


@case.model()
def opset_11(path: Path) -> None:
    save_resize(path, "x, roi, scales", 11)


@case.model()
def opset_10(path: Path) -> None:
    save_resize(path, "x, scales", 10)


@case.scenario(opset_11, symptom=HALF_SCALES)
def minimal(trial: Trial) -> None:
    """A Resize with its scales in a Constant node, converted with `disable_shape_infer=True`."""
    trial.assert_close(trial.convert_float16(disable_shape_infer=True), IMAGE)


@case.scenario(opset_10, symptom=HALF_SCALES)
def old_opset(trial: Trial) -> None:
    """The same at opset 10, with shape inference."""
    trial.assert_close(trial.convert_float16(), IMAGE)


def restore_scales(source: str, target: str) -> None:
    import onnx
    from onnx import TensorProto, helper

    model = onnx.load(source)
    for place, node in reversed(list(enumerate(model.graph.node))):
        if node.op_type == "Resize":
            index, name = min(len(node.input) - 1, 2), f"{node.output[0]}_scales"
            if any(node.input[3:]):  # it has sizes, so its scales must be empty
                model.graph.initializer.append(helper.make_tensor(name, TensorProto.FLOAT, [0], []))
            else:
                cast = helper.make_node("Cast", [node.input[index]], [name], to=TensorProto.FLOAT)
                model.graph.node.insert(place, cast)
            node.input[index] = name
    onnx.save(model, target)


@case.workaround(minimal, code=restore_scales)
def workaround_cast_back(trial: Trial) -> None:
    """Cast the scales of each Resize in the converted model back to float32."""
    restore_scales(str(trial.convert_float16(disable_shape_infer=True)), "restored.onnx")
    trial.assert_close(Path("restored.onnx"), IMAGE)


@case.workaround(minimal)
def workaround_infer_shapes(trial: Trial) -> None:
    """Pass the float32 model through `onnx.shape_inference.infer_shapes` before you convert it."""
    import onnx

    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(str(trial.model))), "typed.onnx")
    trial.assert_close(trial.convert_float16(Path("typed.onnx"), disable_shape_infer=True), IMAGE)


@case.workaround(old_opset, code=restore_scales)
def workaround_old_opset(trial: Trial) -> None:
    """Cast the scales of each Resize in the converted model back to float32."""
    restore_scales(str(trial.convert_float16()), "restored.onnx")
    trial.assert_close(Path("restored.onnx"), IMAGE)
