"""Each assertion on an option holds where the real quantizer gets it, and fails where not."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.engine.job import Job
from quantrepro.generate.model_source import inline_source
from quantrepro.generate.option_assertions import option_assertion
from quantrepro.generate.small_script import Script
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.small_script import SCRIPT_FILE, run_draft
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.flaws import Breach, IgnoredOption
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import LATEST

GRAPH = """(float[4,4] x, float[4,4] z) => (float[4,4] y, float[4,4] t, float[4,4] both) {
    a = MatMul(x, w)
    b = Relu(a)
    y = MatMul(b, v)
    both = MatMul(x, z)
    t = Sigmoid(y)
}"""
BRANCHES = """(float[4,4] x, bool flag) => (float[4,4] y) {
    y = If<
        then_branch = yes () => (float[4,4] a) { a = MatMul(x, w) },
        else_branch = no () => (float[4,4] b) { b = MatMul(x, v) }
    >(flag)
}"""
UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}


# The breach with its place and detail; the option; a value that keeps it, and one that breaks it
ROWS = [
    (Breach.SAME_WITHOUT, "", "", "ActivationSymmetric", True, False),
    (Breach.NOT_READ, "", "", "AddQDQPairToWeight", True, False),
    (Breach.WEIGHT_TYPE, "w", "", "weight_type", "QUInt8", "QInt8"),
    (Breach.ACTIVATION_TYPE, "x", "", "activation_type", "QUInt16", "QUInt8"),
    (Breach.MANY_SCALES, "w", "", "per_channel", False, True),
    (Breach.ONE_SCALE, "w", "", "per_channel", True, False),
    (Breach.ALL_EIGHT_BITS, "w", "", "reduce_range", True, False),
    (Breach.ASYMMETRIC_WEIGHTS, "w", "", "WeightSymmetric", True, False),
    (Breach.SYMMETRIC_WEIGHTS, "w", "", "WeightSymmetric", False, True),
    (Breach.ASYMMETRIC_ACTIVATION, "x", "", "ActivationSymmetric", True, False),
    (Breach.ASYMMETRIC_CALIBRATION, "x", "MinMax", "CalibTensorRangeSymmetric", True, False),
    (Breach.UNRESTRICTED_ZERO_POINT, "x", "", "ActivationRestrictedAsymmetric", True, False),
    (Breach.NARROW_ACTIVATION, "x", "", "MinimumRealRange", 50.0, 0.1),
    (Breach.NARROW_WEIGHT, "w", "", "MinimumRealRange", 50.0, 0.1),
    (Breach.QUANTIZED_ANYWAY, "a", "MatMul", "nodes_to_exclude", ["MatMul_a"], []),
    (Breach.TWO_ACTIVATIONS, "both", "", "MatMulConstBOnly", True, False),
    (Breach.SUBGRAPH_IN_FLOAT, "a", "", "EnableSubgraph", True, False),
    (Breach.INTEGER_WEIGHTS, "w", "", "AddQDQPairToWeight", True, False),
    (Breach.SHARED_PAIR, "x_DequantizeLinear_Output", "", "DedicatedQDQPair", True, False),
    (Breach.PRODUCT_OUTPUT, "both", "", "OpTypesToExcludeOutputQuantization", ["MatMul"], []),
    (Breach.OTHER_OUTPUT, "t", "", "OpTypesToExcludeOutputQuantization", ["Sigmoid"], []),
    (Breach.ACTIVATION_REMOVED, "b", "", "QDQKeepRemovableActivations", True, False),
    (Breach.STANDARD_DOMAIN, "x", "QuantizeLinear", "UseQDQContribOps", True, False),
    (Breach.OTHER_AXIS, "w", "", "QDQOpTypePerChannelSupportToAxis", {"MatMul": 0}, {"MatMul": 1}),
    *(
        (breach, name, key, "TensorQuantOverrides", {name: [{key: value}]}, {})
        for breach, name, key, value in [
            (Breach.WEIGHT_OVERRIDE, "w", "quant_type", "QInt8"),
            (Breach.WEIGHT_OVERRIDE, "w", "symmetric", True),
            (Breach.ACTIVATION_OVERRIDE, "x", "quant_type", "QUInt16"),
        ]
    ),
    (Breach.INTERNAL_WEIGHTS, "w", "", "use_external_data_format", True, False),
    (Breach.BLOCK_ATTRIBUTE, "a", "block_size", "block_size", 32, 16),
    (Breach.ZERO_POINTS, "a", "", "is_symmetric", True, False),
    (Breach.NO_ZERO_POINTS, "a", "", "is_symmetric", False, True),
    (Breach.QUANTIZED_OPERATOR, "QLinearMatMul", "", "quant_format", "QDQ", "QOperator"),
]


def recipe_with(option, value):
    if option in ("block_size", "is_symmetric"):
        return Recipe("nbits", {option: value})
    given = {"extra_options": {option: value}} if option[0].isupper() else {option: value}
    if option in ("MatMulConstBOnly", "EnableSubgraph"):
        return Recipe("dynamic", given)
    return Recipe("static", {**UINT8, "per_channel": option.endswith("Axis"), **given})


def test_every_breach_is_among_them():
    assert {row[0] for row in ROWS} == set(Breach)


@pytest.mark.thorough
@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0].name}-{row[2]}")
def test_an_assertion_tells_whether_the_option_took_effect(engine, tmp_path, row):
    breach, place, detail, option, keeping, breaking = row
    width = 1024 if breach == Breach.INTERNAL_WEIGHTS else 4
    graph = BRANCHES if breach == Breach.SUBGRAPH_IN_FLOAT else GRAPH
    weights = {"w": abs(normal(4, 1)).repeat(width, 1), "v": normal(1, 4).repeat(width, 0)}
    if width > 4:
        weights = {name: np.ones_like(value) for name, value in weights.items()}
    save_graph(tmp_path / "m.onnx", graph, weights, opset=21)
    model, stack = onnx.load(tmp_path / "m.onnx"), stack_named(LATEST)
    batch = {"x": normal(4, 4) + 0.5, "z": normal(4, 4), "flag": np.array(True)}
    source = inline_source(model, [{each.name: batch[each.name] for each in model.graph.input}], {})
    ignored = IgnoredOption(option, breach, place, detail)
    assertion = option_assertion(ignored, model, recipe_with(option, keeping))

    def failure(value):
        symptom, recipe = Fingerprint("option ignored", option), recipe_with(option, value)
        script = Script(
            recipe, symptom, engine.stacks.get(stack), [], source, assertion=assertion, runs=False
        )
        (tmp_path / SCRIPT_FILE).write_text(script.text(), "utf-8")
        return engine.observe(stack, Job(run_draft, files=tmp_path)).failure

    assert failure(keeping) is None
    broken = failure(breaking)
    assert (broken.type, broken.message) == ("AssertionError", str(ignored))
