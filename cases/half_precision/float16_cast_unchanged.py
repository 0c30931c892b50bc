"""The float16 converter declared a Cast's output as float16, but left the Cast making float32.

`convert_float_to_float16` of onnxconverter-common 1.16.0 changes the declared type of every tensor,
and not the `to` attribute of the model's own Casts. Every release refuses the contradiction. The
model here is written as that converter leaves it. ORT's own converter changes both.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxconverter-common/issues/320", reported_on=None, bug=False
)

EXPECTED = "does not match expected type (tensor(float))"
CONTRADICTION = Raises(
    "Fail",
    tuple(
        f"Type (tensor(float16)) of output arg (...) of node (...{name}...) {EXPECTED}"
        for name in ("Cast", "_to_copy")  # as PyTorch's two exporters name a Cast
    ),
    when="the node in the message is a Cast that the model had before it was converted to float16",
)

BATCH = {"x": normal(4, 8, seed=1), "mask": np.ones((4, 4), np.int64)}
NODES = """{
    product = MatMul(x, w)
    factor = Cast<to = 1>(mask)
    y = Mul(product, factor)
}"""


@case.model()
def converted(path: Path) -> None:
    signature = "(float16[4,8] x, int64[4,4] mask) => (float16[4,4] y) <float16[4,4] factor>"
    save_graph(path, f"{signature} {NODES}", w=normal(8, 4).astype(np.float16))


@case.model()
def original(path: Path) -> None:
    signature = "(float[4,8] x, int64[4,4] mask) => (float[4,4] y)"
    save_graph(path, f"{signature} {NODES}", w=normal(8, 4))


@case.scenario(converted, symptom=CONTRADICTION)
def minimal(trial: Trial) -> None:
    """Load a float16 model in which a mask is still cast to float32."""
    trial.run(trial.model, {**BATCH, "x": BATCH["x"].astype(np.float16)})


@case.workaround(minimal, model=original)
def workaround_own_converter(trial: Trial) -> None:
    """Convert the original with `onnxruntime.transformers.float16.convert_float_to_float16`."""
    trial.assert_close(trial.convert_float16(), BATCH)
