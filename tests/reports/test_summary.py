"""Each case's plain line says what happens, where and what to do, and no more than is known."""

import pytest
from markdown_it import MarkdownIt

from quantrepro.cases.catalog import select
from quantrepro.core.cpu import Cpu
from quantrepro.reports import summary
from quantrepro.reports.contents import measured, recorded
from quantrepro.reports.markdown_report import markdown_report
from tests.support.made_up_histories import HOSTILE, LATEST, atlas, recorded_case, result

NONE = "No workaround held in this run."


def said(report):
    return {line.section.name: line.text for line in summary.lines(report)}


def test_the_histories_in_a_line_each_with_the_silent_bug_first(tmp_path):
    assert list(said(recorded(atlas(tmp_path))).items()) == [
        (
            "alive",
            f"It fails. Seen on 1.12.0 to {LATEST}, and not fixed. "
            "Cure: It fails (this held on 1.12.1).",
        ),
        (
            "gone",
            "It fails. Seen on 1.11.0 to 1.11.1, and fixed in 1.12.0. "
            "Cure: It fails (this held on 1.11.1).",
        ),
        ("hidden", "It fails. Seen on 1.5.1 to 1.11.1. No workaround is on record."),
    ]


@pytest.mark.parametrize(
    ("verdicts", "where"),
    [
        (
            {"1.11.1": "reproduced", "1.12.0": "clean"},
            "Seen on 1.11.1, and fixed in 1.12.0. Upgrade to 1.12.0 or later.",
        ),
        ({"1.11.0": "reproduced"}, f"Seen on 1.11.0. {NONE}"),
        ({"1.11.0": "reproduced", "1.13.1": "clean"}, f"Seen on 1.11.0, and not on 1.13.1. {NONE}"),
        (
            {"1.11.0": "reproduced", LATEST: "reproduced"},
            f"Seen on 1.11.0 and {LATEST}, and not fixed. {NONE}",
        ),
        ({"1.13.1": "clean"}, "Not seen on 1.13.1."),
        ({"1.13.1": "blocked"}, "Hidden by another bug on 1.13.1."),
        ({"1.12.0": "clean", LATEST: "reproduced"}, f"Seen on {LATEST}, and not fixed. {NONE}"),
        ({"mine-1": "reproduced"}, f"Seen on mine-1. {NONE}"),
        # The history has it back in 1.11.0.
        ({"1.8.1": "reproduced", "1.9.0": "clean"}, f"Seen on 1.8.1, and not on 1.9.0. {NONE}"),
    ],
)
def test_a_run_says_only_what_it_saw(tmp_path, verdicts, where):
    results = [result("gone", column, verdict) for column, verdict in verdicts.items()]
    assert said(measured(atlas(tmp_path), results)) == {"gone": f"It fails. {where}"}


@pytest.mark.parametrize(
    "fields", [{"verdict": "error"}, {"verdict": "unsupported", "no_wheel": 1}]
)
def test_a_trial_that_did_not_run_is_no_word_on_the_bug(tmp_path, fields):
    unrun = result("gone", "1.12.0", status="no answer", **fields)
    [line] = said(measured(atlas(tmp_path), [unrun])).values()
    assert line.endswith("No answer on 1.12.0.")
    assert "Not seen" not in line
    assert "fixed" not in line


def test_a_workaround_counts_only_beside_its_bug(tmp_path):
    results = [
        result("gone", "1.11.1", "reproduced"),
        result("gone", "1.12.0", "clean", "workaround_uint8"),
    ]
    assert "Cure" not in said(measured(atlas(tmp_path), results))["gone"]


def test_clean_on_another_kind_of_cpu_is_no_fix(tmp_path):
    spans = {"1.11.1": "reproduced"}
    case = recorded_case(tmp_path, "sums", options='cpu={"vnni": False}', reported=spans)
    clean = result("sums", "1.12.0", "clean", cpu=Cpu("Other", ("vnni",)))
    line = said(measured([case], [result("sums", "1.11.1", "reproduced"), clean]))["sums"]
    assert "Seen on 1.11.1 (only on a CPU without vnni). No workaround" in line


def test_what_outlives_a_fix_is_named():
    lines = said(recorded(select(["resnet50_dag", "reducemin_warnings"]).cases))
    assert "fixed in 1.13.1, though another error can follow up to 1.20.1." in lines["resnet50_dag"]
    assert f"Also seen on {LATEST}: the mask leaves" in lines["reducemin_warnings"]


def test_markdown_opens_with_the_lines_and_keeps_them_text(tmp_path):
    case = recorded_case(tmp_path, "odd", text=HOSTILE, reported={"1.11.0": "reproduced"})
    html = MarkdownIt("commonmark").enable("table").render(markdown_report(recorded([case])))
    assert html.index("<li><code>odd</code>") < html.index("Seen on 1.11.0") < html.index("<table>")
    assert "<img" not in html
    assert "<script" not in html


def test_a_line_says_where_a_workarounds_code_is():
    report = recorded(select(["unused_opset_imports"]).cases)
    assert "Its code is in the report" in said(report)["unused_opset_imports"]
    assert "def drop_unused_opsets(" in markdown_report(report)
