"""A hunt against a baseline stops a real wheel with planted faults, and only for those."""

import shutil
from xml.etree import ElementTree

import pytest

from quantrepro.hunt import batches, confirming
from quantrepro.hunt.accepting import read_accepted
from quantrepro.hunt.focus import foci_between
from quantrepro.hunt.graphs.assembly import Layout
from quantrepro.hunt.growth import is_steady
from quantrepro.hunt.offer import offer_of
from quantrepro.hunt.plans import Plan
from quantrepro.hunt.steering import Steering
from quantrepro.stacks.declared import stack_named
from tests.support.hunt_plans import lines_of, plan, searched_in, steer_to
from tests.support.local_index import repack
from tests.support.own_orts import checkout, edit
from tests.support.small_cases import LATEST

PLANTED = b"""
import functools, os, signal, time, onnx
_released = quantize_dynamic

@functools.wraps(_released)
def quantize_dynamic(model_input, model_output, **options):
    operators = {node.op_type for node in onnx.load(model_input).graph.node}
    if "Tanh" in operators:
        os.kill(os.getpid(), signal.SIGSEGV)
    while "Erf" in operators:
        time.sleep(1)
    options["reduce_range"] = "Neg" in operators
    return _released(model_input, model_output, **options)
"""
SIGMOID = ("operators/activation.py", '        nnapi_sigmoid_option = "extra.Sigmoid.nnapi"\n')
AS_LEAKY_RELU = ("operators/activation.py", '"QLinear" + node.op_type', '"QLinearLeakyRelu"')
FAILS_ON_BOTH = plan("Conv", quantizer="QDQ", settings=("uint8 and uint4",), opset=21)


def test_planted_faults_are_stopped_pinned_and_taken_by_the_other_commands(
    command, ask, engine, monkeypatch, tmp_path
):
    wheel = repack(engine, tmp_path / "w", lambda s: s + PLANTED, file="quantization/__init__.py")
    monkeypatch.setattr(batches, "HANG_SECONDS", 3)
    for name, value in {"_SURE_HANG_SECONDS": 2, "_FRESH_RUNS_IN_A_GATE": 1}.items():
        monkeypatch.setattr(confirming, name, value)
    monkeypatch.setattr(confirming, "_MOST_SECONDS", 3)
    graphs = steer_to(
        monkeypatch,
        plan("dense layer"),
        plan("dense layer", "Tanh"),
        FAILS_ON_BOTH,
        plan("dense layer", "Erf"),
        plan("dense layer", settings=("uint8 weights", "reduce_range")),
        *(plan("tied weights", "Neg", seed=seed) for seed in (1, 2)),
        plan("Conv"),
    )
    gate = ["hunt", f"--ort={wheel}", f"--baseline={LATEST}", "--out=hunt", "--json=found.jsonl"]
    assert "The gate fails" in command(*gate, graphs, status=1)
    found = {each["kind"]: each for each in lines_of(tmp_path / "found.jsonl")}
    assert list(found) == ["wrong numbers", "option ignored", "crash", "hang"]
    assert sum(searched_in(tmp_path / "hunt")["fates"].values()) == 8
    assert "reduce_range is ignored" in found["option ignored"]["detail"]
    assert "the error grew" in found["wrong numbers"]["detail"]
    for kind, operator in {"crash": "Tanh", "hang": "Erf", "wrong numbers": "Neg"}.items():
        assert operator in found[kind]["operators"]

    for finding in found.values():
        verdicts = [ask(finding["model"], f"--ort={ort}")["verdict"] for ort in (wheel, LATEST)]
        assert verdicts == ["reproduced", "clean"], finding["kind"]
        assert (tmp_path / "hunt" / finding["name"] / "small.py").exists()  # so it was seen to fail
    for kind, symptom in {"hang": "Hangs()", "option ignored": "IgnoresOption("}.items():
        command("new", name := kind.split()[0], "--from", found[kind]["model"], f"--ort={wheel}")
        assert symptom in (tmp_path / f"cases/{name}.py").read_text(encoding="utf-8")
    command("reduce", found["crash"]["model"], f"--ort={wheel}", "-o", "smaller.onnx")

    # Shards merge, wherever their folders have moved to, and a maintainer accepts what was meant.
    shutil.copytree(tmp_path / "hunt", tmp_path / "another shard")
    names = [each["name"] for each in found.values()]
    merging = ["hunt", "--merge", "hunt", "another shard", "--accept=ok.txt", "--json=all.jsonl"]
    for accepted, status in [(names[1:], 1), (names, 0)]:
        (tmp_path / "ok.txt").write_text("\n".join(accepted))
        command(*merging, status=status)
    merged = [(each["name"], each["graphs"]) for each in lines_of(tmp_path / "all.jsonl")]
    assert merged == [(each["name"], 2 * each["graphs"]) for each in found.values()]


def test_a_release_passes_against_itself_whatever_bugs_it_has(command, tmp_path):
    said = command("hunt", f"--ort={LATEST}", f"--baseline={LATEST}", "--graphs=80")
    searched = searched_in(tmp_path / "quantrepro-hunt")
    assert ("The gate passes" in said, searched["differing"]) == (True, 0)
    assert searched["fates"]["failed"] > 0


@pytest.mark.parametrize(
    ("growths", "steady"),
    [
        ([1.3] * 20, True),
        ([2.0] * 12 + [1.0] * 8, True),
        ([3.0, 0.8] * 10, False),
        ([1.05] * 20, False),
        ([50.0] + [1.0] * 19, False),
    ],
)
def test_an_error_has_grown_only_if_luck_does_not_explain_it(growths, steady):
    assert is_steady(growths) == steady


@pytest.mark.parametrize(
    "saved",
    [
        b"crash-a1\nhang-*\n",
        b"\xef\xbb\xbf# meant\r\ncrash-a1  # since caf\xc3\xa9\r\n\r\n  hang-*",
        b"- `crash-a1` (new): SIGSEGV\n- `hang-*`\n",
    ],
)
def test_a_list_of_accepted_findings_is_read_as_people_save_it(tmp_path, saved):
    (tmp_path / "ok.txt").write_bytes(saved)
    assert read_accepted(tmp_path / "ok.txt") == ["crash-a1", "hang-*"]


def test_a_gate_aims_at_what_changed_in_the_source(engine, tmp_path):
    offer, site = offer_of(engine, stack_named(LATEST)), engine.stacks.get(stack_named(LATEST)).site
    changed = tmp_path / "onnxruntime/quantization/operators/gemm.py"
    changed.parent.mkdir(parents=True)
    source = (site / changed.relative_to(tmp_path)).read_text(encoding="utf-8")
    changed.write_text(source.replace("0 if is_B_transposed(node) else 1,", "1,", 1))
    assert foci_between(site, site, offer) == []

    def count(foci):
        steering = Steering(0, offer._replace(foci=foci))
        plans = [steering.next_plan() for _ in range(400)]
        chosen = (p for p in plans if p.quantizer == "QOperator" and "per_channel" in p.settings)
        return sum(any("Gemm" in piece for piece in p.layout.pieces) for p in chosen)

    assert count(foci_between(site, tmp_path, offer)) > 5 * count([])


def test_an_error_that_goes_is_a_repair_only_if_the_numbers_are_right(
    command, engine, monkeypatch, tmp_path
):
    old = edit(checkout(engine, tmp_path / "old"), *SIGMOID, "        {}['no Sigmoid yet']\n")
    wrong = edit(checkout(engine, tmp_path / "wrong"), *AS_LEAKY_RELU)
    sigmoid = plan("dense layer", "Sigmoid", quantizer="QOperator", settings=("uint8",))
    monkeypatch.setattr("quantrepro.hunt.hunting.Checkpoints.due", True)  # leads are saved too

    def gate(candidate, status):
        arguments = ["--ort", candidate, "--baseline", old, "--json=found.jsonl", "--out=hunt"]
        printed = command(
            "hunt", *arguments, steer_to(monkeypatch, sigmoid, plan("Conv")), status=status
        )
        failures = ElementTree.parse(tmp_path / "hunt/junit.xml").findall(".//failure")
        return " ".join(printed.split()), len(failures)

    printed, failures = gate(LATEST, 0)
    assert ("repairs graphs on which the baseline has: - `KeyError" in printed, failures) == (
        True,
        0,
    )
    printed, failures = gate(wrong, 1)
    assert ("repairs" in printed, failures) == (False, 1)
    [found] = lines_of(tmp_path / "found.jsonl")
    writer = "onnxruntime/quantization/operators/activation.py:QLinearActivation.quantize"
    assert (found["name"].split("-")[0], found["written_by"]) == ("silenced", writer)
    assert "stops with an error instead" in found["detail"]


def test_a_baseline_that_is_better_by_forgetting_batches_stops_no_fix(
    command, engine, monkeypatch, tmp_path
):
    limit = "self.max_intermediate_outputs = max_intermediate_outputs"
    keeping = "self.max_intermediate_outputs = None"
    fixed = edit(checkout(engine, tmp_path / "ort"), "calibrate.py", limit, keeping)
    settings = ("uint8", "CalibMaxIntermediateOutputs")
    # A Tanh loses nothing by a range that is too narrow, and gains finer steps.
    layout = Layout(("Concat", "Tanh"), 13, data="large")
    graphs = steer_to(monkeypatch, Plan(6, layout, "QOperator", settings))
    assert "The gate passes" in command("hunt", f"--ort={fixed}", f"--baseline={LATEST}", graphs)


def test_a_fix_may_keep_a_relu_that_the_baseline_drops(command, engine, monkeypatch, tmp_path):
    dropping = "quantized_value_map or self.quantizer.is_activation_symmetric:"
    source = checkout(engine, tmp_path / "ort")
    fixed = edit(source, "operators/activation.py", dropping, "quantized_value_map or True:")
    recipe = {"quantizer": "QOperator", "settings": ("uint8",)}
    graphs = steer_to(monkeypatch, *(plan("Conv", "Relu", seed=n, **recipe) for n in range(2, 12)))
    assert "The gate passes" in command("hunt", f"--ort={fixed}", f"--baseline={LATEST}", graphs)
