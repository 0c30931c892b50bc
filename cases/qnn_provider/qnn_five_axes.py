"""A quantized MatMul whose input has five axes is wrong on QNN, or crashes it.

Which of the two depends on the shape. The same product with four axes is right.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Crashes, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "a product over five axes is wrong",
    judged="a kernel is at fault in ...",
    given=("near MatMul", "rank=5"),
)
CRASH = Crashes("SIGSEGV", given="QLinearMatMul")


def save_product(path: Path, shape: str, rows: int, columns: int) -> None:
    graph = f"(float[{shape},{rows}] x) => (float[{shape},{columns}] y) {{ y = MatMul(x, w) }}"
    save_graph(path, graph, opset=13, w=normal(rows, columns))


@case.model()
def five_axes(path: Path) -> None:
    save_product(path, "2,2,4,4", 4, 4)


@case.model()
def one_row(path: Path) -> None:
    save_product(path, "1,1,3,3", 1, 3)


def assert_product(trial: Trial, *shape: int) -> None:
    quantized = trial.quantize_static(
        [normal(*shape)], **{**QDQ_UINT8, "quant_format": "QOperator"}
    )
    trial.assert_close(quantized, symptom=WRONG)


@case.scenario(five_axes, symptom=WRONG | CRASH)
def minimal(trial: Trial) -> None:
    """A QLinearMatMul of 2×2×4×4×4."""
    assert_product(trial, 2, 2, 4, 4, 4)


@case.scenario(one_row, symptom=WRONG | CRASH)
def crash(trial: Trial) -> None:
    """A QLinearMatMul of 1×1×3×3×1."""
    assert_product(trial, 1, 1, 3, 3, 1)
