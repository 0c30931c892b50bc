"""What someone with a model to ship asks of `triage`, on real releases."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from tests.support.buggy_models import save_dag
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import DYNAMIC, STATIC, save_mlp
from tests.support.small_scripts import write_script

CHECKS = """
import numpy as np
from beside import LIMIT

def loose(actual, expected, batch):
    assert isinstance(actual, list) and len(batch["x"]) == len(actual[0])
    return {"worst": np.abs(actual[0] - expected[0]).max(), "rows": len(np.load("x.npy")[0])}

def strict(actual, expected, batch):
    assert np.abs(actual[0] - expected[0]).max() < LIMIT

def says_no(actual, expected, batch):
    return np.abs(actual[0] - expected[0]).max() < LIMIT

def anything(actual, expected, batch):
    return 7

def slips(actual, expected, batch):
    return actual[5]

def exits(actual, expected, batch):
    raise SystemExit(0)
"""


@pytest.fixture(autouse=True)
def model(tmp_path):
    (tmp_path / "my checks").mkdir()
    write_script(tmp_path / "my checks", CHECKS, "check.py")
    write_script(tmp_path / "my checks", "LIMIT = 1e-6", "beside.py")
    return save_mlp(tmp_path / "m.onnx")


def test_a_check_decides_and_its_figures_are_shown(ask):
    passed = ask("m.onnx", *DYNAMIC, "--data=x.npy", "--check=my checks/check.py:loose", "--fail")
    assert (passed["verdict"], passed["measured"]["rows"]) == ("clean", 16)
    assert 0 < passed["measured"]["worst"] < 0.1
    assert "worst" in passed.said
    for function, why in {"strict": "< LIMIT", "says_no": "it returned False"}.items():
        failed = ask(
            "m.onnx", *DYNAMIC, f"--check=my checks/check.py:{function}", "--fail", status=1
        )
        assert (failed["verdict"], why in failed["detail"]) == ("reproduced", True)


def test_a_check_overrules_the_judge_which_still_has_its_say(ask):
    answer = ask(SAMPLES / "detector.onnx", *STATIC, "--check=my checks/check.py:anything")
    assert (answer["verdict"], answer["measured"]["anything"]) == ("clean", 7)
    assert (
        "as you asked, though a Concat puts small and large values under one range" in answer.said
    )


@pytest.mark.parametrize(
    ("check", "text", "said"),
    [
        ("my checks/check.py:slips", None, "not ORT's doing: IndexError"),
        ("my checks/check.py:exits", None, "not ORT's doing: SystemExit"),
        ("my checks/check.py:absent", None, "has no function absent"),
        ("my checks/check.py", None, "FILE.py:FUNCTION"),
        ("absent.py:f", None, "absent.py"),
        ("c.py:f", "def f(:", "does not import: SyntaxError"),
        ("c.py:f", "import sklearn_of_mine", "--with"),
        ("c.py:f", "assert 1 == 2", "not ORT's doing: AssertionError"),
        ("c.py:f", "def f(actual): pass", "TypeError"),
        ("c.py:f", "def f(a, e, b): return [1, 2]", "it returned a list"),
    ],
)
def test_a_checks_slip_is_the_users(ask, tmp_path, check, text, said):
    write_script(tmp_path, text or "", "c.py")
    answer = ask("m.onnx", *DYNAMIC, f"--check={check}", "--fail", status=2)
    assert (said in answer.said, answer.lines) == (True, {})


def test_evaluation_data_is_not_calibrated_on(ask, tmp_path):
    np.save(tmp_path / "like.npy", normal(2, 16, 16, seed=9))
    np.save(tmp_path / "wider.npy", normal(2, 16, 16, seed=9, scale=20))
    assert ask("m.onnx", *STATIC, "--data=x.npy", "--eval-data=like.npy")["verdict"] == "clean"
    assert ask("m.onnx", *STATIC, "--data=wider.npy")["verdict"] == "clean"
    answer = ask("m.onnx", *STATIC, "--data=x.npy", "--eval-data=wider.npy")
    assert answer.flaw[::2] == ("collapse", "the data lies outside the calibrated range")
    assert ask("m.onnx", *DYNAMIC, "--eval-data=wider.npy")["verdict"] == "clean"


@pytest.mark.parametrize("files", [("good", "bad"), ("bad", "good")])
def test_data_that_the_float_model_refuses_is_not_held_against_ort(ask, tmp_path, files):
    graph = "(int64[N] ids) => (float[N,4] y) { e = Gather(table, ids) y = MatMul(e, w) }"
    save_graph(tmp_path / "e.onnx", graph, table=normal(9, 4), w=normal(4, 4))
    np.save(tmp_path / "good.npy", np.arange(9))
    np.save(tmp_path / "bad.npy", np.arange(99))
    answer = ask(
        "e.onnx", *STATIC, f"--data={files[0]}.npy", f"--eval-data={files[1]}.npy", status=2
    )
    assert all(text in answer.said for text in ("the float model fails", "--eval-data"))


def test_a_stray_value_beyond_the_range_is_ordinary_and_many_are_not(ask, tmp_path):
    stray = normal(16, 16, seed=9)
    stray[0, 0] = 9
    for verdict, rows in {"clean": stray, "reproduced": normal(16, 16, seed=9, scale=3)}.items():
        np.save(tmp_path / "rows.npy", rows)
        answer = ask("m.onnx", *STATIC, "--data=x.npy", "--eval-data=rows.npy")
        assert (answer["verdict"], answer["measured"]["relative error"] < 0.5) == (verdict, True)


def test_generated_data_does_not_condemn_a_model_calibrated_on_other_data(ask, tmp_path):
    np.save(tmp_path / "small.npy", normal(4, 16, 16, scale=0.05))
    ask("m.onnx", *STATIC, "--data=small.npy", "--save=q.onnx")
    answer = ask("q.onnx", "--reference=m.onnx", status=3)
    assert (answer["verdict"], "Give real data" in answer.said) == ("unexplained", True)


def test_a_float_model_does_not_pass_for_its_own_quantized_form(ask, model, tmp_path):
    (tmp_path / "copy.onnx").write_bytes(model.read_bytes())
    assert ask("copy.onnx", "--reference=m.onnx", status=3)["verdict"] == "unexplained"
    ask("m.onnx", "--float16", "--save=half.onnx")
    assert ask("half.onnx", "--reference=m.onnx")["verdict"] == "clean"


def test_the_saved_model_is_the_one_that_was_checked(ask, model, tmp_path):
    onnx.save(
        onnx.load(model), model, save_as_external_data=True, location="m.data", size_threshold=0
    )
    external = "--option=use_external_data_format=True"
    save_graph(
        tmp_path / "big.onnx",
        "(float[N,64] x) => (float[N,64] y) { y = MatMul(x, w) }",
        w=normal(64, 64),
    )
    for name, more in {"m": [], "big": [external]}.items():
        made = ask(f"{name}.onnx", *DYNAMIC, *more, f"--save=out/{name}.onnx")
        again = ask(f"out/{name}.onnx", f"--reference={name}.onnx")
        assert (again["verdict"], again["scenario"]) == ("clean", "reference")
        assert again["measured"] == pytest.approx(made["measured"], rel=0.02)
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        "big.onnx",
        "big.onnx.data",
        "m.onnx",
    ]
    assert "is an input" in ask("m.onnx", *DYNAMIC, "--save=m.data", status=2).said


def test_nothing_is_saved_where_nothing_was_made(ask, tmp_path):
    answer = ask("m.onnx", "--nbits", f"--ort={FIXED}", "--save=q.onnx", status=3)
    assert (answer.verdicts, (tmp_path / "q.onnx").exists()) == ({FIXED: "unsupported"}, False)
    assert "`q.onnx` was not written" in answer.said


def test_a_model_quantized_once_must_load_on_every_release(ask, tmp_path):
    save_mlp(tmp_path / "new.onnx", opset=21)
    releases = f"--ort={FIXED},latest"
    assert ask("new.onnx", *DYNAMIC, releases).verdicts[FIXED] == "unsupported"
    answer = ask(
        "new.onnx", *DYNAMIC, "--quantize-on=latest", releases, "--fail", "--save=q.onnx", status=1
    )
    assert answer.verdicts == {FIXED: "reproduced", LATEST: "clean"}
    assert f"The file is too new for {FIXED}: this release's onnx lacks opset 21" in answer.said
    assert ("did not pass" in answer.said, (tmp_path / "q.onnx").exists()) == (True, False)
    ask("new.onnx", *DYNAMIC, "--quantize-on=latest", "--save=q.onnx")
    assert ask("q.onnx", releases).verdicts[FIXED] == "unsupported"
    assert ask("q.onnx", "--baseline=latest", f"--ort={FIXED}").verdicts == answer.verdicts


def test_it_is_the_one_release_that_quantizes(ask, tmp_path):
    """1.11.0 drops the Relu, and that file is wrong everywhere."""
    graph = "(float[N,3,4,4] x) => (float[N,4,4,4] y) { a = Conv(x, w) y = Relu(a) }"
    save_graph(tmp_path / "r.onnx", graph, w=normal(4, 3, 1, 1))
    recipe = [*STATIC, "--option=ActivationSymmetric=True", "--option=quant_format=QOperator"]
    broken = ask("r.onnx", *recipe, f"--quantize-on={BROKEN}", remedies=True)
    assert broken.flaw == ("quantizer", "Relu", "the node is lost")
    assert f"quantize on {LATEST} instead" in broken["remedies"]
    sound = ask("r.onnx", *recipe, "--quantize-on=latest", f"--ort={BROKEN}")
    assert sound.verdicts == {BROKEN: "clean"}


def test_a_release_that_cannot_quantize_ends_the_matter(ask, tmp_path):
    recipe = [save_dag(tmp_path / "dag.onnx"), "--static", "--reported=latest", "--fail"]
    assert ask(*recipe, f"--quantize-on={BROKEN}", status=1).verdicts == {BROKEN: "reproduced"}
    answer = ask("m.onnx", "--nbits", f"--quantize-on={FIXED}", "--fail", status=3)
    assert answer.verdicts == {FIXED: "unsupported"}
    assert f"{FIXED} gave no quantized model" in answer.said


def test_releases_that_give_other_answers_are_told_apart(ask, tmp_path):
    """From 1.11.0 the optimizer turns these negative values into zero."""
    graph = "(int8[4,8] q) => (float[32] y) { r = DequantizeLinear(q, scale) y = Reshape(r, to) }"
    save_graph(tmp_path / "q.onnx", graph, opset=13, scale=np.float32(0.5), to=np.array([32]))
    answer = ask("q.onnx", "--baseline=1.10.0", "--ort=1.9.0,latest")
    assert answer.verdicts == {"1.9.0": "clean", "1.10.0": "clean", LATEST: "reproduced"}
    assert answer["measured"]["difference from baseline"] == pytest.approx(0.7, abs=0.1)
    assert answer.lines["1.9.0"]["measured"]["difference from baseline"] == 0
    assert ask("q.onnx", "--baseline=1.10.0", "--tolerance=0.9")["verdict"] == "clean"
    unasked = ask("q.onnx", "--ort=1.10.0,latest", "--tolerance=0.9")
    assert set(unasked.verdicts.values()) == {"clean"}
    assert "The outputs differ between releases: on 1.10.0 they are" in unasked.said


def test_releases_that_only_round_otherwise_give_the_same_answers(ask):
    answer = ask("m.onnx", "--static", "--option=reduce_range=True", "--baseline=1.9.0", "--fail")
    assert set(answer.verdicts.values()) == {"clean"}
    assert 0 < answer["measured"]["difference from baseline"] < 0.1


def test_speed_is_a_ratio_with_its_spread(ask):
    answer = ask(SAMPLES / "vocoder.onnx", *DYNAMIC, "--speed")
    names = ["time ratio, lower quartile", "time ratio", "time ratio, upper quartile"]
    figures = [answer["measured"][name] for name in names]
    assert (answer["verdict"], figures, figures[0] > 0) == ("clean", sorted(figures), True)
    assert "half of the turns within" in answer.said
    assert "time ratio" not in ask("m.onnx", *DYNAMIC)["measured"]


def test_fail_is_for_scripts_too(ask, tmp_path):
    write_script(tmp_path, "import onnxruntime\nonnxruntime.InferenceSession(b'no model')")
    assert ask("script.py", "--fail", status=1)["verdict"] == "reproduced"
    write_script(tmp_path, "import onnxruntime")
    assert ask("script.py", "--fail")["verdict"] == "clean"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            ["m.onnx", "--static", "--data=x.npy", "--eval-data=odd.npy"],
            "--eval-data: odd.npy has the shape",
        ),
        (["q.onnx", "--reference=other.onnx"], "has other inputs"),
        (["q.onnx", "--reference=two.onnx"], "has other outputs"),
        (["q.onnx", "--reference=q.onnx"], "is the model itself"),
        (["m.onnx", "--reference=q.onnx"], "Swap them"),
        (["m.onnx", "--static", "--reference=other.onnx"], "quantized already, not --static"),
        (["q.onnx", "--speed"], "give --reference"),
        (["q.onnx", "--save=out.onnx"], "nothing to --save"),
        (["q.onnx", "--quantize-on=latest"], "needs no --quantize-on"),
        (["m.onnx", "--dynamic", "--baseline=1.11,1.12"], "--baseline takes one release"),
        (["m.onnx", "--dynamic", "--save=m.onnx"], "is an input"),
        (["m.onnx", "--nbits", "--float16"], "not both"),
        (["my checks/check.py", "--speed"], "is a script"),
    ],
)
def test_bad_input_names_its_cause(ask, tmp_path, arguments, said):
    np.save(tmp_path / "odd.npy", normal(3, 5))
    rounding = "q = QuantizeLinear(x, scale) y = DequantizeLinear(q, scale)"
    save_graph(
        tmp_path / "q.onnx",
        f"(float[N,16] x) => (float[N,16] y) {{ {rounding} }}",
        scale=np.float32(1),
    )
    save_graph(tmp_path / "other.onnx", "(float[N,4] x) => (float[N,4] y) { y = Neg(x) }")
    two = "(float[N,16] x) => (float[N,16] y, float[N,16] z) { y = Neg(x) z = Abs(x) }"
    save_graph(tmp_path / "two.onnx", two)
    assert said in ask(*arguments, status=2).said
