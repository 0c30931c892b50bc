"""What `record` notes of a scenario, on real releases."""

import pytest

from quantrepro.cases.history import read_history
from quantrepro.cases.module import load_case
from quantrepro.cases.reach import METHODS, reach_of
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case, write_dag

OWN = f'''"""A case whose scenarios meet ORT in different ways."""
import os
from quantrepro import *

case = Case(url=None, reported_on="{LATEST}")
BOOM = Raises("RuntimeError", "boom", inside="explode")
X = normal(4, 8)


def explode():
    raise RuntimeError("boom")


@case.model()
def erf(path):
    graph = "(float[4,8] x) => (float[4,8] y) {{ p = MatMul(x, w) y = Erf(p) }}"
    save_graph(path, graph, w=normal(8, 8))


@case.model()
def cosine(path):
    graph = "(float[4,8] x) => (float[4,8] y) {{ p = MatMul(x, w) y = Cos(p) }}"
    save_graph(path, graph, w=normal(8, 8))
'''


def recorded(command, tmp_path, scenarios):
    case = write_case(tmp_path, scenarios, header=OWN)
    command("record", case, "--ort", LATEST)
    return load_case(case)


def test_facts_join_an_older_history_whose_verdicts_and_comments_stay(command, tmp_path):
    case = write_dag(tmp_path)
    path = case.with_suffix(".history.toml")
    path.write_text(path.read_text().replace("[scenarios]", "# seen by us\n[scenarios]"))
    assert (read_history(path).facts, reach_of(load_case(case))) == ({}, None)

    command("record", case, "--ort", f"{BROKEN},{FIXED}")
    facts = read_history(path).facts["minimal"]
    assert [each.verdict for each, _ in read_history(path).spans("minimal")] == [
        "reproduced",
        "clean",
    ]
    assert (facts.on, facts.steps, facts.also) == (BROKEN, ("static",), ())
    assert facts.operators == ("Concat", "Conv", "Relu")
    assert "Concat>Relu" in facts.features
    assert facts.triggers == ("quant_format=QDQ",)

    path.write_text(text := path.read_text().replace("\nsteps", "\n# as we call it\nsteps"))
    assert "unchanged" in command("record", case, "--ort", BROKEN)
    assert "unchanged" in command("record", case, "--ort", FIXED)
    assert path.read_text() == text
    assert "# seen by us" in text


def test_direct_calls_count_and_controls_and_workarounds_do_not(command, tmp_path):
    scenarios = """
    @case.scenario(erf, symptom=BOOM, control=cosine)
    def minimal(trial):
        import onnx
        from onnxruntime.quantization import QuantType, quantize_dynamic

        model = trial.model.with_name("q.onnx")
        quantize_dynamic(trial.model, model, per_channel=True, weight_type=QuantType.QUInt8)
        trial.assert_close(model, X)
        if {"Erf", "MatMulInteger"} <= {node.op_type for node in onnx.load(model).graph.node}:
            explode()

    @case.workaround(minimal)
    def workaround_static(trial):
        trial.assert_close(trial.quantize_static([X], **QDQ_UINT8))
    """
    module = recorded(command, tmp_path, scenarios)
    [facts] = module.history.facts.values()
    assert facts.steps == ("dynamic", "load", "run")
    assert facts.options == ("per_channel=True", "weight_type=QUInt8")
    assert "MatMulInteger" in facts.quantized
    assert facts.triggers == ("Erf", "MatMul>Erf")
    assert reach_of(module).methods == {"dynamic"}
    assert "Cos" not in reach_of(module).operators


def test_a_crash_under_every_method_is_found_under_every_method(command, tmp_path):
    scenarios = """
    @case.scenario(erf, symptom=Crashes("SIGSEGV"))
    def minimal(trial):
        trial.run(trial.quantize_dynamic(), X)
        os.kill(os.getpid(), 11)
    """
    module = recorded(command, tmp_path, scenarios)
    assert module.history.facts["minimal"].steps == ("dynamic", "load", "run")
    assert reach_of(module).methods == set(METHODS)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("body", "steps", "methods"),
    [
        ("trial.quantize_nbits()", ("nbits",), {"nbits"}),
        ("trial.convert_float16()", ("float16",), {"float16"}),
        ("trial.pre_process()", ("pre-process",), set(METHODS)),
        ("trial.run(trial.model, X)", ("load", "run"), set(METHODS)),
        ("import onnxruntime.quantization", (), set(METHODS)),
    ],
)
def test_each_step_is_seen(command, tmp_path, body, steps, methods):
    scenario = f"@case.scenario(erf, symptom=BOOM)\ndef minimal(trial):\n    {body}\n    explode()"
    module = recorded(command, tmp_path, scenario)
    assert module.history.facts["minimal"].steps == steps
    assert reach_of(module).methods == methods
