"""What makes two findings one, and keeps them two."""

import pytest

from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.findings import Finding, merged
from quantrepro.hunt.identity import identity_of
from quantrepro.hunt.special_cases import TRIGGERS, FailedGraph, key_in
from quantrepro.judge.fingerprint import Fingerprint, failure_of, trouble_of
from quantrepro.judge.flaws import Cause, Flaw, FlawKind
from quantrepro.judge.observation import Diagnosis, Failure, Observation, Stage
from quantrepro.judge.obstacles import Obstacle

NO_LOAD = "[ONNXRuntimeError] : 1 : FAIL : Load model from quantized-1.onnx failed:"


def of_message(message):
    seen = Observation(failure=Failure("Fail", NO_LOAD + message, ("load",)))
    return identity_of(FailedGraph(failure_of(seen), seen, ["MatMul"], Recipe("dynamic"), 13))


def of_fault(kind, operator, lost=""):
    flaw = Flaw(kind, operator, Cause.PART_LOST if lost else None, "y", "", part=lost)
    seen = Observation(diagnosis=Diagnosis(flaws=[flaw]))
    return identity_of(
        FailedGraph(Fingerprint("wrong numbers"), seen, [operator], Recipe("static"), 13)
    )


def trigger_of(kind, seen, operators, recipe, opset):
    return key_in(TRIGGERS, FailedGraph(Fingerprint(kind), seen, operators, recipe, opset))


def test_an_error_in_a_subgraph_is_the_one_of_the_main_graph():
    error = "Node (scale_mul) Op (Mul) [ShapeInferenceError] Incompatible dimensions"
    inside = "Node (If_t7) Op (If) [TypeInferenceError] Graph attribute inferencing failed: "
    assert of_message(inside + error) == of_message(error)
    assert of_message(error.replace("Incompatible", "Negative")) != of_message(error)
    running = "Non-zero status code returned while running {0} node. Name:'{0}_1' Status Message: "
    error = running.format("MatMul") + "the zero point is not valid"
    assert of_message(running.format("Loop") + error) == of_message(error)


def test_a_fault_with_a_cause_stands_for_vaguer_ones_of_its_operator():
    beta = of_fault(FlawKind.QUANTIZER, "Gemm", "beta")
    assert beta.covers(of_fault(FlawKind.QUANTIZER, "Gemm"))
    assert beta.covers(of_fault(FlawKind.UNKNOWN, "Gemm"))
    assert not beta.covers(of_fault(FlawKind.OPTIMIZER, "Gemm"))
    assert not beta.covers(of_fault(FlawKind.QUANTIZER, "Conv"))
    assert not beta.covers(of_fault(FlawKind.QUANTIZER, "Gemm", "alpha"))


def trigger_of_weight_only(message, operators, opset=13):
    seen = Observation(failure=Failure("Fail", NO_LOAD + message, ("load",)), stage=Stage.LOAD)
    return trigger_of("exception", seen, operators, Recipe("nbits"), opset)


def test_operators_that_a_raised_opset_breaks_share_a_trigger():
    axes = "Unrecognized attribute: axes for operator ReduceMean"
    pads = "Node(Pad_t14) with schema(::Pad:21) has input size 1 not in range"
    trigger = trigger_of_weight_only(axes, ["ReduceMean", "MatMul"])
    assert trigger
    assert trigger_of_weight_only(pads, ["Gather", "Pad"]) == trigger
    assert trigger_of_weight_only(axes, ["ReduceMean", "MatMul"], opset=21) is None
    assert trigger_of_weight_only("Duplicate definition of name", ["Pad", "MatMul"]) is None


def trigger_of_fault(kind, *operators):
    seen = Observation(diagnosis=Diagnosis(flaws=[Flaw(kind, operators[-1], None, "y", "")]))
    return trigger_of("wrong numbers", seen, operators, Recipe("static"), 13)


def test_the_optimizers_faults_after_one_product_share_a_trigger():
    trigger = trigger_of_fault(FlawKind.OPTIMIZER, "Conv")
    assert trigger
    assert trigger_of_fault(FlawKind.OPTIMIZER, "MatMul", "ConvTranspose", "Mul") == trigger
    assert trigger_of_fault(FlawKind.OPTIMIZER, "Gemm", "Mul") != trigger
    assert trigger_of_fault(FlawKind.OPTIMIZER, "Pad", "MaxPool") is None
    assert trigger_of_fault(FlawKind.QUANTIZER, "Conv") is None


def test_wrong_numbers_from_a_raised_opset_share_the_trigger_of_its_exceptions():
    def trigger(operator):
        seen = Observation(
            diagnosis=Diagnosis(flaws=[Flaw(FlawKind.QUANTIZER, operator, None, "y", "")])
        )
        return trigger_of("wrong numbers", seen, ["MatMul", "LogSoftmax"], Recipe("nbits"), 12)

    assert trigger("LogSoftmax") == trigger_of_weight_only("operator Pad", ["Pad", "MatMul"])
    assert trigger("MatMul") is None


def test_crashes_share_a_trigger_only_if_native_code_said_the_same():
    def trigger(said, *operators):
        seen = Observation(signal="SIGABRT", stderr=f"{said}\nFatal Python error: Aborted\n")
        return trigger_of("crash", seen, operators, Recipe("static"), 13)

    bounds = "stl_vector.h:1130: operator[]: Assertion '__n < this->size()' failed."
    assert trigger(bounds, "Gemm", "If") == trigger(bounds, "Add", "Loop") is not None
    assert trigger(bounds, "Add") != trigger("  what():  std::bad_alloc", "Add")
    assert trigger("WARNING:root:Please consider pre-processing", "Add") is None


def test_findings_that_one_case_names_are_one_except_in_a_gate():
    def names(*findings, new=False):
        same = {"operators": [], "model": "", "call": "", "ort": [], "graphs": 1, "reduced": True}
        each = [
            Finding(name=name, kind=kind, detail=name, known=known, new=new, **same)
            for name, kind, known in findings
        ]
        return [(one.name, *one.also) for one in merged(each)]

    known = [("a", "exception", ["case.X"]), ("b", "wrong numbers", ["case.X"])]
    others = [("c", "exception", []), ("d", "exception", []), ("e", "exception", ["case.Y"])]
    assert names(*known, *others) == [("b", "a"), ("c",), ("d",), ("e",)]
    assert names(*known, new=True) == [("b",), ("a",)]


def name_in_a_gate(seen):
    return identity_of(FailedGraph(trouble_of(seen), seen, [], Recipe("dynamic"), 13)).name


NO_FORMAT = "ONNXRuntime quantization doesn't support data format"
RELEASED_NAMES = {
    Obstacle.NO_NAME: (["quantize_dynamic"], "this-release-has-no-baa2cc"),
    Obstacle.NO_ARGUMENT: (["quantize_static", "per_channel"], "this-release-s-has-no-c6281a"),
    Obstacle.NO_OPERATOR: (["Attention"], "this-release-lacks-the-operator-517565"),
    Obstacle.NO_OPSET: ([21], "this-release-lacks-opset-ad0688"),
    Obstacle.NO_OPSET_OF_DOMAIN: ([3, "ai.onnx.ml"], "this-release-lacks-opset-of-e7b6c5"),
    Obstacle.NO_OPSET_IN_ONNX: ([21], "this-release-s-onnx-lacks-9aa3d4"),
    Obstacle.NO_IR_VERSION: ([10], "this-release-lacks-ir-version-a428a7"),
    Obstacle.REFUSAL: ([NO_FORMAT], "this-release-says-onnxruntime-quantization-aca97d"),
    Obstacle.TIME: ([60], "it-passed-its-limit-of-a08a22"),
    Obstacle.MEMORY: ([2], "it-passed-its-limit-of-4a16b8"),
    Obstacle.OUTPUT: ([1], "it-wrote-more-than-gib-e904c6"),
}
"""As commit 53c961c gave them, and as users' `--accept` files hold them."""


@pytest.mark.parametrize("obstacle", RELEASED_NAMES)
def test_a_gates_finding_for_an_obstacle_keeps_its_name(obstacle):
    particulars, name = RELEASED_NAMES[obstacle]
    seen = Observation(unsupported=obstacle.named(*particulars))
    assert name_in_a_gate(seen) == f"exception-{name}"


def test_a_gates_finding_for_a_failed_allocation_keeps_its_name():
    failure = Failure("MemoryError", "std::bad_alloc", ("run",), out_of_memory=True)
    assert name_in_a_gate(Observation(failure, Stage.RUN)) == "exception-memoryerror-1bf8df"


def of_refused_type(type_, operator, **options):
    message = f"Type Error: Type 'tensor({type_})' of input parameter (x) of operator ({operator})"
    seen = Observation(failure=Failure("Fail", NO_LOAD + message, ("load",)))
    graph = FailedGraph(failure_of(seen), seen, ["MatMul"], Recipe("dynamic"), 13)
    return identity_of(graph, **options)


def test_bugs_that_share_a_name_are_followed_apart_except_in_a_gate():
    conv, maximum = of_refused_type("uint4", "ConvInteger"), of_refused_type("int64", "Max")
    assert (conv.name == maximum.name, conv.covers(maximum)) == (True, False)
    assert maximum._replace(later=True).name == f"{conv.name}-max"
    assert of_refused_type("float16", "QGemm") == of_refused_type("float16", "QLinearAdd")
    in_a_gate = of_refused_type("int64", "Max", gate=True)
    assert (in_a_gate.name, in_a_gate.variant) == (conv.name, "")


def test_a_where_and_a_subgraph_that_lack_their_input_are_followed_apart():
    message = "Invalid model with unknown initializers/tensors.{'t3'}"
    seen = Observation(Failure("RuntimeError", message, ("quantize_model",)), Stage.QUANTIZE)
    where, loop = (
        identity_of(FailedGraph(failure_of(seen), seen, ["MatMul", last], Recipe("static"), 13))
        for last in ("Where", "Loop")
    )
    assert (where.name == loop.name, where.covers(loop)) == (True, False)
