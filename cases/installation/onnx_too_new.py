"""The installed onnx is too new for this quantizer, which uses the removed `onnx.mapping`.

onnx 1.19 dropped that table of element types. ORT declares no dependency on onnx, so an installer
puts the newest beside a pinned onnxruntime. The last releases that use the table do so only for
per-channel weights. The same version dropped the 4-bit types that the quantizer imported from it.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NO_MAPPING = Raises(
    "AttributeError",
    "module 'onnx' has no attribute 'mapping'",
    # Other tools use the table too, and are not cured by another onnxruntime.
    inside=(
        "quantize_initializer",
        "quantize_weight_per_channel",
        "quantize_weight_per_channel_impl",
    ),
    in_file="onnxruntime/quantization/",
    when="the traceback ends in a file of `onnxruntime/quantization`",
)
NO_4_BIT_TYPES = Raises(
    "RuntimeError",
    "must be 8-bit before packing as 4-bit values",
    unless="quantize_dynamic",
    given="static",
    means="The installed onnx is too new for this quantizer, which misses its 4-bit types there.",
    when="you pass a 4-bit `weight_type` to `quantize_static`, and have onnx 1.19 or later",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_MAPPING, dependencies={"onnx": "1.19.1"})
def minimal(trial: Trial) -> None:
    """Quantize one MatMul per channel, beside onnx 1.19.1."""
    quantized = trial.quantize_dynamic(weight_type="QInt8", per_channel=True, reduce_range=True)
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal, dependencies={})
def workaround_older_onnx(trial: Trial) -> None:
    """Install the version of onnx that was current when your onnxruntime was released."""
    minimal.body(trial)


@case.scenario(matmul, symptom=NO_4_BIT_TYPES, dependencies={"onnx": "1.19.1"})
def four_bits(trial: Trial) -> None:
    """Quantize statically with 4-bit weights, beside onnx 1.19.1."""
    quantized = trial.quantize_static([ROWS], activation_type="QUInt8", weight_type="QUInt4")
    trial.assert_close(quantized, tolerance=0.3)


@case.workaround(four_bits, dependencies={"onnx": "1.18.0", "onnx-ir": None})
def workaround_onnx_1_18(trial: Trial) -> None:
    """Run `pip install onnx==1.18.0`."""
    four_bits.body(trial)
