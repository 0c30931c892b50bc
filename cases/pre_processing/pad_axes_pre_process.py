"""`quant_pre_process` stops with an empty AssertionError at a Pad that has `axes`.

From opset 18 a Pad may list the axes that it pads, and give sizes for those alone. Symbolic shape
inference never reads that input: `_infer_Pad` asserts that there are two sizes for every axis of
the tensor. No report found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

TOO_FEW_PADS = Raises(
    "AssertionError",
    inside="_infer_Pad",
    means="Symbolic shape inference ignores a Pad's `axes` input, and expects sizes for every "
    "axis.",
    when="the model has a Pad with an `axes` input",
)

ROWS = normal(4, 6, seed=1)


def save_pad(path: Path, inputs: str, **constants: object) -> None:
    graph = f"""(float[4,6] x) => (float[4,3] y) {{
        padded = Pad({inputs})
        y = MatMul(padded, w)
    }}"""
    save_graph(path, graph, constants, opset=18, w=normal(8, 3))


@case.model()
def last_axis(path: Path) -> None:
    save_pad(path, 'x, pads, "", axes', pads=[1, 1], axes=[1])


@case.model()
def first_axis(path: Path) -> None:
    graph = """(float[4,6] x) => (float[rows,3] y) {
        padded = Pad(x, pads, "", axes)
        y = MatMul(padded, w)
    }"""
    save_graph(path, graph, {"pads": [1, 1], "axes": [0]}, opset=18, w=normal(6, 3))


@case.model()
def every_axis(path: Path) -> None:
    save_pad(path, "x, pads", pads=[0, 1, 0, 1])


@case.scenario(last_axis, symptom=TOO_FEW_PADS, control=every_axis)
def minimal(trial: Trial) -> None:
    """A Pad of one axis, and a MatMul. The control gives sizes for both axes instead."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), ROWS)


@case.scenario(first_axis, symptom=TOO_FEW_PADS)
def leading_axis(trial: Trial) -> None:
    """A Pad of the first axis, whose inferred shape must be the real one."""
    import onnx

    prepared = trial.pre_process()
    [padded] = (v for v in onnx.load(str(prepared)).graph.value_info if v.name == "padded")
    trial.assert_equal([axis.dim_value for axis in padded.type.tensor_type.shape.dim], [6, 6])
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`."""
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
