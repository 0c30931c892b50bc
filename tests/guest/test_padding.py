"""Padding is found by what the model does with an input, whatever that input is called."""

import numpy as np
import pytest

from quantrepro import normal, save_graph
from tests.support.small_models import DYNAMIC

# Where `marks` is not `real`, the Sin makes any rounding a large error.
GRAPH = """(int64[{rows},S] ids, int64[{rows},S] {name}) => (float[{rows},S,8] y) {{
    vectors = Gather(table, ids)
    z = MatMul(vectors, w)
    marks = Cast<to=1>({name})
    column = Unsqueeze<axes=[2]>(marks)
    apart = Sub(column, real)
    padded = Abs(apart)
    kept = Sub(one, padded)
    seen = {seen}
    context = {context}
    sharp = Mul(z, gain)
    wild = Sin(sharp)
    junk = Mul(wild, padded)
    own = Add(z, context)
    y = Add(own, junk)
}}"""
MASKED, UNMASKED = "Mul(z, kept)", "Identity(z)"
BOTH_WAYS, CAUSAL, NONE = "ReduceMean<axes=[1]>(seen)", "CumSum(seen, axis)", "Identity(seen)"
AT_PADDING = "relative error at padded positions"


def save(folder, name="m", real=1, rows="N", seen=MASKED, context=BOTH_WAYS, left=False):
    weights = {"table": normal(50, 16), "w": normal(16, 8, seed=1, scale=0.05), "axis": np.array(1)}
    constants = {"one": np.float32(1), "gain": np.float32(1000), "real": np.float32(real)}
    graph = GRAPH.format(name=name, rows=rows, seen=seen, context=context)
    save_graph(folder / "m.onnx", graph, weights, **constants)
    count = 2 if rows == "N" else rows
    tokens = np.arange(16) < np.arange(8, 8 + count)[:, None]
    marks = np.where(tokens[:, ::-1] if left else tokens, real, 1 - real)
    np.savez(folder / "x.npz", ids=np.arange(count * 16).reshape(count, 16), **{name: marks})
    return "m.onnx", *DYNAMIC, "--data=x.npz"


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"name": "attention_mask", "real": 0, "rows": 3},
        {"name": "key_padding_mask", "left": True, "rows": 1},
        {"context": CAUSAL},
    ],
    ids=str,
)
def test_padded_positions_are_measured_apart(ask, tmp_path, how):
    answer = ask(*save(tmp_path, **how))
    figures = answer["measured"]
    assert (answer["verdict"], figures["relative error"] < 0.05) == ("clean", True)
    assert figures[AT_PADDING] > 0.5


def test_a_tolerance_covers_the_padding_too(ask, tmp_path):
    assert ask(*save(tmp_path), "--tolerance=0.5")["verdict"] == "reproduced"


@pytest.mark.parametrize("context", [BOTH_WAYS, CAUSAL, NONE])
def test_an_input_that_is_only_called_a_mask_hides_no_error(ask, tmp_path, context):
    answer = ask(*save(tmp_path, "attention_mask", seen=UNMASKED, context=context))
    assert (answer["verdict"], AT_PADDING in answer["measured"]) == ("reproduced", False)
