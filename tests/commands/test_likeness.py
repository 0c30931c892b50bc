"""`list --model` and `diff --model`."""

import re
import shlex

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.history import History, write_history
from quantrepro.commands.browsing import histories
from quantrepro.guest.recipe import Recipe
from quantrepro.likeness import comparing, rehearsal
from quantrepro.likeness.usage import with_defaults
from quantrepro.stacks.declared import releases, stack_named
from tests.support.buggy_models import save_dag
from tests.support.made_up_histories import entries
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST

ROWS = "(float[4,8] x) => (float[4,8] y)"
MATMUL = f"{ROWS} {{ y = MatMul(x, w) }}"
QOPERATOR = "--option=quant_format=QOperator"


@pytest.fixture(scope="module")
def shipped():
    """The shipped histories, and the rehearsal of every scenario, each made once."""
    loaded = histories(None)
    rows = [(section, row) for section in loaded[0].sections for row in section.rows]
    return loaded, rehearsal.rehearse(
        [rehearsal.Address(str(s.module.path), r.name) for s, r in rows]
    )


@pytest.fixture
def browse(command, monkeypatch, shipped):
    monkeypatch.setattr("quantrepro.commands.browsing.histories", lambda cases: shipped[0])
    monkeypatch.setattr(comparing, "rehearse", lambda asked: shipped[1])
    return command


def names(printed):
    return re.findall(r"(?m)^(\w+)  ", printed)


def first(printed):
    """What is alike, for each case that is put first."""
    return dict(re.findall(r"(?m)^(\w+)  .*\n  alike[^:]*: (.*)", printed))


def close(printed):
    return list(first(printed.partition("\nPartly like")[0]))


def commands(printed):
    return [shlex.split(line)[1:] for line in re.findall(r"(?m)^  (quantrepro triage .*)", printed)]


def save(path, graph, **options):
    save_graph(path, graph, w=normal(8, 8), **options)
    return path


def test_every_shipped_scenario_is_rehearsed(shipped):
    assert None not in shipped[1].values()
    for section in shipped[0][0].sections:
        for row in section.bugs if section.lead.is_bug else ():
            sketch = shipped[1][str(section.module.path), row.name].scenario
            assert sketch.traits or not row.scenario.quick, (section.name, row.name)


@pytest.mark.parametrize(
    ("model", "flags", "release", "case", "alike"),
    [
        ("detector", "--static", LATEST, "detector_scores_zero", "Sigmoid"),
        ("gemm_beta", "--static", LATEST, "gemm_beta_lost", "Gemm with beta"),
        ("fused", "--dynamic", LATEST, "fused_tensor_type", "a fused operator"),
        ("vocoder", "--dynamic", BROKEN, "convinteger_not_implemented", "Conv, weight_type=QInt8"),
        ("topk_head", "--static --pre-process", LATEST, "reducemax_no_len", "ReduceMax with"),
    ],
)
def test_the_bug_that_triage_finds_comes_first(browse, model, flags, release, case, alike):
    printed = browse("list", "--ort", release, "--model", SAMPLES / f"{model}.onnx", *flags.split())
    assert names(printed)[0] == case
    assert alike in first(printed)[case]
    assert sorted(names(printed)) == sorted(names(browse("list", "--ort", release)))


def test_the_printed_command_proves_it(browse, tmp_path):
    save_dag(model := tmp_path / "-my  $(model)'s.onnx")
    flags = ["--static", "--option", "nodes_to_exclude=['Tanh_bent', 'Neg_y']", "--seed", "3"]
    printed = browse("list", "--ort", BROKEN, f"--model={model.name}", *flags)
    assert "This is a likeness, not a verdict" in printed
    assert names(printed)[0] == "resnet50_dag"
    assert commands(printed) == [["triage", f"./{model.name}", *flags, "--ort", BROKEN]]
    assert "resnet50_dag" in browse(*commands(printed)[0], "--spans-only")


def test_the_recipe_rules_bugs_out(browse, tmp_path):
    def put_first(model, *flags):
        return first(browse("list", "--ort", BROKEN, "--model", model, *flags))

    save_dag(dag := tmp_path / "dag.onnx")
    assert "resnet50_dag" not in put_first(dag, "--dynamic") | put_first(dag, "--static", QOPERATOR)
    assert "invalid_node_index" not in put_first(dag, "--dynamic")  # a bug of running QDQ models
    assert "relu_dropped" not in put_first(dag, "--static")
    assert "relu_dropped" in put_first(dag, "--static", "--option=ActivationSymmetric=True")
    for cure in ("weight_type=QUInt8", "op_types_to_quantize=MatMul"):
        assert "convinteger_not_implemented" not in put_first(dag, "--dynamic", f"--option={cure}")


@pytest.mark.parametrize("flag", ["--static", "--dynamic", "--nbits", "--float16"])
def test_what_every_model_has_is_no_news(browse, tmp_path, flag):
    model = save(tmp_path / "m.onnx", MATMUL, opset=13)
    printed = browse("list", "--ort=latest", "--model", model, flag)
    assert first(printed) == {}
    assert "No case stands out as like m.onnx." in printed
    assert commands(printed) == [["triage", str(model), flag, "--ort", LATEST]]


def test_neighbours_count_for_more_than_presence_wherever_they_are(browse, tmp_path):
    def listed(path):
        return browse("list", "--ort", BROKEN, "--model", path, "--static")

    apart = f"{ROWS} {{ p = MatMul(x, w) r = Relu(p) y = Concat<axis=0>(r, x) }}"
    printed = listed(save(tmp_path / "apart.onnx", apart))
    assert "resnet50_dag" in first(printed).keys() - close(printed)
    assert "yours lacks: Relu after Concat" in printed

    branch = "g () => (float[8,8] z) { z = Relu(c) }"
    nested = f"""(float[4,8] x, bool b) => (float[8,8] y) {{
        p = MatMul(x, w) c = Concat<axis=0>(p, x)
        y = If<then_branch={branch}, else_branch={branch}>(b)
    }}"""
    assert "resnet50_dag" in close(listed(save(tmp_path / "nested.onnx", nested)))

    model = onnx.load(save(tmp_path / "f.onnx", f"{ROWS} {{ y = local.Head(x, w) }}"))
    body = '<domain: "local"> Head (a, b) => (r) { c = Concat<axis=0>(a, b) r = Relu(c) }'
    model.functions.append(onnx.parser.parse_function(body))
    onnx.save(model, tmp_path / "f.onnx")
    assert "resnet50_dag" in close(listed(tmp_path / "f.onnx"))


def test_a_huge_model_is_compared_without_its_weights(browse, tmp_path):
    model = onnx.load(save(tmp_path / "m.onnx", MATMUL))
    huge = model.graph.initializer.add(name="huge", dims=[2**30], data_type=1, data_location=1)
    huge.external_data.add(key="location", value="m.onnx.data")
    onnx.save(model, tmp_path / "m.onnx")
    printed = browse("list", "--ort", BROKEN, "--model=m.onnx", "--dynamic")
    assert "over 2 GB of weights" in first(printed)["t5_over_2gb"]
    assert names(printed)[0] == "t5_over_2gb"
    assert "But first: m.onnx keeps its weights in m.onnx.data, which is not beside it" in printed


def test_a_quantized_model_needs_no_flag(browse, tmp_path):
    graph = "(uint8[1,3,4,4] x) => (int32[1,2,4,4] y) { y = ConvInteger(x, k) }"
    save_graph(tmp_path / "q.onnx", graph, k=normal(2, 3, 1, 1).astype("int8"))
    printed = browse("list", "--ort", BROKEN, "--model=q.onnx")
    assert close(printed) == ["convinteger_not_implemented"]
    assert commands(printed) == [["triage", "q.onnx", "--ort", BROKEN]]


def test_without_a_flag_or_a_release_each_is_tried(browse, tmp_path):
    save_dag(tmp_path / "dag.onnx")
    printed = browse("list", "--model=dag.onnx")
    assert re.search(r"\nresnet50_dag .*\n  alike with --static: Relu after Concat", printed)
    assert re.search(r"\nconvinteger_not_implemented .*\n  alike with --dynamic", printed)
    assert commands(printed)[:2] == [["triage", "dag.onnx", f] for f in ("--static", "--dynamic")]
    assert sorted(names(printed)) == sorted(names(browse("list")))


def test_diff_puts_them_first_in_each_section(browse, tmp_path):
    save_dag(tmp_path / "dag.onnx")
    plain = browse("diff", BROKEN, FIXED)
    printed = browse("diff", BROKEN, FIXED, "--model=dag.onnx", "--static")
    assert names(printed)[0] == "resnet50_dag" != names(plain)[0]
    assert sorted(names(printed.partition("\nOn both")[0])) == sorted(names(plain))
    assert commands(printed) == [["triage", "dag.onnx", "--static", "--ort", f"{BROKEN},{FIXED}"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--static"], "Give that with --model FILE.onnx"),
        (["--model=absent.onnx"], "absent.onnx cannot be read"),
        (["--model=page.onnx"], "is a web page"),
        (["--model=cut.onnx"], "is truncated, or is not an ONNX model"),
        (["--model=m.onnx", "--static", "--dynamic"], "not both"),
        (["--model=m.onnx", "--option=per_channel=True"], "Say which call --option is for"),
    ],
)
def test_bad_input_names_the_cause(browse, tmp_path, arguments, message):
    (tmp_path / "page.onnx").write_text("<!doctype html>")
    (tmp_path / "cut.onnx").write_bytes(save(tmp_path / "m.onnx", MATMUL).read_bytes()[:200])
    assert message in browse("list", *arguments, status=2)


OWN = '''"""It goes wrong."""
import os, subprocess
from quantrepro import *
case = Case(url=None, reported_on=None)
@case.model()
def model(path):
    graph = "(float[4,8] x) => (float[4,8] y) {{ p = MatMul(x, w) y = {operator}(p) }}"
    save_graph(path, graph, w=normal(8, 8))
@case.scenario(model, symptom=Raises("ValueError", "it went wrong"))
def minimal(trial):
    print("noise")
    {body}
'''
DIRECT = (
    "from onnxruntime.quantization import QuantType, quantize_dynamic; "
    "quantize_dynamic(trial.model, 'q.onnx', weight_type=QuantType.QInt16)"
)


def test_a_users_own_cases_are_compared_as_they_are(command, monkeypatch, tmp_path):
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "cache"))
    (cases := tmp_path / "cases").mkdir()
    for name, (operator, body) in {
        "a_dies": ("Erf", "os._exit(1)"),
        "b_other_operator": ("Cos", "trial.quantize_dynamic()"),
        "c_static": ("Erf", "trial.quantize_static([])"),
        "d_installs": ("Cos", f"subprocess.run(['mkdir', {str(tmp_path / 'ran')!r}])"),
        "e_by_trial": ("Erf", "trial.assert_close(trial.quantize_dynamic())"),
        "f_direct": ("Erf", DIRECT),
    }.items():
        (cases / f"{name}.py").write_text(OWN.format(operator=operator, body=body))
        history = History({"minimal": entries({LATEST: "reproduced"})})
        write_history(cases / f"{name}.history.toml", history, releases())
    save(tmp_path / "m.onnx", f"{ROWS} {{ p = MatMul(x, w) y = Erf(p) }}")
    flags = ["--dynamic", "--option", "weight_type=QInt16", "--ort", LATEST, "--cases", "cases"]
    before = {path.name for path in tmp_path.iterdir()}
    printed = command("list", "--model=m.onnx", *flags)
    assert first(printed) == {
        "f_direct": "Erf after MatMul, weight_type=QInt16",
        "e_by_trial": "Erf after MatMul",
    }
    assert names(printed)[:2] == ["f_direct", "e_by_trial"]
    assert "Not compared, since a scenario hung or crashed: a_dies" in printed
    assert "noise" not in printed
    assert commands(printed) == [["triage", "m.onnx", *flags]]
    assert {path.name for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("release", ["1.5.1", BROKEN, LATEST])
def test_the_defaults_are_those_of_real_releases(engine, release):
    site = engine.stacks.get(stack_named(release)).site
    source = (site / "onnxruntime/quantization/quantize.py").read_text(encoding="utf-8")
    for mode in ("static", "dynamic"):
        signature = re.search(rf"(?s)\ndef {Recipe(mode).transform.function}\(.*?\):", source)[0]
        real = dict(re.findall(r"(weight_type|quant_format)\b[^=]*= ?\w+\.(\w+)", signature))
        assert real
        assert real.items() <= with_defaults(mode, {}, release).items()


@pytest.mark.parametrize(("low", "high", "alike"), [(1, 2, True), (-3, -1, True), (-1, 6, False)])
def test_a_clip_is_alike_on_either_side_of_zero(browse, tmp_path, low, high, alike):
    graph = f"{ROWS} {{ p = MatMul(x, w) c = Clip(p, low, high) y = MatMul(c, w) }}"
    model = save(tmp_path / "m.onnx", graph, low=np.float32(low), high=np.float32(high))
    printed = browse("list", "--ort=latest", "--model", model, "--static")
    assert ("clip_bound_lost" in close(printed)) == alike


def test_an_option_that_the_bug_may_not_need_is_not_said_to_be_lacking(browse, tmp_path):
    model = save(tmp_path / "m.onnx", f"{ROWS} {{ p = MatMul(x, w) r = Relu(p) y = MatMul(r, w) }}")
    flags = ["--static", "--option=ActivationSymmetric=True"]
    printed = browse("list", "--ort", BROKEN, "--model", model, *flags)
    [said] = [each for each in printed.split("\n\n") if each.startswith("relu_dropped")]
    assert "yours lacks" not in said
    assert "also passes quant_format=QOperator" in said
