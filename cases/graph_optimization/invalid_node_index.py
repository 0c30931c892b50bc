"""A QDQ model that concatenates a tensor with itself fails to load with "invalid node_index".

It takes graph optimization, and one DequantizeLinear that feeds both inputs of the Concat. The
index in the message is garbage that changes from run to run. That suggests that the fusion into
QLinearConcat removes the node once for each input, and reads it after it is freed, in which case
another allocator may let it pass. This was not traced in native code.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/12131", reported_on="1.11.1")

INVALID_INDEX = Raises(
    "RuntimeException",
    "no unexpected access using an invalid node_index",
    given="quant_format=QDQ",
    means="The graph optimizer fails on a quantized Concat that takes the same tensor twice.",
    when="a Concat has the same input twice, and the model loads with graph optimization off",
)

ROW = normal(1, 4)
STEP = 0.03


def save_concat(path: Path, join: str) -> None:
    graph = f"""(float[1,4] x) => (float[1,8] y) {{
        integers = QuantizeLinear(x, scale, middle)
        real = DequantizeLinear(integers, scale, middle)
        {join}
        y_integers = QuantizeLinear(joined, y_scale, middle)
        y = DequantizeLinear(y_integers, y_scale, middle)
    }}"""
    save_graph(path, graph, scale=np.float32(0.02), y_scale=np.float32(STEP), middle=np.uint8(128))


@case.model()
def with_itself(path: Path) -> None:
    save_concat(path, "joined = Concat<axis=1>(real, real)")


@case.model()
def with_another(path: Path) -> None:
    other = "other = DequantizeLinear(integers, y_scale, middle)"
    save_concat(path, f"{other} joined = Concat<axis=1>(real, other)")


@case.scenario(with_itself, symptom=INVALID_INDEX, control=with_another)
def minimal(trial: Trial) -> None:
    """Concat of one DequantizeLinear's output with itself. The control joins those of two."""
    trial.assert_optimizer_agrees(ROW, within=1.5, step=STEP)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(ROW, within=1.5, step=STEP, config=config)
