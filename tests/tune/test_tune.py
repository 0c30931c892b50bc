"""`quantrepro tune` on real releases. Its figures are checked with plain ORT on the saved file."""

import json
import shutil
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from tests.support.buggy_models import operators, run_script
from tests.support.places import SAMPLES
from tests.support.small_cases import FIXED, LATEST
from tests.support.small_scripts import write_script
from tests.support.task_models import (
    cosines,
    divergences,
    first_pass,
    plain_outputs,
    save_decoder,
    save_deep_mlp,
    save_encoder,
    save_tokenizer,
    sentences,
    token_ids,
)

ROWS = {"x": normal(64, 128, seed=7)}


@pytest.fixture
def tune(command, tmp_path):
    """Return what it printed, and its lines."""

    def run(*arguments, status=0):
        said = command("tune", *arguments, "-o", "out/q.onnx", "--json=t.jsonl", status=status)
        lines = tmp_path / "t.jsonl"
        texts = lines.read_text("utf-8").splitlines() if lines.exists() else []
        return " ".join(said.split()), list(map(json.loads, texts))

    np.savez(tmp_path / "seen.npz", x=normal(4, 16, 128))
    np.savez(tmp_path / "unseen.npz", **ROWS)
    return run


DATA = "--data=seen.npz", "--eval-data=unseen.npz"


def both(engine, tmp_path, model, batches, release=LATEST):
    files = tmp_path / "out/q.onnx", tmp_path / model
    return [[o[0] for o in plain_outputs(engine, file, batches, release)] for file in files]


def assert_the_script_remakes_it(engine, tmp_path, batches, release=LATEST):
    saved = tmp_path / "out/q.onnx"
    before, size = plain_outputs(engine, saved, batches, release), saved.stat().st_size
    saved.unlink()
    ran = run_script(engine, tmp_path / "out/q.py", release)
    assert ran.returncode == 0, ran.stderr
    np.testing.assert_equal(plain_outputs(engine, saved, batches, release), before)
    assert saved.stat().st_size == pytest.approx(size, abs=200)
    assert "import quantrepro" not in (script := (tmp_path / "out/q.py").read_text())
    assert str(tmp_path) not in script


@pytest.mark.parametrize("method", ["--static", "--dynamic", "--nbits"])
def test_the_saved_file_has_the_figures_that_are_reported(tune, engine, tmp_path, method):
    model = save_deep_mlp(tmp_path / "m.onnx")
    said, [saved, *others] = tune("m.onnx", method, *DATA, "--target=cosine>=0.995")
    [actual], [expected] = both(engine, tmp_path, "m.onnx", [ROWS])
    size = (tmp_path / "out/q.onnx").stat().st_size / model.stat().st_size
    assert saved["measured"]["cosine"] == pytest.approx(cosines(actual, expected).mean(), abs=1e-6)
    assert (saved["measured"]["cosine"] >= 0.995, saved["measured"]["size ratio"]) == (True, size)
    assert (saved["method"], saved["verdict"], size < 0.3) == (method[2:], "clean", True)
    assert not any(other["saved"] for other in others)
    assert "On 64 samples that the search did not see, with 95% intervals" in said
    plot = ElementTree.parse(tmp_path / "out/q.svg")
    assert len(plot.findall("{*}circle")) == 1 + len(others)
    assert_the_script_remakes_it(engine, tmp_path, [ROWS])


def test_a_looser_target_gives_a_smaller_file(tune, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx")
    sizes = [
        tune("m.onnx", *DATA, f"--target=cosine>={bound}")[1][0]["measured"]["size ratio"]
        for bound in (0.95, 0.99, 0.9995)
    ]
    assert sizes[0] < 0.16 < sizes[1] < 0.24 < sizes[2] < 0.3


def test_only_the_node_that_suffers_gets_wider_inputs(tune, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx", outlier=50, operator="Gemm")
    _, [saved, *others] = tune("m.onnx", "--static", *DATA, "--target=cosine>=0.995")
    assert min(other["measured"]["cosine"] for other in others) < 0.98
    assert saved["measured"]["size ratio"] < 0.3
    assert saved["python"].count("QUInt16") < 4
    assert '"h0": [{"quant_type": QuantType.QUInt16}]' in saved["python"]


def test_what_the_judge_rejects_is_not_saved_though_it_meets_the_targets(tune, tmp_path):
    """The optimizer rounds a MatMul's 16-bit input to 8 bits after all, which an outlier shows."""
    save_deep_mlp(tmp_path / "m.onnx", outlier=50)
    _, [saved, *others] = tune("m.onnx", "--static", *DATA, "--target=cosine>=0.995")
    [rejected] = [line for line in others if "the optimizer is at fault" in line["detail"]]
    assert (rejected["missed"], rejected["saved"]) == ([], None)
    assert "QUInt16" in rejected["python"]
    assert saved["measured"]["cosine"] > 0.999


def test_an_old_release_keeps_that_node_in_float_instead(tune, engine, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx", outlier=300, opset=12)
    tune("m.onnx", "--static", *DATA, f"--ort={FIXED}")
    [actual], [expected] = both(engine, tmp_path, "m.onnx", [ROWS], FIXED)
    assert cosines(actual, expected).mean() >= 0.99
    assert_the_script_remakes_it(engine, tmp_path, [ROWS], FIXED)


def test_when_nothing_meets_the_targets_no_model_is_written(tune, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx")
    said, lines = tune("m.onnx", *DATA, "--target=cosine>=0.999", "--target=size<=0.15", status=1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["q.svg"]
    assert ("no model was written" in said, "The nearest is" in said) == (True, True)
    assert {tuple(line["missed"]) for line in lines} >= {("cosine>=0.999",), ("size<=0.15",)}
    tune("m.onnx", *DATA)
    kept = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    tune("m.onnx", *DATA, "--target=size<=0.01", status=1)
    assert kept == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_a_model_that_fails_on_unseen_data_is_not_the_one_saved(tune, engine, tmp_path):
    """The unseen rows lie far beyond every range that calibration finds."""
    save_deep_mlp(tmp_path / "m.onnx")
    np.savez(tmp_path / "seen.npz", x=normal(4, 16, 128, scale=0.2))
    said, [saved, *others] = tune("m.onnx", "--static", *DATA, status=1)
    assert ("was rejected" in said, (tmp_path / "out/q.onnx").exists()) == (True, False)
    assert any(line["confirmed"] and line["missed"] for line in [saved, *others])


def test_a_collapse_is_not_saved_though_its_figure_is_fine(tune, engine, tmp_path):
    """Boxes in pixels hide from the relative error that every confidence is 0."""
    shutil.copy(SAMPLES / "detector.onnx", tmp_path / "m.onnx")
    shape = [
        d.dim_value or 1 for d in onnx.load("m.onnx").graph.input[0].type.tensor_type.shape.dim
    ]
    np.save(tmp_path / "x.npy", images := normal(4, *shape))
    tune("m.onnx", "--static", "--data=x.npy")
    name = onnx.load("m.onnx").graph.input[0].name
    [actual], [expected] = both(engine, tmp_path, "m.onnx", [{name: images[0]}])
    np.testing.assert_allclose(actual[..., 4:], expected[..., 4:], atol=0.05)


def test_texts_with_labels_keep_their_accuracy(tune, engine, tmp_path):
    model = save_encoder(tmp_path / "hub/model.onnx", classes=3)
    save_tokenizer(model.parent, id2label={"0": "low", "1": "mid", "2": "high"})
    texts = sentences(96)
    batches = [{"input_ids": ids, "attention_mask": ids * 0 + 1} for ids in map(token_ids, texts)]
    truth = np.concatenate([o[0] for o in plain_outputs(engine, model, batches)]).argmax(1)
    truth[::4] = 0
    rows = (f"{text};{['LOW', 'Mid', 'high'][n]}" for text, n in zip(texts, truth, strict=True))
    (tmp_path / "t.csv").write_text("\r\n".join(["Text;Label", *rows]), "utf-16", newline="")
    said, [saved, *_] = tune(model, "--static", "--data=t.csv", "--target=accuracy-drop<=0.03")
    unseen = np.arange(96) // 8 % 2 == 1
    outputs = both(engine, tmp_path, model, batches)
    own, right = ((np.concatenate(side).argmax(1) == truth)[unseen].mean() for side in outputs)
    assert saved["measured"]["accuracy"] == pytest.approx(own)
    assert saved["measured"]["accuracy drop"] == pytest.approx(right - own)
    assert (right - own <= 0.03, "On 48 samples that the search did not see" in said) == (
        True,
        True,
    )


@pytest.mark.parametrize("merged", [False, True])
def test_a_decoder_is_tuned_from_text(tune, engine, tmp_path, merged):
    model, texts = save_decoder(tmp_path / "hub/model.onnx", merged), sentences(8)
    save_tokenizer(model.parent)
    (tmp_path / "t.txt").write_text("\n".join(texts), "utf-8")
    said, [saved, *_] = tune(model, "--data=t.txt")
    batches = [first_pass(text, merged) for text in texts]
    apart = np.concatenate(list(map(divergences, *both(engine, tmp_path, model, batches))), 1)
    assert saved["measured"]["kl"] == pytest.approx(apart.mean(), rel=1e-3)
    assert (saved["targets"], apart.mean() <= 0.05) == (["kl<=0.05"], True)
    assert 0 < saved["measured"]["kl with the cache"] < 0.2
    assert saved["measured"]["size ratio"] < 0.5
    assert ("the default for such outputs" in said, "none were kept" in said) == (True, True)
    assert_the_script_remakes_it(engine, tmp_path, batches)


def test_without_data_no_range_is_calibrated(tune, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx")
    said, lines = tune("m.onnx")
    assert "static" not in {line["method"] for line in lines}
    assert "The data was generated" in said


def test_weights_behind_constants_gemms_and_nameless_nodes_are_reached(tune, engine, tmp_path):
    graph = """(float[N,128] x) => (float[N,128] y) {
        a = Gemm<transB=1>(x, first, bias) b = Tanh(a) c = MatMul(b, second) y = Tanh(c)
    }"""
    save_graph(tmp_path / "m.onnx", graph, first=normal(128, 128, scale=0.1), bias=normal(128))
    model = onnx.load(tmp_path / "m.onnx")
    second = onnx.numpy_helper.from_array(normal(128, 128, seed=1, scale=0.1))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["second"], value=second))
    for node in model.graph.node:
        node.name = ""
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    tune("m.onnx", "--nbits", *DATA)
    assert operators(tmp_path / "out/q.onnx").count("MatMulNBits") == 2
    assert_the_script_remakes_it(engine, tmp_path, [ROWS])


CHECK = """
import numpy as np

def worst(actual, expected, batches):
    error = max(np.abs(a[0] - e[0]).max() for a, e in zip(actual, expected))
    assert error < 0.06
    return {"worst": error}

worst.whole_set = True

def slips(actual, expected, batch):
    return actual[5]
"""


def test_a_check_is_a_target(tune, engine, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx")
    write_script(tmp_path, CHECK, "check.py")
    _, [saved, *_] = tune("m.onnx", *DATA, "--check=check.py:worst")
    [actual], [expected] = both(engine, tmp_path, "m.onnx", [ROWS])
    assert saved["measured"]["check: worst"] == pytest.approx(np.abs(actual - expected).max())
    assert (saved["targets"], saved["measured"]["check: worst"] < 0.06) == ([], True)
    assert "not ORT's doing: IndexError" in tune("m.onnx", "--check=check.py:slips", status=2)[0]


def test_no_time_is_no_model(tune, tmp_path):
    save_deep_mlp(tmp_path / "m.onnx")
    said, lines = tune("m.onnx", *DATA, "--seconds=0.001", status=1)
    assert ("The time ran out after 0 tries" in said, lines) == (True, [])


SLOW_SECOND_TRY = """
import os, time

def waits(actual, expected, batches):
    count = len(os.listdir("calls"))
    open(f"calls/{count}", "w").close()
    if count == 1:
        time.sleep(90)

waits.whole_set = True
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["Ctrl-C", "--seconds"])
def test_the_best_so_far_is_confirmed_and_kept(tmp_path, how):
    save_deep_mlp(tmp_path / "m.onnx")
    write_script(tmp_path, SLOW_SECOND_TRY, "check.py")
    (tmp_path / "calls").mkdir()
    words = ["tune", "m.onnx", "-o", "q.onnx", "--check=check.py:waits", "--target=cosine>=0.9"]
    words += ["--seconds=15"] if how == "--seconds" else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    command = [sys.executable, "-m", "quantrepro", *words]
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        while how == "Ctrl-C" and process.poll() is None and not (tmp_path / "calls/1").exists():
            time.sleep(0.05)
        if how == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        said = " ".join(process.communicate(timeout=100)[0].split())
    assert (process.returncode, "after 1 try" in said) == (0, True), said
    assert "MatMulNBits" in operators(tmp_path / "q.onnx")


@pytest.mark.parametrize("name", ["q.onnx", "q.py", "q.svg", "q.calibration.npz"])
def test_only_its_own_unedited_output_is_replaced(tune, tmp_path, name):
    save_deep_mlp(tmp_path / "m.onnx", layers=2)
    tune("m.onnx", "--static", *DATA)
    tune("m.onnx", "--static", *DATA)
    if name.endswith("npz"):
        np.savez(tmp_path / "out" / name, **ROWS)
    else:
        with (tmp_path / "out" / name).open("ab") as file:
            file.write(b"\x32\x04mine")  # to a model, that adds a doc string
    before = (tmp_path / "out" / name).read_bytes()
    assert f"{name} exists, and would be lost" in tune("m.onnx", *DATA, status=2)[0]
    assert (tmp_path / "out" / name).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["m.onnx", "--target=kl<=0.1"], "does not apply here: it needs scores"),
        (
            ["m.onnx", *DATA, "--target=accuracy-drop<=0.1"],
            "These do: cosine, error, size and time",
        ),
        (["m.onnx", "--target=cosine"], "Without the quotes"),
        (["m.onnx", "--data=t.txt"], "The data holds texts, and m.onnx takes x"),
        (["m.onnx", "--data=absent.npz"], "cannot be read"),
        (["m.onnx", "--processor=."], "--processor is for texts and images"),
        (["hub/model.onnx", "--data=t.txt"], "There is no tokenizer beside hub"),
        ([SAMPLES / "fp8_scale_x1.3.onnx"], "is quantized already"),
        (["none.onnx"], "has no weights"),
        ([SAMPLES / "detector.onnx", "--nbits"], "whose weights are those of Conv"),
    ],
)
def test_bad_input_names_its_cause(tune, tmp_path, arguments, said):
    save_deep_mlp(tmp_path / "m.onnx", layers=1)
    save_encoder(tmp_path / "hub/model.onnx")
    save_graph(tmp_path / "none.onnx", "(float[N,4] x) => (float[N,4] y) { y = Neg(x) }")
    (tmp_path / "t.txt").write_text("w1 w2")
    assert said in tune(*arguments, status=2)[0]
    assert not (tmp_path / "out").exists()
