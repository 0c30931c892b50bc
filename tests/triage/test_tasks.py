"""Triage's figures for a model's task, decoders, and models that are larger or slower."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.guest.numbers.statistics import Mean
from quantrepro.judge.figures import Timing
from tests.support.buggy_models import run_script
from tests.support.places import SAMPLES
from tests.support.small_cases import LATEST
from tests.support.small_models import DYNAMIC
from tests.support.small_scripts import write_script
from tests.support.task_models import (
    cosines,
    divergences,
    first_pass,
    log_softmax,
    plain_outputs,
    save_decoder,
    save_encoder,
    save_tokenizer,
    sentences,
    token_ids,
)


def both(engine, tmp_path, model, batches):
    return [[o[0] for o in plain_outputs(engine, f, batches)] for f in (tmp_path / "q.onnx", model)]


def test_embeddings_are_pooled_without_their_padding(ask, engine, tmp_path):
    model, ids = (
        save_encoder(tmp_path / "m.onnx"),
        np.random.default_rng(0).integers(200, size=(6, 10)),
    )
    mask = (np.arange(10) < np.array([[10], [3], [7], [2], [10], [5]])).astype(int)
    np.savez(tmp_path / "d.npz", **(batch := {"input_ids": ids, "attention_mask": mask}))
    answer = ask(model, "--nbits", "--data=d.npz", "--save=q.onnx")
    [actual], [expected] = both(engine, tmp_path, model, [batch])
    pooled = cosines(*((side * mask[..., None]).sum(1) for side in (actual, expected)))
    by_token = cosines(actual, expected)
    names = ["cosine", "cosine by token", "cosine of the first token"]
    truth = [pooled.mean(), by_token[mask == 1].mean(), by_token[:, 0].mean()]
    assert [answer["measured"][name] for name in names] == pytest.approx(truth, abs=1e-6)
    reach = 2.571 * pooled.std(ddof=1) / 6**0.5  # Student's t for six samples
    assert answer["intervals"]["cosine"] == pytest.approx(
        [truth[0] - reach, truth[0] + reach], abs=1e-5
    )
    assert ("kl" in answer["measured"], "It has a cosine of 0.99" in answer.said) == (False, True)


CHECKS = """
import subprocess
import sys

import numpy as np

def right(actual, expected, batch, labels):
    return float((actual[0].argmax(1) == labels).mean())

def overall(actual, expected, batches, labels):
    guesses = np.concatenate([outputs[0].argmax(1) for outputs in actual])
    return {"right": (guesses == np.concatenate(labels)).mean(), "batches": len(batches)}

overall.whole_set = True
"""


def test_accuracy_is_over_the_whole_set_and_a_check_sees_the_labels(ask, engine, tmp_path):
    model, texts = save_encoder(tmp_path / "m.onnx", classes=2), sentences(9)
    save_tokenizer(tmp_path)
    labels = np.array([0, 1, 0, 0, 1, 1, 1, 0, 1])
    rows = (f"{text},{label}" for text, label in zip(texts, labels, strict=True))
    (tmp_path / "t.csv").write_text("\n".join(rows), "utf-8")
    write_script(tmp_path, CHECKS, "c.py")
    answer = ask(model, "--nbits", "--data=t.csv", "--save=q.onnx", "--check=c.py:overall")
    batches = [{"input_ids": ids, "attention_mask": ids * 0 + 1} for ids in map(token_ids, texts)]
    actual, expected = map(np.concatenate, both(engine, tmp_path, model, batches))
    own, right = ((side.argmax(1) == labels).mean() for side in (actual, expected))
    truth = [own, right - own, divergences(actual, expected).mean(), own, 2]
    names = ["accuracy", "accuracy drop", "kl", "right", "batches"]
    assert [answer["measured"][name] for name in names] == pytest.approx(truth, rel=1e-3)
    assert (
        "it takes `labels`, and the data has none"
        in ask(model, "--nbits", "--shape=T=8", "--check=c.py:right", status=2).said
    )


def test_labels_that_count_from_one_give_no_accuracy(ask, tmp_path):
    ids = np.arange(12).reshape(3, 4)
    np.savez(tmp_path / "d.npz", input_ids=ids, attention_mask=ids * 0 + 1, labels=[1, 2, 1])
    answer = ask(save_encoder(tmp_path / "m.onnx", classes=2), "--nbits", "--data=d.npz")
    assert ("accuracy" in answer["measured"], "which count from 0" in answer.said) == (False, True)


@pytest.mark.parametrize("merged", [False, True])
def test_a_decoder_runs_with_no_data_or_with_text(ask, engine, tmp_path, merged):
    model, texts = save_decoder(tmp_path / "m.onnx", merged), sentences(3)
    options = ["--nbits", "--option=bits=8", "--tolerance=0.1"]
    assert ask(model, *options)["measured"]["kl with the cache"] > 0
    save_tokenizer(tmp_path)
    (tmp_path / "t.txt").write_text("\n".join(texts), "utf-8")
    measured = ask(
        model, *options, "--data=t.txt", "--check=" + _anything(tmp_path), "--save=q.onnx"
    )["measured"]
    outputs = both(engine, tmp_path, model, [first_pass(text, merged) for text in texts])
    assert measured["kl"] == pytest.approx(
        np.hstack(list(map(divergences, *outputs))).mean(), rel=1e-3
    )


def _anything(folder):
    write_script(folder, "def f(actual, expected, batch): pass", "c.py")
    return "c.py:f"


def test_perplexity_is_for_a_model_that_predicts_the_next_token(ask, engine, tmp_path):
    graph = "(int64[N,T] ids) => (float[N,T,200] y) { x = Gather(table, ids) y = MatMul(x, head) }"
    table, ids = normal(200, 64, scale=0.3), np.arange(5, 45).reshape(2, 20)
    np.save(tmp_path / "d.npy", ids)
    save_graph(model := tmp_path / "m.onnx", graph, table=table, head=table.T.copy())
    assert "perplexity ratio" not in ask(model, "--nbits", "--data=d.npy")["measured"]
    save_graph(model, graph, table=table, head=np.roll(table, 1, 0).T.copy())
    measured = ask(model, "--nbits", "--data=d.npy", "--save=q.onnx")["measured"]
    fits = [
        np.take_along_axis(log_softmax(side[0])[:, :-1], ids[:, 1:, None], 2).mean()
        for side in both(engine, tmp_path, model, [{"ids": ids}])
    ]
    assert measured["perplexity ratio"] == pytest.approx(np.exp(fits[1] - fits[0]), rel=1e-5)


def test_a_fault_in_only_the_later_steps_of_a_merged_decoder_is_found(ask, command, tmp_path):
    save_decoder(tmp_path / "m.onnx", merged=True)
    command("tune", "m.onnx", "--nbits", "--target=kl<=0.002", "-o", "q.onnx")
    assert ask("q.onnx", "--reference=m.onnx")["verdict"] == "clean"
    model = onnx.load(tmp_path / "q.onnx")
    [later] = [each.g for each in model.graph.node[-1].attribute if each.name == "then_branch"]
    [product] = [node for node in later.node if "a_flat" in node.output]
    [scales] = [tensor for tensor in model.graph.initializer if tensor.name == product.input[2]]
    product.input[2] = "doubled"
    doubled = onnx.numpy_helper.from_array(2 * onnx.numpy_helper.to_array(scales), "doubled")
    model.graph.initializer.append(doubled)
    onnx.save(model, tmp_path / "q.onnx")
    answer = ask("q.onnx", "--reference=m.onnx")
    assert (answer["verdict"], answer["flaws"][0]["tensor"]) == ("reproduced", "a_flat")
    assert answer["measured"]["kl"] < 0.002 < answer["measured"]["kl with the cache"]


def test_a_weight_that_is_stored_twice_opens_the_answer_and_is_cured(ask, engine, tmp_path):
    (tmp_path / "model.onnx").write_bytes((SAMPLES / "tied_embedding.onnx").read_bytes())
    options = [*DYNAMIC, "--option=EnableSubgraph=True", "--ort=1.20.1"]
    answer = ask("model.onnx", *options, remedies=True)
    assert answer.said.startswith("On 1.20.1, the file grew to 1.14 times")
    assert "the weight `wte` is stored twice" in answer.said
    [cure, *_] = answer.lines["1.20.1"]["cures"]
    (tmp_path / "paste.py").write_text(f"import os\nos.chdir({str(tmp_path)!r})\n{cure['python']}")
    assert run_script(engine, tmp_path / "paste.py", "1.20.1").returncode == 0
    sizes = [(tmp_path / name).stat().st_size for name in ("quantized.onnx", "model.onnx")]
    assert sizes[0] / sizes[1] == pytest.approx(cure["measured"]["size ratio"], abs=0.01)
    assert sizes[0] / sizes[1] < 0.6


def test_the_verdict_is_printed_before_any_remedy_is_tried(python, tmp_path):
    command = [sys.executable, "-m", "quantrepro", "triage", SAMPLES / "detector.onnx", "--static"]
    said = subprocess.check_output(
        [*command, f"--ort={LATEST}"], stderr=subprocess.STDOUT, text=True
    )
    assert said.index("Known") < said.index("Try 1:") < said.index("worked, with")
    assert said.count("It shows on") == 1


@pytest.mark.parametrize(
    ("quartiles", "slower"),
    [((0.2, 3, 11.5), False), ((1.04, 1.05, 1.06), False), ((1.4, 1.5, 1.6), True)],
)
def test_nothing_is_called_slower_where_noise_decides(quartiles, slower):
    low, median, high = quartiles
    assert Timing(median, low, high).is_slower == slower


def test_a_share_has_wilsons_interval():
    (mean := Mean()).add([1] * 62 + [0] * 2, [1] * 64)
    assert mean.interval_of_share() == pytest.approx((0.893, 0.9914), abs=1e-3)
