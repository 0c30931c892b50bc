"""A float16 model cannot be fed in onnxruntime-web: "Unsupported tensor type: float16".

JavaScript had no array of half-precision numbers, and the library's Tensor had no such type.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/9758", reported_on="1.9.0", runtime="wasm"
)

NO_SUCH_TENSOR = Raises(
    ("TypeError", "Error"), ("nsupported tensor type: float16", "unsupported data type: 10")
)

ROW = normal(1, 4, seed=1)


@case.model()
def float16_inputs(path: Path) -> None:
    graph = "(float16[1,4] x) => (float16[1,4] y) { y = Add(x, b) }"
    save_graph(path, graph, b=np.ones(4, np.float16))


@case.model()
def float32_inputs(path: Path) -> None:
    graph = """(float[1,4] x) => (float[1,4] y) {
        half = Cast<to=10>(x)
        sum = Add(half, b)
        y = Cast<to=1>(sum)
    }"""
    save_graph(path, graph, b=np.ones(4, np.float16))


@case.scenario(float16_inputs, symptom=NO_SUCH_TENSOR)
def minimal(trial: Trial) -> None:
    """One Add, whose input and output are float16."""
    trial.assert_equal(trial.run(trial.model, ROW.astype(np.float16))[0], ROW + 1, within=0.01)


@case.workaround(minimal, model=float32_inputs)
def workaround_float32_inputs(trial: Trial) -> None:
    """Keep the inputs and outputs in float32, as `keep_io_types=True` does."""
    trial.assert_equal(trial.run(trial.model, ROW)[0], ROW + 1, within=0.01)
