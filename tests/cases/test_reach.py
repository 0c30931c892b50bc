"""Which methods and operators reach the shipped cases, going by their facts."""

import pytest

from quantrepro.cases.catalog import select
from quantrepro.cases.reach import ANY_OPERATOR, METHODS, can_reach, reach_of

CASES = {module.name: module for module in select().cases}


def test_every_shipped_case_has_facts_and_no_workaround_has():
    for module in CASES.values():
        assert reach_of(module), module.name
        assert not any(module.scenario(name).cures for name in module.history.facts)


@pytest.mark.parametrize(
    ("case", "methods"),
    [
        ("attention_mask", {"static"}),  # whose workaround is dynamic
        ("resnet50_dag", {"static"}),  # whose dynamic scenario never reproduces
        ("tf2onnx_dynamic_conv", {"static"}),  # through LPOT
        ("reducemin_warnings", {"static"}),  # through optimum
        ("invalid_node_index", {"static"}),  # the optimizer, on a ready-made QDQ model
        ("xlmr_dynamic_axes", {"dynamic", "float16"}),  # whose warning is about the export
        ("float16_source_model", {"static", "dynamic", "float16"}),
        ("convinteger_not_implemented", {"dynamic"}),
        ("saturated_sums", {"static", "dynamic"}),  # a kernel
        ("opset_listed_twice", {"static", "dynamic"}),  # code that the two share
        ("block_512_garbage", {"nbits"}),
        ("missing_onnx_ir", {"nbits"}),
        ("float16_resize_scales", {"float16"}),
        *((name, set(METHODS)) for name in ("missing_onnx", "reducemax_no_len", "opset_too_new")),
        *((name, set(METHODS)) for name in ("zero_byte_model", "weights_file_cut_short")),
    ],
)
def test_the_methods_that_reach_a_case(case, methods):
    assert reach_of(CASES[case]).methods == methods


def test_an_operator_is_found_under_its_float_and_its_quantized_names():
    for case in ("saturated_sums", "qlinearmatmul_not_implemented"):
        assert {"MatMul", "QLinearMatMul"} <= reach_of(CASES[case]).operators
    assert {"Conv", "MatMulInteger"} <= reach_of(CASES["saturated_sums"]).operators
    assert not can_reach(reach_of(CASES["saturated_sums"]), [], ["Resize"])


def test_a_bug_that_needs_no_model_is_found_under_any_operator():
    assert ANY_OPERATOR in reach_of(CASES["missing_onnx"]).operators
    assert can_reach(reach_of(CASES["zero_byte_model"]), ["nbits"], ["Resize"])


def test_on_a_release_only_the_scenarios_that_show_there_count():
    dag = CASES["resnet50_dag"]
    assert "Concat" in reach_of(dag, "1.11.0").operators
    assert "Concat" not in reach_of(dag, "1.20.1").operators
    assert not can_reach(reach_of(dag, "1.32.0"), ["static"], [])
