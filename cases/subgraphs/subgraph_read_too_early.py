"""The quantizer moves a Loop, a Scan or an If ahead of a node whose output its body reads, and
onnx's checker refuses that order.

The quantizer sorts the nodes by the inputs that they list, and a body may also read tensors of the
graph around it. ORT sorts the nodes again itself and runs the model, but `onnx.checker.check_model`
and other strict readers refuse it. The report's body was quantized too, with `EnableSubgraph`.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/18748", reported_on=None)

UNSORTED = Raises(
    "ValidationError",
    tuple(
        f"must be topologically sorted...Bad node spec for node...OpType: {operator}"
        for operator in ("Loop", "Scan", "If")
    ),
    when="the float model passes the checker, and `InferenceSession` loads the quantized one",
)

# The first QDQ quantizer sorts no node at all.
NOTHING_SORTED = Raises(
    "ValidationError",
    "however input 'x_DequantizeLinear' of node",
    means="The quantizer wrote its nodes out of order: one reads a tensor before it is made.",
)

STEPS = {"x": normal(4, 8, seed=1), "steps": normal(3, 4, 8, seed=2)}


@case.model()
def scan(path: Path) -> None:
    graph = """(float[4,8] x, float[3,4,8] steps) => (float[3,4,8] y) {
        context = MatMul(x, w)
        y = Scan<
            num_scan_inputs = 1,
            body = body (float[4,8] step) => (float[4,8] sum) { sum = Add(step, context) }
        >(steps)
    }"""
    save_graph(path, graph, w=normal(8, 8))


def check_and_run(trial: Trial, model: Path) -> None:
    import onnx

    onnx.checker.check_model(str(model))
    trial.assert_close(model, STEPS)


@case.scenario(scan, symptom=UNSORTED)
def minimal(trial: Trial) -> None:
    """Quantize a MatMul whose output only the body of a Scan reads, and check the result."""
    check_and_run(trial, trial.quantize_dynamic(weight_type="QUInt8"))


@case.scenario(scan, symptom=UNSORTED)
def static(trial: Trial) -> None:
    """The same with static quantization."""
    check_and_run(trial, trial.quantize_static([STEPS], **QDQ_UINT8))


def sort_with_subgraphs(source: str, target: str) -> None:
    import onnx

    def reads(node: onnx.NodeProto) -> "set[str]":
        inner = (reads(each) for attribute in node.attribute for each in attribute.g.node)
        return set(node.input).union(*inner)

    model = onnx.load(source)
    waiting = [(node, reads(node)) for node in onnx.load(source).graph.node]
    del model.graph.node[:]
    for _ in range(len(waiting)):
        unmade = {name for node, _ in waiting for name in node.output if name}
        model.graph.node.extend(node for node, names in waiting if not names & unmade)
        waiting = [(node, names) for node, names in waiting if names & unmade]
    onnx.save(model, target)


@case.workaround(minimal, code=sort_with_subgraphs)
def workaround_sort(trial: Trial) -> None:
    """Sort the quantized model's nodes with `sort_with_subgraphs` before you check it."""
    sort_with_subgraphs(str(trial.quantize_dynamic(weight_type="QUInt8")), "sorted.onnx")
    check_and_run(trial, Path("sorted.onnx"))
