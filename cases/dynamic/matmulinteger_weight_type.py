"""`quantize_dynamic` works only with 8-bit weights, but was given a 4-bit or 16-bit `weight_type`.

It turns every MatMul into a MatMulInteger, which takes only int8 and uint8, and never checks
`weight_type` against that. So it writes a model that does not load. With 4 bits, later releases
stop sooner, in the code that packs the weights, as `uint4_conv_invalid` shows for a Conv. 4-bit
weights have a quantizer of their own.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/onnx/onnx/issues/6547", reported_on="1.20.0", bug=False)

FOUR_BITS = Raises(
    "InvalidGraph", "int4)' of input parameter (...) of operator (MatMulInteger) in node"
)
SIXTEEN_BITS = Raises(
    "InvalidGraph", "int16)' of input parameter (...) of operator (MatMulInteger) in node"
)

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }"
    save_graph(path, graph, w=normal(32, 8))


def eight_bits(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.scenario(matmul, symptom=FOUR_BITS, control=eight_bits)
def minimal(trial: Trial) -> None:
    """One MatMul with `QInt4` weights. The control has `QUInt8`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QInt4"), ROWS, tolerance=0.2)


@case.scenario(matmul, symptom=SIXTEEN_BITS)
def int16_weights(trial: Trial) -> None:
    """The same with `QInt16` weights."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QInt16"), ROWS)


def quantize_to_4_bits(source: str, target: str) -> None:
    import onnx

    try:
        from onnxruntime.quantization.matmul_nbits_quantizer import (
            MatMulNBitsQuantizer as Quantizer,
        )
    except ImportError:  # its name in older releases
        from onnxruntime.quantization.matmul_4bits_quantizer import (
            MatMul4BitsQuantizer as Quantizer,
        )
    quantizer = Quantizer(onnx.load(source), block_size=32, is_symmetric=False)
    quantizer.process()
    quantizer.model.save_model_to_file(target, use_external_data_format=True)


@case.workaround(minimal, code=quantize_to_4_bits)
def workaround_nbits(trial: Trial) -> None:
    """Quantize the float model with `MatMulNBitsQuantizer` instead of `quantize_dynamic`."""
    with trial.unsupported_if("No module named 'onnxruntime.quantization.matmul_4bits_quantizer'"):
        quantize_to_4_bits(str(trial.model), "4_bits.onnx")
    trial.assert_close(Path("4_bits.onnx"), ROWS, tolerance=0.2)


@case.workaround(int16_weights)
def workaround_eight_bits(trial: Trial) -> None:
    """Pass `weight_type=QuantType.QUInt8` to `quantize_dynamic`."""
    eight_bits(trial)
