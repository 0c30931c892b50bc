"""`list` and `diff` for a user's method, operators and model."""

import re
import shlex

import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.catalog import select
from quantrepro.cases.facts import Facts
from quantrepro.cases.history import History, write_history
from quantrepro.cases.likeness import default_options
from quantrepro.guest.recipe import Recipe
from quantrepro.reports.contents import recorded
from quantrepro.stacks.declared import releases, stack_named
from tests.support.buggy_models import save_dag
from tests.support.made_up_histories import entries, recorded_case
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST

ROWS = "(float[4,8] x) => (float[4,8] y)"
MATMUL = f"{ROWS} {{ y = MatMul(x, w) }}"
QOPERATOR = "--option=quant_format=QOperator"


@pytest.fixture(scope="module")
def shipped():
    selection = select()
    return selection, recorded(selection.cases)


@pytest.fixture
def browse(command, monkeypatch, shipped):
    selection, report = shipped
    monkeypatch.setattr("quantrepro.commands.browsing.select", lambda *given: selection)
    monkeypatch.setattr("quantrepro.commands.browsing.recorded", lambda *given: report)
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


def test_a_method_keeps_only_the_bugs_that_it_can_reach(browse):
    dynamic, static = (browse("list", "--ort=1.20.1", flag) for flag in ("--dynamic", "--static"))
    assert {"xlmr_dynamic_axes", "saturated_sums", "zero_byte_model"} <= {*names(dynamic)}
    assert {"attention_mask", "saturated_sums", "zero_byte_model"} <= {*names(static)}
    assert not {"attention_mask", "reducemin_warnings", "resnet50_dag"} & {*names(dynamic)}
    left_out = len(names(browse("list", "--ort=1.20.1"))) - len(names(dynamic))
    assert f"Only the cases that --dynamic can reach. Left out: {left_out} others." in dynamic
    both = browse("list", "--ort=1.20.1", "--static", "--dynamic")
    assert {*names(both)} == {*names(dynamic), *names(static)}


def test_operators_are_named_in_any_case_and_any_number(browse):
    def listed(*flags):
        return set(names(browse("list", *flags)))

    products, resizes = listed("--operator=matmul"), listed("--operator=RESIZE")
    assert {"saturated_sums", "qlinearmatmul_not_implemented"} <= products - resizes
    assert "resize_off_by_one" in resizes - products
    assert listed("--operator=MatMul, Resize") == products | resizes
    assert listed("--operator=MatMul", "--operator=Resize") == products | resizes
    assert "resize_off_by_one" not in listed("--operator=Resize", "--dynamic")


def test_diff_filters_every_section(browse):
    static, dynamic = (browse("diff", BROKEN, FIXED, flag) for flag in ("--static", "--dynamic"))
    assert "resnet50_dag" in names(static)
    assert "resnet50_dag" not in dynamic
    assert "xlmr_dynamic_axes" in dynamic.partition("\nOn both")[2]
    assert "xlmr_dynamic_axes" not in static


@pytest.mark.parametrize(
    ("model", "flags", "release", "case", "alike"),
    [
        ("detector", "--static", LATEST, "detector_scores_zero", "Sigmoid"),
        ("gemm_beta", "--static", LATEST, "gemm_beta_lost", "Gemm with beta"),
        ("fused", "--dynamic", LATEST, "fused_tensor_type", "a fused operator"),
        ("vocoder", "--dynamic", BROKEN, "convinteger_not_implemented", "Conv"),
        ("topk_head", "--static --pre-process", LATEST, "reducemax_no_len", "ReduceMax with"),
    ],
)
def test_the_bug_that_triage_finds_comes_first(browse, model, flags, release, case, alike):
    printed = browse("list", "--ort", release, "--model", SAMPLES / f"{model}.onnx", *flags.split())
    assert names(printed)[0] == case
    assert alike in first(printed)[case]
    assert sorted(names(printed)) == sorted(
        names(browse("list", "--ort", release, flags.split()[0]))
    )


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
    plain = browse("diff", BROKEN, FIXED, "--static")
    printed = browse("diff", BROKEN, FIXED, "--model=dag.onnx", "--static")
    yours, usual = (
        names(each.partition("Partly fixed, and still there")[2]) for each in (printed, plain)
    )
    assert yours[0] == "resnet50_dag" != usual[0]
    assert sorted(names(printed.partition("\nOn both")[0])) == sorted(names(plain))
    assert commands(printed) == [["triage", "dag.onnx", "--static", "--ort", f"{BROKEN},{FIXED}"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--static", "--pre-process"], "Give that with --model FILE.onnx"),
        (["--operator=MatMul,Convv"], "Unknown operator 'Convv'. Nearest: Conv"),
        (["--operator=MatMul,"], "--operator needs a name"),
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


def test_own_cases_are_compared_by_their_facts_and_those_without_come_last(command, tmp_path):
    erf = {"operators": ("Erf", "MatMul"), "features": ("MatMul>Erf",)}
    wide = {"options": ("weight_type=QInt16",), "triggers": ("weight_type=QInt16",)}
    recorded_case(cases := tmp_path / "cases", "a_old", minimal={LATEST: "reproduced"})
    for name, facts in {
        "b_other_operator": Facts(LATEST, ("dynamic",), operators=("Cos", "MatMul")),
        "c_static": Facts(LATEST, ("static",), **erf),
        "d_same_model": Facts(LATEST, ("dynamic",), **erf),
        "e_same_option_too": Facts(LATEST, ("dynamic",), **erf, **wide),
    }.items():
        recorded_case(cases, name)
        history = History({"minimal": entries({LATEST: "reproduced"})}, {"minimal": facts})
        write_history(cases / f"{name}.history.toml", history, releases())
    save(tmp_path / "m.onnx", f"{ROWS} {{ p = MatMul(x, w) y = Erf(p) }}")
    flags = ["--dynamic", "--option", "weight_type=QInt16", "--ort", LATEST, "--cases", "cases"]
    printed = command("list", "--model=m.onnx", *flags)
    assert first(printed) == {
        "e_same_option_too": "weight_type=QInt16, Erf after MatMul",
        "d_same_model": "Erf after MatMul",
    }
    assert names(printed) == ["e_same_option_too", "d_same_model", "b_other_operator", "a_old"]
    assert commands(printed) == [["triage", "m.onnx", *flags]]
    for flag in ("--nbits", "--operator=Conv"):
        printed = command("list", flag, "--cases=cases")
        assert names(printed) == ["a_old"]
        assert "No facts are recorded" in printed
    staying = command("diff", LATEST, LATEST, "--static", "--cases=cases")
    assert "On both: c_static, a_old (no facts recorded)" in staying


@pytest.mark.parametrize("release", ["1.5.1", BROKEN, LATEST])
def test_the_defaults_are_those_of_real_releases(engine, release):
    site = engine.stacks.get(stack_named(release)).site
    source = (site / "onnxruntime/quantization/quantize.py").read_text(encoding="utf-8")
    for mode in ("static", "dynamic"):
        signature = re.search(rf"(?s)\ndef {Recipe(mode).transform.function}\(.*?\):", source)[0]
        real = dict(re.findall(r"(weight_type|quant_format)\b[^=]*= ?\w+\.(\w+)", signature))
        assert real
        assert real.items() <= default_options(mode, release).items()
