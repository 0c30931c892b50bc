"""`quantrepro why` on real releases."""

import json
import shutil
import subprocess

import pytest

from quantrepro.cases.catalog import select
from quantrepro.cases.history import read_history
from tests.support.own_orts import checkout, edit, package_of
from tests.support.small_cases import BROKEN, FIXED, LATEST, needs, write_dag
from tests.trials.test_repairs import FOR_ENTROPY, FOR_PERCENTILE


@pytest.fixture
def why(command, tmp_path):
    def run(*arguments, status=0):
        printed = command("why", *arguments, "--json", "why.jsonl", status=status)
        lines = (tmp_path / "why.jsonl").read_text("utf-8").splitlines()
        return " ".join(printed.split()), [json.loads(line) for line in lines]

    return run


@needs("patch")
@needs("git")
def test_the_patch_of_a_fix_mends_the_old_release(why, command, engine, tmp_path):
    printed, [line] = why("computed_pad_value::minimal", "--ort", FIXED, "--patch", "fix.patch")
    assert line == {
        "format": 1,
        "case": "computed_pad_value",
        "scenarios": ["minimal"],
        "before": FIXED,
        "after": "1.14.0",
        "change": "fixed",
        "cause": "python",
        "files": ["onnxruntime/quantization/operators/pad.py"],
        "functions": ["QPad.quantize"],
        "lines": 4,
        "packages": [],
    }
    assert "+++ b/onnxruntime/quantization/operators/pad.py" in printed
    copy = tmp_path / "copy"
    shutil.copytree(package_of(engine, FIXED) / "quantization", copy / "onnxruntime/quantization")
    subprocess.run(["git", "apply", "--check", "../fix.patch"], cwd=copy, check=True)
    subprocess.run(["patch", "-p1", "-i", "../fix.patch"], cwd=copy, check=True)
    printed = command("run", "computed_pad_value::minimal", "--ort", f"{copy}@{FIXED}")
    assert "1 clean. 1 repaired" in printed


def test_of_a_candidates_edits_only_those_that_matter_are_named(why, engine, tmp_path):
    source = edit(edit(checkout(engine, tmp_path / "ort"), *FOR_ENTROPY), *FOR_PERCENTILE)
    edit(
        source,
        "quantize.py",
        "    mode = QuantizationMode.QLinearOps\n",
        "    mode = [QuantizationMode.QLinearOps][0]\n",
    )
    _, [line] = why("ragged_calibration", "--ort", source)
    assert (line["before"], line["change"], line["lines"]) == (LATEST, "fixed", 4)
    assert sorted(line["functions"]) == [
        "HistogramCollector.collect_absolute_value",
        "HistogramCollector.collect_value",
    ]


def test_a_regression_of_a_candidate_is_found(why, engine, tmp_path):
    source = checkout(engine, tmp_path / "ort")
    edit(source, "onnx_model.py", "assert end == len(", "assert end != len(")
    _, [line] = why(write_dag(tmp_path), "--ort", f"{source},latest")
    assert (line["change"], line["functions"]) == ("broke", ["ONNXModel.topological_sort"])


def test_a_change_in_native_code_has_no_patch(why, tmp_path):
    printed, [line] = why(
        "float16_truncated::minimal", "--ort=1.29.0,1.30.0", "--patch=p", status=3
    )
    assert (line["cause"], line["files"], (tmp_path / "p").exists()) == ("native", [], False)
    assert "in ORT's native code" in printed


def test_a_change_of_a_dependency_is_not_blamed_on_ort(why, tmp_path):
    case = write_dag(tmp_path)
    old_onnx = 'import onnx; assert onnx.__version__ != "1.11.0", "Graph is not a DAG"'
    text = case.read_text("utf-8").replace(', inside="topological_sort"', "")
    text = text.replace("    options = ", f"    {old_onnx}\n    options = ").replace(
        "QDQ", "QOperator"
    )
    case.write_text(text, "utf-8")
    _, [line] = why(case, "--ort", f"{BROKEN},{FIXED}")
    assert (line["cause"], line["packages"]) == ("dependency", ["onnx"])


def test_builds_that_agree_have_nothing_to_explain(why, tmp_path):
    printed, lines = why(write_dag(tmp_path), "--ort", f"{FIXED},{LATEST}", status=3)
    assert (lines, f"`clean` on {FIXED} and `clean` on {LATEST}" in printed) == ([], True)
    assert "nothing to explain" in why("pool_dilations")[0]


def test_a_cause_is_kept_in_the_history_and_shown_but_no_source_is(why, command, tmp_path):
    [shipped] = select(["computed_pad_value"]).cases
    case, history = tmp_path / "pad.py", tmp_path / "pad.history.toml"
    case.write_text(shipped.source.decode().replace(str(shipped.case.reported_on), FIXED), "utf-8")
    command("record", f"{case}::minimal", "--ort", f"{FIXED},1.14.0")
    history.write_text(f"# Mine.\n{history.read_text('utf-8')}", "utf-8")
    why(case, "--record")
    command("record", f"{case}::minimal", "--ort", LATEST)
    [cause] = read_history(history).causes
    assert cause.functions == ("QPad.quantize",)
    assert ("# Mine." in history.read_text("utf-8"), "new_nodes" in history.read_text("utf-8")) == (
        True,
        False,
    )
    command("report", "--recorded", "--cases", tmp_path)
    for page in ("report.md", "report.html"):
        assert "QPad.quantize" in (tmp_path / "quantrepro-report" / page).read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Name a case"),
        (["relu_droped"], "Nearest: relu_dropped"),
        (["relu_dropped", "--ort", f"{BROKEN},{FIXED},{LATEST}"], "takes one or two"),
        (["relu_dropped", "zero_point_127", "--patch", "p"], "takes one case"),
        (["relu_dropped", "--record", "--ort", BROKEN], "takes no --ort"),
        (["relu_dropped", "--patch", "mine.patch"], "would be lost"),
    ],
)
def test_bad_input(command, tmp_path, arguments, said):
    (tmp_path / "mine.patch").write_text("--- a/mine\n")
    assert said in command("why", *arguments, status=2)
