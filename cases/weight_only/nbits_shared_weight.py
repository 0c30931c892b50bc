"""In QDQ format, 4-bit weights that two MatMuls share give "Duplicate definition of name".

`quantize_matmul` writes a DequantizeLinear for each MatMul, and names its output after the weights.
A layer that is used twice then defines that name twice, and the model does not load.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

DEFINED_TWICE = Raises("Fail", "Duplicate definition of name (..._DQ_Q4_output)")

ROWS = normal(4, 32, seed=1)
WEIGHTS = normal(32, 32, scale=0.2)


def save_layers(path: Path, second: str) -> None:
    graph = f"""(float[4,32] x) => (float[4,32] y) {{
        hidden = MatMul(x, w)
        y = MatMul(hidden, {second})
    }}"""
    save_graph(path, graph, {"w": WEIGHTS, second: WEIGHTS}, opset=21)


@case.model()
def shared(path: Path) -> None:
    save_layers(path, "w")


@case.model()
def copied(path: Path) -> None:
    save_layers(path, "copy")


def quantize(trial: Trial, quant_format: str) -> None:
    quantized = trial.quantize_nbits(block_size=16, quant_format=quant_format)
    trial.assert_close(quantized, ROWS, tolerance=0.25)


@case.scenario(shared, symptom=DEFINED_TWICE, control=copied)
def minimal(trial: Trial) -> None:
    """Two MatMuls with one matrix. In the control each has its own copy."""
    quantize(trial, "QDQ")


@case.workaround(minimal)
def workaround_qoperator(trial: Trial) -> None:
    """Pass `quant_format=QuantFormat.QOperator`, which is the default."""
    quantize(trial, "QOperator")
