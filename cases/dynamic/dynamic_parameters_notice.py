"""This is a notice, not an error: dynamic quantization has no fixed scale for an activation.

The quantizer logs the line for each activation whose scale and zero point it was not given. In
dynamic quantization that is all of them, since the model computes both as it runs. The line shows
only where the program logs at the level INFO, as icefall's export scripts do.
"""

import logging
from pathlib import Path

from quantrepro import Case, Trial, Warns, normal, save_graph

case = Case(url="https://github.com/k2-fsa/icefall/issues/1823", reported_on="1.18.0", bug=False)

NOT_SPECIFIED = Warns(
    'Quantization parameters for tensor:"..." not specified',
    given="dynamic",
    when="the model is quantized with `quantize_dynamic`",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NOT_SPECIFIED)
def minimal(trial: Trial) -> None:
    """Quantize one MatMul dynamically, with logging at the level INFO."""
    logging.basicConfig(level=logging.INFO, force=True)
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_log_less(trial: Trial) -> None:
    """Ignore it, or hide it with `logging.getLogger().setLevel(logging.WARNING)`."""
    logging.basicConfig(level=logging.INFO, force=True)
    logging.getLogger().setLevel(logging.WARNING)
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
