"""`quantize_dynamic` works only with 8-bit integers, but was given a float8 `weight_type`.

It turns every MatMul into a MatMulInteger, which takes only int8 and uint8, and never checks
`weight_type` against that. So it writes a model that does not load. No report found that quotes
this message.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NOT_INTEGER = Raises(
    "InvalidGraph", "(float8e4m3fn)' of input parameter (...) of operator (MatMulInteger)"
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(
        path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4), opset=19
    )


@case.scenario(matmul, symptom=NOT_INTEGER)
def minimal(trial: Trial) -> None:
    """One MatMul with `QFLOAT8E4M3FN` weights."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QFLOAT8E4M3FN"), ROWS)


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `weight_type=QuantType.QUInt8` to `quantize_dynamic`, for weights of the same size."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
