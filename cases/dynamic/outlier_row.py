"""One large value ruins the other rows of a dynamically quantized MatMul.

Dynamic quantization takes one scale for a whole activation, so an outlier in one row leaves the
others a level or two. The same file with int8 weights is right on an ARM core with SME, as
`arm64:max` has, and on QNN, whose kernels do not round it so.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", limit="design")

DROWNED = WrongNumbers("the rows beside an outlier lose their signal")


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[8,64] x) => (float[8,16] y) { y = MatMul(x, w) }", w=normal(64, 16))


def assert_other_rows(trial: Trial, outlier: float) -> None:
    rows = normal(8, 64, seed=1, scale=0.5)
    rows[0, 0] = outlier
    quantized = trial.quantize_dynamic(weight_type="QInt8", reduce_range=True)
    [actual], [expected] = (trial.run(model, rows) for model in (quantized, trial.model))
    trial.assert_equal(actual[1:], expected[1:], within=1, symptom=DROWNED)


def no_outlier(trial: Trial) -> None:
    assert_other_rows(trial, 1)


@case.scenario(matmul, symptom=DROWNED, control=no_outlier)
def minimal(trial: Trial) -> None:
    """The first row holds 200, among values near 0.5. In the control it holds 1."""
    assert_other_rows(trial, 200)
