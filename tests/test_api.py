"""The public Python API: its names and signatures, and each call on real releases."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import onnx
import pytest

from quantrepro import api, normal
from quantrepro.api import BadInput, Recipe, Runtime, try_recipe
from tests.support.buggy_models import save_dag
from tests.support.places import REPOSITORY, SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import save_mlp

SIGNATURES = {
    "Runtime": "(ort='latest', name='cpu')",
    "try_recipe": "(runtime, recipe, model, data=None, *, eval_data=None, reference=None)",
    "triage": "(path, recipe=None, data=None, *, eval_data=None, reference=None, ort='all', "
    "on='cpu', reported=None, match=None, spans_only=False, sandbox=True)",
    "reduce": "(runtime, recipe, model, data=None, *, output, match=None, anonymize=True, "
    "timeout=None)",
    "hunt": "(runtime, *, out, baseline=None, seconds=None, graphs=None, seed=0)",
}
ATTRIBUTES = {
    "Recipe": "mode options pre_process tolerance",
    "Outcome": "verdict detail stage failure fingerprint flaws figures error left_float "
    "not_judged packages",
    "Flaw": "kind cause operator tensor nodes evidence name",
    "Fingerprint": "kind type text inside",
    "Triaged": "verdicts outcomes known remedies markdown",
    "Reduced": "model script fingerprint finished",
    "Finding": "name kind detail operators known model call ort new",
}
ENUMS_AND_ERRORS = ["Cause", "FlawKind", "Stage", "Verdict", "BadInput", "NoAnswer"]
UINT8 = Recipe("static", {"activation_type": "QUInt8", "weight_type": "QUInt8"})


@pytest.fixture(scope="module")
def latest():
    with Runtime(LATEST) as runtime:
        yield runtime


def test_the_names_are_these_and_no_others():
    assert sorted(api.__all__) == sorted([*SIGNATURES, *ATTRIBUTES, *ENUMS_AND_ERRORS])


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_call_keeps_its_signature(name):
    parameters = inspect.signature(getattr(api, name)).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert str(bare) == SIGNATURES[name]


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_result_keeps_its_attributes(name):
    kind = getattr(api, name)
    declared = getattr(kind, "__struct_fields__", None) or [each.name for each in fields(kind)]
    assert set(ATTRIBUTES[name].split()) <= {*declared, *dir(kind)}


def test_a_sound_recipe_gives_its_figures_on_batches_from_memory(latest, tmp_path):
    model, batches = save_mlp(tmp_path / "m.onnx"), [{"x": normal(32, 16, seed=n)} for n in (1, 2)]
    outcome = try_recipe(latest, UINT8, model, batches)
    assert (outcome.verdict, outcome.stage, outcome.flaws) == ("clean", None, [])
    assert 0 < outcome.error < 0.05
    assert outcome.packages["onnxruntime"] == LATEST
    only_gemm = Recipe("static", {**UINT8.options, "op_types_to_quantize": ("Gemm",)})
    left = try_recipe(latest, only_gemm, model, tmp_path / "x.npy").left_float
    assert [(each.operator, each.weights) for each in left] == [("MatMul", ["second"])]


def test_wrong_numbers_come_as_data(latest):
    outcome = try_recipe(latest, UINT8, SAMPLES / "gemm_beta.onnx")
    [flaw] = outcome.flaws
    assert (outcome.verdict, outcome.fingerprint.kind) == ("reproduced", "wrong numbers")
    assert (flaw.kind, flaw.cause, flaw.part) == (
        api.FlawKind.QUANTIZER,
        api.Cause.PART_LOST,
        "beta",
    )


def test_nothing_quantized_is_neither_clean_nor_a_bug(latest):
    outcome = try_recipe(latest, Recipe("dynamic"), SAMPLES / "tied_embedding.onnx")
    assert (outcome.verdict, outcome.stage) == ("unexplained", "quantize")


def test_a_quantized_file_is_judged_against_its_reference(latest):
    quantized, reference = SAMPLES / "loop_seq_x1.4.onnx", SAMPLES / "loop_seq.onnx"
    assert try_recipe(latest, None, quantized, reference=reference).verdict == "reproduced"


@pytest.mark.parametrize(
    ("recipe", "data", "said"),
    [
        (Recipe("statik"), None, "static"),
        (None, None, "not quantized yet"),
        ("static", None, "not a Recipe"),
        (Recipe("static", tolerance=-1), None, "from 0 up"),
        (Recipe("static", tolerance=float("nan")), None, "from 0 up"),
        (Recipe("static", {"nodes_to_exclude": ["nowhere"]}), None, "nowhere"),
        (UINT8, [], "a dict of arrays"),
        (UINT8, {"x": normal(4, 5)}, "x"),
    ],
)
def test_bad_input_is_refused_with_its_reason(latest, tmp_path, recipe, data, said):
    with pytest.raises(BadInput, match=said):
        try_recipe(latest, recipe, save_mlp(tmp_path / "m.onnx"), data)


def test_an_unknown_or_closed_runtime_is_refused(tmp_path):
    with pytest.raises(BadInput, match="cpu"):
        Runtime(LATEST, "cpus")
    with pytest.raises(BadInput, match="not a Runtime"):
        try_recipe(LATEST, UINT8, save_mlp(tmp_path / "m.onnx"))
    (runtime := Runtime(LATEST)).close()
    with pytest.raises(BadInput, match="closed"):
        try_recipe(runtime, UINT8, save_mlp(tmp_path / "m.onnx"))


@pytest.mark.slow
def test_triage_and_reduce_agree_with_one_try_and_print_nothing(tmp_path, capfd):
    model = save_dag(tmp_path / "dag.onnx")
    found = api.triage(model, Recipe("static"), ort=FIXED, reported=BROKEN, spans_only=True)
    assert found.verdicts == {BROKEN: "reproduced", FIXED: "clean"}
    assert found.known[0] == "resnet50_dag.NOT_A_DAG"
    assert "Graph is not a DAG" in found.markdown
    with Runtime(BROKEN) as broken:
        tried = try_recipe(broken, Recipe("static"), model)
        small = api.reduce(broken, Recipe("static"), model, output=tmp_path / "small.onnx")
    assert tried.fingerprint == found.outcomes[BROKEN].fingerprint == small.fingerprint
    assert [node.op_type for node in onnx.load(small.model).graph.node] == ["Concat", "Relu"]
    assert (small.finished, small.script.exists()) == (True, True)
    assert capfd.readouterr() == ("", "")


def test_triage_of_a_log_names_its_causes_and_runs_nothing(tmp_path):
    (tmp_path / "log.txt").write_text("AssertionError: Graph is not a DAG")
    found = api.triage(tmp_path / "log.txt", reported=BROKEN)
    assert (found.known[0], found.verdicts) == ("resnet50_dag.NOT_A_DAG", {})


@pytest.mark.thorough
def test_a_hunt_returns_the_findings_that_it_saved(latest, tmp_path):
    findings = api.hunt(latest, out=tmp_path / "hunt", graphs=60, seed=1)
    saved = sorted(path.parent.name for path in tmp_path.glob("hunt/*/small.onnx"))
    assert sorted(finding.name for finding in findings) == saved != []


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path):
    manual = (REPOSITORY / "docs/commands.md").read_text("utf-8").partition("## From Python")[2]
    (tmp_path / "model.onnx").write_bytes((SAMPLES / "gemm_beta.onnx").read_bytes())
    example = re.search(r"(?s)```python\n(.*?)```", manual)[1]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert printed.startswith("reproduced")
