"""The script uses a part of the quantizer that came after this release of ONNX Runtime.

Examples and tools follow the newest release. On an older one, the same can mostly be asked for in
other words.
"""

from pathlib import Path
from types import SimpleNamespace

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NO_MODULE = Raises(
    ("ModuleNotFoundError", "ImportError"),
    (
        "No module named 'onnxruntime.quantization.matmul_nbits_quantizer'",
        "cannot import name 'matmul_nbits_quantizer' from 'onnxruntime.quantization'",
    ),
    means="This ONNX Runtime is older than the module `matmul_nbits_quantizer`.",
)
NO_BITS = Raises(
    "TypeError",
    "MatMulNBitsQuantizer.__init__() got an unexpected keyword argument 'bits'",
    means="This ONNX Runtime is older than the argument `bits` of `MatMulNBitsQuantizer`.",
)
NO_CONFIG = Raises(
    "ImportError",
    "cannot import name 'get_qdq_config' from 'onnxruntime.quantization",
    means="This ONNX Runtime is older than the function `get_qdq_config`.",
)
NO_4_BIT_TYPE = Raises(
    "AttributeError",
    ("QInt4", "QUInt4"),
    inside="__getattr__",
    means="This ONNX Runtime is older than the 4-bit members of `QuantType`.",
)

NBITS = "onnxruntime.quantization.matmul_nbits_quantizer"
ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


@case.scenario(matmul, symptom=NO_MODULE)
def minimal(trial: Trial) -> None:
    """Import `matmul_nbits_quantizer`, on a release that can quantize to 4 bits."""
    quantized = trial.quantize_nbits(block_size=32)
    import onnxruntime.quantization.matmul_nbits_quantizer  # noqa: F401

    trial.assert_close(quantized, ROWS, tolerance=0.2)


@case.workaround(minimal)
def workaround_old_names(trial: Trial) -> None:
    """Write `from onnxruntime.quantization.matmul_4bits_quantizer import MatMul4BitsQuantizer`."""
    trial.require("onnxruntime.quantization.matmul_4bits_quantizer", "MatMul4BitsQuantizer")
    trial.assert_close(trial.quantize_nbits(block_size=32), ROWS, tolerance=0.2)


@case.scenario(matmul, symptom=NO_BITS)
def bits(trial: Trial) -> None:
    """Pass `bits=4` to `MatMulNBitsQuantizer`."""
    quantizer = trial.require(NBITS, "MatMulNBitsQuantizer")(
        str(trial.model), bits=4, block_size=32
    )
    quantizer.process()
    quantizer.model.save_model_to_file("quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS, tolerance=0.2)


@case.workaround(bits)
def workaround_bits_in_config(trial: Trial) -> None:
    """Pass `algo_config=DefaultWeightOnlyQuantConfig(bits=4, block_size=32)` instead of `bits`."""
    config = trial.require(NBITS, "DefaultWeightOnlyQuantConfig")(bits=4, block_size=32)
    trial.assert_close(trial.quantize_nbits(algo_config=config), ROWS, tolerance=0.2)


@case.scenario(matmul, symptom=NO_CONFIG)
def qdq_config(trial: Trial) -> None:
    """Import `get_qdq_config`, and quantize with the configuration that it gives."""
    from onnxruntime.quantization import QuantType, get_qdq_config, quantize

    reader = SimpleNamespace(get_next=iter([{"x": ROWS}, None]).__next__)
    config = get_qdq_config(str(trial.model), reader, weight_type=QuantType.QUInt8)
    quantize(str(trial.model), "quantized.onnx", config)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(qdq_config)
def workaround_quantize_static(trial: Trial) -> None:
    """Call `quantize_static(source, target, reader, quant_format=QuantFormat.QDQ)` instead."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))


@case.scenario(matmul, symptom=NO_4_BIT_TYPE)
def int4_type(trial: Trial) -> None:
    """Quantize statically with `QuantType.QUInt4` weights."""
    from onnxruntime.quantization import QuantType

    four = QuantType.QUInt4.name
    quantized = trial.quantize_static([ROWS], activation_type="QUInt8", weight_type=four)
    trial.assert_close(quantized, tolerance=0.3)


@case.workaround(int4_type)
def workaround_8_bits(trial: Trial) -> None:
    """Use `QuantType.QUInt8` instead."""
    trial.assert_close(
        trial.quantize_static([ROWS], activation_type="QUInt8", weight_type="QUInt8")
    )
