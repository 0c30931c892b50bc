"""A fix is good news, and only a whole fix is called one."""

import json
from xml.etree import ElementTree

import pytest

from quantrepro.cases.catalog import select
from tests.support.own_orts import checkout, edit

PLUGIN = "-pquantrepro.pytest_plugin"
FLAT = "np.concatenate([np.ravel(each) for each in data_arr])"
FOR_ENTROPY = ("calibrate.py", "data_arr = np.asarray(data_arr)", f"data_arr = {FLAT}")
FOR_PERCENTILE = ("calibrate.py", "data_arr_np = np.asarray(data_arr)", f"data_arr_np = {FLAT}")
START_OF_DYNAMIC = "    mode = QuantizationMode.IntegerOps\n"
REFUSAL = "raise ValueError('quantize_dynamic takes 8-bit weights')"


@pytest.fixture
def source(engine, tmp_path):
    return checkout(engine, tmp_path / "ort")


@pytest.fixture
def gate(command, source):
    def run(*cases, status=0):
        return " ".join(command("run", *cases, "--ort", source, status=status).split())

    return run


def results(tmp_path):
    lines = (tmp_path / "quantrepro-report/results.jsonl").read_text("utf-8").splitlines()
    return {line["scenario"]: line for line in map(json.loads, lines)}


def test_a_whole_fix_passes_and_is_told_to_ci(gate, source, tmp_path, monkeypatch):
    (summary := tmp_path / "summary.md").write_text("An earlier command's text\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    edit(edit(source, *FOR_ENTROPY), *FOR_PERCENTILE)
    assert "`ragged_calibration` is gone" in gate("ragged_calibration")
    assert results(tmp_path)["minimal"]["status"] == "repaired"
    text = summary.read_text("utf-8")
    assert text.startswith("An earlier command's text\n")
    assert ("is gone" in text, "The gate passes" in text) == (True, True)
    suite = ElementTree.parse(tmp_path / "quantrepro-report/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(results(tmp_path))), "0")


def test_half_a_fix_is_not_called_gone(gate, source):
    edit(source, *FOR_ENTROPY)
    printed = gate("ragged_calibration")
    assert ("gone" in printed, "It still fails in `percentile`" in printed) == (False, True)
    assert "gone" not in gate("ragged_calibration::minimal")


def test_a_form_that_no_scenario_has_keeps_a_bug_from_being_called_gone(gate, source, tmp_path):
    but_one = f"data_arr = np.asarray(data_arr) if self.method == 'distribution' else {FLAT}"
    edit(edit(source, *FOR_ENTROPY[:2], but_one), *FOR_PERCENTILE)
    assert "gone" not in gate("ragged_calibration")
    assert results(tmp_path)["minimal"]["remains"] == [
        "quantize_static(calibrate_method=Distribution)"
    ]


def test_a_fix_that_breaks_something_else_fails_and_says_both(gate, source, tmp_path):
    edit(edit(source, *FOR_ENTROPY), *FOR_PERCENTILE)
    edit(source, "quantize.py", START_OF_DYNAMIC, "    {}['<slip> \\x01']\n")
    printed = gate("ragged_calibration", "shared_gemm_weight", status=1)
    assert "It breaks - `shared_gemm_weight::minimal` was `clean`" in printed
    assert "`ragged_calibration` is gone" in printed
    failure = ElementTree.parse(tmp_path / "quantrepro-report/junit.xml").find(".//failure")
    assert "<slip>" in failure.text


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        (f"if 'Int8' not in weight_type.name: {REFUSAL}", 0),
        (REFUSAL, 1),  # the control is refused too
        ("if 'Int8' not in weight_type.name: None.a_slip_and_no_refusal", 1),
        ("if 'Int8' not in weight_type.name: raise ValueError", 1),
    ],
)
def test_a_clear_refusal_is_a_fix_where_the_case_allows(gate, source, statement, status):
    edit(source, "quantize.py", START_OF_DYNAMIC, f"    {statement}\n{START_OF_DYNAMIC}")
    assert ("is gone" in gate("uint4_conv_invalid::minimal", status=status)) == (status == 0)


def test_a_refusal_is_no_fix_elsewhere(gate, source):
    refusing = "raise ValueError('the batches must have one shape')"
    edit(source, *FOR_ENTROPY[:2], refusing)
    assert "gone" not in gate("ragged_calibration::minimal", status=1)


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_pytest_passes_a_fix_and_lists_it(python, source, workers):
    [module] = select(["ragged_calibration"]).cases
    edit(edit(source, *FOR_ENTROPY), *FOR_PERCENTILE)
    ran = python("pytest", PLUGIN, module.path, f"--ort={source}", "-pno:cacheprovider", *workers)
    assert (ran.status, "`ragged_calibration` is gone" in ran.out) == (0, True), ran.out


def test_a_fix_that_is_right_only_for_the_cases_own_values_is_not_called_gone(gate, source):
    start = "    def quantize_model(self):\n"
    strip = """        for node in self.model.nodes():
            for attribute in [a for a in node.attribute if a.name == "dilations"]:
                node.attribute.remove(attribute)
"""
    edit(source, "onnx_quantizer.py", start, start + strip)
    edit(source, "qdq_quantizer.py", start, start + strip)
    printed = gate("pool_dilations")
    assert ("gone" in printed, "its dilations is lost" in printed) == (False, True)


def test_a_node_that_set_off_an_error_may_stay_in_float(gate, source):
    start = "class QLinearConv(QuantOperatorBase):\n"
    declining = """    def should_quantize(self):
        return all(map(self.quantizer.is_input_a_initializer, self.node.input[2:]))

"""
    edit(source, "operators/conv.py", start, start + declining)
    assert "`computed_bias` is gone" in gate("computed_bias")
