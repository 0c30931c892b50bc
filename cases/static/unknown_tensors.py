"""QOperator quantization stops with "Invalid model with unknown initializers/tensors".

A node that stays in float reads a tensor that was quantized, and gets no DequantizeLinear for it.
Unless `ForceQuantizeNoInputCheck` is set, `QLinearWhere.quantize` leaves a Where like that, as in
masked attention. Excluding the node does not help, since its `should_quantize` is always true.

A branch of an If that reads such a tensor fails alike, with the same workaround, because
`QuantOperatorBase.quantize` dequantizes only the inputs that a node lists. The history is that of
the Where. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

UNKNOWN_TENSOR = Raises(
    "RuntimeError",
    "Invalid model with unknown initializers/tensors",
    inside="quantize_model",
    via="quantize_static",
    given=("static", "quant_format=QOperator"),
    means="The quantizer leaves a node in float, but does not dequantize the tensor that it reads.",
    when="the tensor in the message feeds a Where, or a branch of an If",
)

ROWS = normal(4, 8, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def masked_product(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,3] y) {
        scores = MatMul(x, w)
        y = Where(mask, scores, filler)
    }"""
    save_graph(path, graph, w=normal(8, 3), mask=[True, False, True], filler=normal(3, seed=2))


@case.model()
def product_in_branch(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,3] y) {
        scores = MatMul(x, w)
        y = If<
            then_branch = first () => (float[4,3] negated) { negated = Neg(scores) },
            else_branch = second () => (float[4,3] size) { size = Abs(scores) }
        >(flag)
    }"""
    save_graph(path, graph, w=normal(8, 3), flag=True)


@case.scenario(masked_product, symptom=UNKNOWN_TENSOR)
def minimal(trial: Trial) -> None:
    """A Where masks the output of a MatMul."""
    trial.assert_close(trial.quantize_static([ROWS], **QOPERATOR))


@case.scenario(product_in_branch, symptom=UNKNOWN_TENSOR)
def branch(trial: Trial) -> None:
    """The branches of an If read the output of a MatMul."""
    minimal.body(trial)


@case.workaround(minimal)
def workaround_qdq(trial: Trial) -> None:
    """Pass `quant_format=QuantFormat.QDQ` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))
