"""Dynamic quantization accepts 4-bit weights for a Conv, and gives a model that does not load.

`quantize_dynamic` turns every Conv into a ConvInteger, which takes only 8-bit types, and never
checks `weight_type` against that. Later releases stop sooner, by accident: their 4-bit arrays have
a type of their own, which the code that packs the weights refuses as not 8-bit.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/25631",
    reported_on="1.22.0",
    may_refuse=True,
)

INVALID_TYPE = Raises(
    "InvalidGraph",
    "Type 'tensor(uint4)' of input ... (ConvInteger)",
    means="`quantize_dynamic` gave a Conv 4-bit weights, and ConvInteger takes only 8-bit ones.",
)
NOT_PACKED = Raises(
    "RuntimeError",
    "must be 8-bit before packing as 4-bit values",
    unless="quantize_static",
    given="dynamic",
    means="`quantize_dynamic` works only with 8-bit weights, and 4-bit ones need `quantize_static` "
    "or, for a MatMul, `MatMulNBitsQuantizer`.",
    when="you pass a 4-bit `weight_type` to `quantize_dynamic`",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=21, w=normal(2, 3, 1, 1))


def eight_bits(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.scenario(conv, symptom=INVALID_TYPE | NOT_PACKED, control=eight_bits)
def minimal(trial: Trial) -> None:
    """One Conv with `QUInt4` weights. The control has `QUInt8`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt4"), IMAGE, tolerance=0.2)


@case.workaround(minimal)
def workaround_static(trial: Trial) -> None:
    """Call `quantize_static` with `quant_format=QuantFormat.QDQ`,
    `activation_type=QuantType.QUInt8` and `weight_type=QuantType.QUInt4` instead of
    `quantize_dynamic`.

    On 1.23.x that fails to pack the weights too, since the onnx beside it is too new.
    """
    quantized = trial.quantize_static([IMAGE], **{**QDQ_UINT8, "weight_type": "QUInt4"})
    trial.assert_close(quantized, tolerance=0.2)
