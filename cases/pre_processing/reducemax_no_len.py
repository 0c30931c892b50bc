"""The symbolic shape inference in `quant_pre_process` loses the shape after a ReduceMax whose
axes are an input, and fails at the next node that needs it.

From opset 18 ReduceMax takes its axes as an input. Symbolic shape inference has no rule for
it, and asks onnx about the node alone, without the axes' value. ReduceMean had the same fault,
and was given a rule. In the report, the head of YOLOv10 takes the TopK of each box's best score.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/NVIDIA/Model-Optimizer/issues/485", reported_on=None)

NO_RANK = Raises(
    "TypeError",
    "object of type 'NoneType' has no len()",
    via=("_infer_TopK", "_infer_impl"),
    when="the model has a ReduceMax at opset 18 or later, as before YOLO's TopK",
)

BOXES = normal(6, 8, seed=1)


def save_head(path: Path, reduce: str) -> None:
    graph = f"""(float[6,8] x) => (float[3] y) {{
        scores = MatMul(x, w)
        best = {reduce}<keepdims=0>(scores, axes)
        y, indices = TopK(best, k)
    }}"""
    save_graph(path, graph, opset=18, w=normal(8, 4), axes=[-1], k=[3])


@case.model()
def reduce_max(path: Path) -> None:
    save_head(path, "ReduceMax")


@case.model()
def reduce_min(path: Path) -> None:
    save_head(path, "ReduceMin")


@case.model()
def reduce_sum(path: Path) -> None:
    save_head(path, "ReduceSum")


@case.scenario(reduce_max, symptom=NO_RANK, control=reduce_sum)
def minimal(trial: Trial) -> None:
    """MatMul, ReduceMax and TopK at opset 18. The control has a ReduceSum."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), BOXES)


@case.scenario(reduce_min, symptom=NO_RANK, control=reduce_sum)
def minimum(trial: Trial) -> None:
    """The same with a ReduceMin."""
    minimal.body(trial)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, or `--skip_symbolic_shape True` on
    the command line.
    """
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), BOXES)
