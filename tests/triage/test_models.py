"""Users' models, on real releases."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_scripts import triage, verdicts, write_dag_model

UINT8 = ["--option", "weight_type=QUInt8", "--option", "activation_type=QUInt8"]


def test_a_model_gets_its_spans_and_only_the_remedies_that_work(quantrepro, tmp_path):
    options = ["--static", "--reported", "1.11", "--ort", "latest", "--markdown", "a.md"]
    ran, said, lines = triage(quantrepro, write_dag_model(tmp_path), *options)
    assert (ran.status, verdicts(lines)) == (0, {BROKEN: "reproduced", LATEST: "clean"})
    remedies = lines[BROKEN]["remedies"]
    assert "op_types_to_quantize=['Conv']" in remedies
    assert any("QOperator" in remedy for remedy in remedies)
    assert not any("QDQ" in remedy or "pre_process" in remedy for remedy in remedies)
    assert "at 2 input shapes" in said
    assert 0 < lines[LATEST]["measured"]["relative error"] < 0.1


def test_wrong_numbers_name_the_first_tensor_that_diverges(quantrepro, tmp_path):
    graph = """(float[N,16] x, float[N,16] mask) => (float[N,16] y) {
        scores = MatMul(x, w)
        kept = Sub(mask, one)
        penalty = Mul(kept, huge)
        masked = Add(scores, penalty)
        shares = Softmax(masked)
        y = MatMul(shares, w)
    }"""
    constants = {"one": np.float32(1), "huge": np.float32(10000)}
    save_graph(tmp_path / "m.onnx", graph, constants, w=normal(16, 16))
    _, said, lines = triage(quantrepro, "m.onnx", "--static", *UINT8, "--ort", LATEST)
    assert (lines[LATEST]["verdict"], lines[LATEST]["diverges"]) == (
        "reproduced",
        "shares (Softmax)",
    )
    assert "op_types_to_quantize=['MatMul']" in lines[LATEST]["remedies"]
    assert "The first tensor to diverge is `shares (Softmax)`" in said


def test_a_quantized_model_is_compared_with_the_optimizer_off(quantrepro, tmp_path):
    graph = """(int8[2,8] x) => (float[16] y) {
        real = DequantizeLinear(x, scale)
        y = Reshape(real, shape)
    }"""
    save_graph(tmp_path / "q.onnx", graph, opset=13, scale=np.float32(0.1), shape=np.array([16]))
    _, said, lines = triage(quantrepro, "q.onnx", "--ort", FIXED)
    assert (lines[FIXED]["verdict"], lines[FIXED]["diverges"]) == ("reproduced", "y (Reshape)")
    assert "ORT_DISABLE_ALL" in said


def test_external_data_is_found_and_too_new_a_model_is_unsupported(quantrepro, tmp_path):
    graph = "(float[N,64] x) => (float[N,64] y) { y = MatMul(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, opset=21, w=normal(64, 64))
    model = onnx.load(tmp_path / "m.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    np.save(tmp_path / "x.npy", normal(3, 64))
    options = ["--dynamic", "--data", "x.npy", "--reported", BROKEN, "--ort", LATEST]
    _, said, lines = triage(quantrepro, "m.onnx", *options)
    assert verdicts(lines) == {BROKEN: "unsupported", LATEST: "clean"}
    assert "is fixed" not in said


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("Reshape(z, shape)", "the float model fails"),
        ("Log(z)", "gives NaN"),
        ("RandomNormalLike(z)", "outputs are random"),
    ],
)
def test_a_model_whose_control_is_unfit_reproduces_nothing(quantrepro, tmp_path, last, said):
    graph = f"(float[N,8] x) => (float[A,B] y) {{ z = MatMul(x, w) y = {last} }}"
    save_graph(tmp_path / "m.onnx", graph, w=normal(8, 4), shape=np.array([7, 5]))
    ran, _, _ = triage(quantrepro, "m.onnx", "--dynamic")
    assert (ran.status, said in ran.err) == (2, True)


def test_an_argument_that_was_left_out_is_named(quantrepro, tmp_path):
    options = ["--dynamic", "--option=optimize_model=False", "--option=weight_type=QUInt8"]
    model = write_dag_model(tmp_path)
    _, said, lines = triage(quantrepro, model, *options, "--ort", f"{FIXED},{LATEST}")
    assert f"{LATEST}: There is no argument `optimize_model`, so it was left out" in said
    assert not any("optimize_model" in remark for remark in lines[FIXED].get("remarks", []))
