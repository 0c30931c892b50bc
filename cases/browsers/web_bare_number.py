"""onnxruntime-web throws a bare number, such as "Uncaught 8441856", in place of an error.

The number is no code. It is the address of a C++ exception that nothing caught, so it differs from
run to run and says nothing of the cause. Any error that ORT throws as it loads a model looks so.
Newer releases give the message, and so does the Python release of the same number.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(url=None, reported_on="1.22.0", runtime=("wasm", "chromium"))

BARE_NUMBER = Raises(
    "BareNumber",
    "Uncaught ",
    means="The number is the address of an exception, and hides the real error. To see that, load "
    "the model in Python's onnxruntime of the same version, or give it to `quantrepro triage`.",
)


def save_product(path: Path, bits: int) -> None:
    graph = f"""(float[1,32] x) => (float[1,1] y) {{
        y = com.microsoft.MatMulNBits<K=32, N=1, bits={bits}, block_size=32>(x, levels, scales)
    }}"""
    levels, scales = np.full((1, 1, 4 * bits), 0xFF, np.uint8), np.ones(1, np.float32)
    save_graph(path, graph, levels=levels, scales=scales)


@case.model()
def four_bits(path: Path) -> None:
    save_product(path, bits=4)


@case.scenario(four_bits, symptom=BARE_NUMBER)
def minimal(trial: Trial) -> None:
    """A model runs, and one that no release takes is refused in words."""
    row, invalid = np.ones((1, 32), np.float32), trial.model.with_name("invalid.onnx")
    trial.assert_equal(trial.run(trial.model, row)[0], [[7 * 32]], within=1)
    invalid.write_bytes(trial.model.read_bytes().replace(b"bits\x18\x04", b"bits\x18\x05"))
    try:
        trial.run(invalid, row)
    except Exception as refusal:
        if "is supported" not in str(refusal):
            raise
