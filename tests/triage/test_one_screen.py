"""The answer for a model or a script fits one screen, and ends in a command that can be pasted."""

import json
import shlex
import shutil

import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind
from quantrepro.triage.flaw_words import describe
from tests.support.buggy_models import save_dag
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import STATIC

SCREEN = 30
LONG = "/model/encoder/layers.11/attention/self/" * 6


@pytest.fixture
def screen(quantrepro):
    def answer(*arguments):
        ran = quantrepro("triage", *arguments)
        assert ran.status == 0, ran.err
        assert len(ran.out.splitlines()) <= SCREEN, ran.out
        return ran.out

    return answer


def test_a_model_gets_what_is_wrong_how_much_and_what_to_do(screen, quantrepro, tmp_path):
    (folder := tmp_path / "my models").mkdir()
    shutil.copy(SAMPLES / "detector.onnx", folder)
    printed = screen("my models/detector.onnx", *STATIC, f"--ort={LATEST}", "--markdown=a.md")
    said = " ".join(printed.split())
    wanted = [
        "a Concat puts",
        "nothing is left of columns 4 to 7",
        "worked",
        "detector_scores_zero",
    ]
    assert sorted(wanted, key=said.index) == wanted
    again = quantrepro(*shlex.split(printed.splitlines()[-1])[1:])
    assert (again.status, "How this was measured" in again.out) == (0, True)
    thread = (tmp_path / "a.md").read_text("utf-8")
    for text in (printed, again.out, thread):
        assert text.count('op_types_to_quantize=["Conv"],') == 1
        assert not any(words in text for words in ("collapse at", "reproduced, A", "is not fixed"))
    assert ("my models" in thread, "How this was measured" in thread) == (False, True)


def test_an_exception_on_several_releases_fits_too(screen, tmp_path):
    options = ["--static", f"--reported={BROKEN}", f"--ort={FIXED}", "--spans-only"]
    assert "resnet50_dag" in screen(save_dag(tmp_path / "dag.onnx"), *options)


def test_an_option_that_works_is_recommended_before_an_older_release(screen, tmp_path):
    graph = """(float[N,3,8,8] x) => (float[N,6] y) {
        maps = Conv(x, w)
        pooled = GlobalAveragePool(maps)
        rows = Flatten(pooled)
        y = Gemm<beta=3.0>(rows, dense, bias)
    }"""
    weights = {"w": normal(8, 3, 3, 3), "dense": normal(8, 6), "bias": 3 * normal(6)}
    save_graph(tmp_path / "m.onnx", graph, weights)
    recipe = [*STATIC, "--option=quant_format=QOperator"]
    printed = screen("m.onnx", *recipe, f"--ort={LATEST}", "--json=a.jsonl")
    assert ('op_types_to_quantize=["Conv"]' in printed, "pip install" in printed) == (True, False)
    cures = json.loads((tmp_path / "a.jsonl").read_text("utf-8"))["cures"]
    [older] = [cure for cure in cures if cure["change"].startswith("onnxruntime==")]
    assert f"pip install {older['change']}" in older["python"]


def test_a_remedy_on_another_release_says_so_in_its_sentence_and_its_code(screen, tmp_path):
    graph = "(float[N,3,4,4] x) => (float[N,4,4,4] y) { a = Conv(x, w) y = Relu(a) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(4, 3, 1, 1))
    recipe = [*STATIC, "--option=ActivationSymmetric=True", "--option=quant_format=QOperator"]
    printed = screen("m.onnx", *recipe, f"--quantize-on={BROKEN}", f"--ort={LATEST}")
    assert f"Quantizing on {LATEST} instead worked" in printed
    assert f"pip install onnxruntime=={LATEST}" in printed


def test_a_long_name_is_not_cut_short(screen, tmp_path):
    model = onnx.load(SAMPLES / "gemm_beta.onnx")
    [gemm] = model.graph.node
    gemm.name, gemm.output[0], model.graph.output[0].name = f"{LONG}Gemm", *[f"{LONG}y"] * 2
    onnx.save(model, tmp_path / "m.onnx")
    printed = screen("m.onnx", *STATIC, f"--ort={LATEST}", "--spans-only")
    assert (f"`{LONG}y`" in printed, "…" in printed) == (True, False)


@pytest.mark.parametrize("cause", [None, *Cause])
def test_every_flaw_has_plain_words(cause):
    for kind in FlawKind:
        for operator in ("Gemm", OUTPUTS):
            said = describe(Flaw(kind, operator, cause, "{y}", "", part="beta"))
            assert "collapse" not in said
            assert "{" not in said.replace("{y}", "")
