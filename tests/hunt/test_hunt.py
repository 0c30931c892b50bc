"""Hunts on real releases, whose findings are checked with nothing but ORT."""

import re
import signal
import subprocess
import sys
from functools import partial

import onnx
import pytest

from quantrepro.engine.engine import Engine
from quantrepro.guest.graphs import nodes_of
from quantrepro.hunt.batches import PRELOADED
from quantrepro.hunt.findings import KINDS
from quantrepro.hunt.graph_outcomes import GraphOutcome
from quantrepro.hunt.offer import offer_of
from quantrepro.hunt.search import SearchResults, search
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import Attempted, try_alone
from quantrepro.stacks.declared import stack_named
from tests.support.buggy_models import run_script
from tests.support.hunt_plans import lines_of, plan, searched_in, steer_to
from tests.support.small_cases import BROKEN, LATEST


def run_report(engine, folder, release):
    """Run the script of a finding's upstream report, with no file beside it."""
    [script] = re.findall(r"(?s)```python\n(.*?)```", (folder / "report.md").read_text("utf-8"))
    assert script == (folder / "small.py").read_text("utf-8")
    (alone := folder / "alone").mkdir()
    (alone / "pasted.py").write_text(script, "utf-8")
    return run_script(engine, alone / "pasted.py", release)


def test_a_seeded_hunt_finds_bugs_that_plain_ort_shows_too(quantrepro, engine, tmp_path):
    ran = quantrepro("hunt", "--ort", LATEST, "--graphs=60", "--seed=3", "--json=found.jsonl")
    assert ran.status == 0, ran.out + ran.err
    folder, findings = tmp_path / "quantrepro-hunt", lines_of(tmp_path / "found.jsonl")
    searched = searched_in(folder)
    assert (sum(searched["fates"].values()), searched["lacking"]) == (60, [])
    assert searched["fates"]["passed"] > 30
    assert searched["fates"].get("missed", 0) < 4

    kinds = [finding["kind"] for finding in findings]
    assert (len(findings) >= 3, kinds) == (True, sorted(kinds, key=KINDS.index))
    page = (folder / "findings.md").read_text(encoding="utf-8")
    for finding in findings:
        operators = {node.op_type for node in nodes_of(onnx.load(finding["model"]).graph)}
        assert (finding["format"], {*finding["operators"]}) == (1, operators - {"Constant"})
        assert finding["name"] in page
        assert len((folder / finding["name"] / "small.py").read_text("utf-8").splitlines()) <= 120
        assert str(engine.cache.root) not in (folder / finding["name"] / "report.md").read_text()
    for finding in [findings[0], *findings[-2:]]:
        plain = run_report(engine, folder / finding["name"], LATEST)
        raises = finding["kind"] == "exception"
        raised = finding["detail"].partition(":")[0] if raises else "AssertionError"
        assert (plain.returncode, raised in plain.stderr) == (1, True), plain.stderr


def test_duplicates_merge_and_a_known_bug_is_named(command, monkeypatch, tmp_path):
    concat = partial(plan, quantizer="QDQ", settings=("uint8",), opset=11)
    plans = [concat("Conv", "Concat", "Relu", "Conv", seed=seed) for seed in range(8)]
    graphs = steer_to(monkeypatch, plan("dense layer"), *plans)
    command("hunt", "--ort", BROKEN, graphs, "--json=found.jsonl")
    [dag] = [each for each in lines_of(tmp_path / "found.jsonl") if "DAG" in each["detail"]]
    assert (dag["operators"], dag["known"]) == (["Concat", "Relu"], ["resnet50_dag.NOT_A_DAG"])
    assert dag["graphs"] > 1
    report = (tmp_path / "quantrepro-hunt" / dag["name"] / "report.md").read_text("utf-8")
    assert "https://github.com/microsoft/onnxruntime/issues/12178" in report


def test_two_bugs_with_one_fingerprint_are_two_findings(command, monkeypatch, tmp_path):
    conv = plan("Conv", quantizer="QOperator", settings=("uint8", "per_channel"))
    graphs = steer_to(monkeypatch, conv, plan("LSTM", "Relu"), plan("dense layer"))
    command("hunt", "--ort", LATEST, graphs, "--json=found.jsonl")
    assert {each["name"]: each["known"] for each in lines_of(tmp_path / "found.jsonl")} == {
        "option-weight-type-db1fe3-dynamicquantizelstm": ["lstm_weight_type_ignored.INT8_WEIGHTS"],
        "option-weight-type-db1fe3": ["conv_weight_type_ignored.INT8_WEIGHTS"],
    }


@pytest.mark.slow
def test_refusals_saturation_and_idle_graphs_are_no_findings():
    static = partial(plan, quantizer="QOperator")
    fates = {
        plan("Tanh"): GraphOutcome.IDLE,
        plan("embedding", quantizer="nbits", settings=("blocks of Gather", "QDQ blocks")): (
            GraphOutcome.REFUSED
        ),
        **{
            static("dense layer", settings=("uint8 and int8",), seed=n): GraphOutcome.PASSED
            for n in (1, 2)
        },
    }
    with Engine(preload=PRELOADED) as engine:
        tried = try_alone(engine, stack_named(LATEST), list(fates), None)
    assert [(each.fate, each.lead) for each in tried] == [(fate, None) for fate in fates.values()]


def test_a_hunt_that_judged_no_graph_does_not_pass(command, monkeypatch):
    graphs = steer_to(monkeypatch, plan("Tanh"))
    said = command("hunt", "--ort", LATEST, "--baseline", LATEST, graphs, status=3)
    assert "judged no graph" in said


def test_the_number_of_jobs_does_not_change_the_sequence(engine):
    offer = offer_of(engine, stack_named(LATEST))

    def by_seed(plans, until):
        return [
            Attempted(each, GraphOutcome.PASSED if each.seed % 3 else GraphOutcome.IDLE)
            for each in plans
        ]

    def sequence(seed, jobs):
        limits = {"seconds": None, "graphs": 500, "jobs": jobs, "update": lambda *_: None}
        search(so_far := SearchResults(), Steering(seed, offer), by_seed, **limits)
        return so_far.sequence

    assert sequence(1, jobs=1) == sequence(1, jobs=7) != sequence(2, jobs=1)


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_found(tmp_path):
    """Progress is printed after every batch, so the signal follows 100 graphs at any speed."""
    start = "import runpy, quantrepro.commands.display as d; d._QUIET_SECONDS = 0; "
    start += "runpy.run_module('quantrepro', run_name='__main__')"
    command = [sys.executable, "-c", start, "hunt", f"--ort={LATEST}", "--graphs=20000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, "--json=found.jsonl"], cwd=tmp_path, **pipes) as hunting:
        next(line for line in hunting.stdout if re.search(r"Searching.*: [1-9]\d*%", line))
        hunting.send_signal(signal.SIGINT)
        said = hunting.stdout.read()
    findings = lines_of(tmp_path / "found.jsonl")
    assert (hunting.returncode, "Interrupted" in said, bool(findings)) == (130, True, True), said
    assert searched_in(tmp_path / "quantrepro-hunt")["interrupted"]
    for finding in findings:
        assert (onnx.load(finding["model"]).graph.node != [], finding["reduced"]) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--seconds=5", "--graphs=5"], "not both"),
        (["--seconds=0"], "--seconds"),
        (["--graphs=-1"], "--graphs"),
        (["--seed=-1"], "--seed"),
        (["--ort=edges"], "needs releases or your own ORT"),
        (["--baseline=soon"], "not a release"),
        (["--accept=mine/findings.md"], "--baseline"),
        (["--baseline=latest", "--accept=absent.txt"], "absent.txt"),
        (["--out=mine"], "would be lost"),
        (["--json=mine"], "Choose another --json"),
        (["--merge", "mine"], "hunt.json"),
        (["--merge", "mine", "--seconds=5"], "searches nothing"),
    ],
)
def test_bad_input_is_refused_before_any_search(command, tmp_path, arguments, said):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/findings.md").write_text("my notes")
    assert said in command("hunt", *arguments, status=2)
    assert (tmp_path / "mine/findings.md").read_text() == "my notes"
