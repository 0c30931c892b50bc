"""`EnableSubgraph` stops at an LSTM in a branch with "'NoneType' object has no attribute 'dims'".

`LSTMQuant.quantize` first asks whether the weights can be quantized, and that check searches the
enclosing graphs too. It then fetches them from the branch alone, and gets None if they are stored
in the main graph.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NOT_IN_BRANCH = Raises(
    "AttributeError",
    "'NoneType' object has no attribute 'dims'",
    in_file="lstm.py",
    via="quantize_subgraph",
    when="you set `EnableSubgraph`, and an LSTM in a subgraph reads weights of the main graph",
)

BATCH = {"x": normal(3, 2, 8, seed=1), "first": np.array(True)}


@case.model()
def lstm_in_branch(path: Path) -> None:
    graph = """(float[3,2,8] x, bool first) => (float[3,1,2,4] y) {
        hidden = MatMul(x, projection)
        y = If<
            then_branch = one () => (float[3,1,2,4] a) { a = LSTM<hidden_size=4>(hidden, w, r) },
            else_branch = other () => (float[3,1,2,4] b) { b = LSTM<hidden_size=4>(x, w, r) }
        >(first)
    }"""
    w, r = normal(1, 16, 8, scale=0.3), normal(1, 16, 4, seed=2, scale=0.3)
    save_graph(path, graph, projection=normal(8, 8, scale=0.3), w=w, r=r)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", **options), BATCH)


@case.scenario(lstm_in_branch, symptom=NOT_IN_BRANCH, control=quantize)
def minimal(trial: Trial) -> None:
    """A MatMul, then an If with an LSTM in each branch. The control leaves the option out."""
    quantize(trial, extra_options={"EnableSubgraph": True})


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass an `op_types_to_quantize` without LSTM, such as `["MatMul"]`, to `quantize_dynamic`."""
    quantize(trial, extra_options={"EnableSubgraph": True}, op_types_to_quantize=["MatMul"])
