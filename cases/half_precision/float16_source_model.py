"""The model is in float16, and optimizing it before quantization has hidden its weights behind
Casts.

The CPU provider computes a float16 Conv in float32. So the optimizer puts a Cast behind each
weight, and names its output `InsertedCast_...` or `InsertedPrecisionFreeCast_...`. The quantizer
then finds no initializer for the weight. Old releases optimize by default, and later ones in
`quant_pre_process`. The report has a GFPGAN, whose weight's name shows such a Cast.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime-inference-examples/issues/363",
    reported_on=None,
    bug=False,
)

WHEN = "the model is in float16"
CAST_WEIGHT = Raises(
    "ValueError",
    "Expected Inserted...Cast_... to be an initializer",
    when=WHEN,
)
CAST_NOT_LISTED = Raises("KeyError", "Inserted_Cast_token", when=WHEN)
CAST_BIAS = Raises(
    "AttributeError",
    "'NoneType' object has no attribute 'data_type'",
    via="quantize_bias_dynamic",
    when=WHEN,
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_conv(path: Path, element: str, dtype: type) -> None:
    graph = f"({element}[1,3,4,4] x) => ({element}[1,2,4,4] y) {{ y = Conv(x, w, bias) }}"
    save_graph(path, graph, w=normal(2, 3, 1, 1).astype(dtype), bias=normal(2).astype(dtype))


@case.model()
def half(path: Path) -> None:
    save_conv(path, "float16", np.float16)


@case.model()
def single(path: Path) -> None:
    save_conv(path, "float", np.float32)


@case.scenario(half, symptom=CAST_WEIGHT | CAST_NOT_LISTED | CAST_BIAS)
def minimal(trial: Trial) -> None:
    """One float16 Conv with a bias, under `optimize_model=True`."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8", optimize_model=True)
    trial.assert_close(quantized, IMAGE.astype(np.float16))


@case.scenario(half, symptom=CAST_WEIGHT)
def pre_processed(trial: Trial) -> None:
    """The same model after `quant_pre_process`."""
    trial.only_on("x86")  # ARM has a float16 Conv, which needs no Cast
    quantized = trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8")
    trial.assert_close(quantized, IMAGE.astype(np.float16))


@case.workaround(minimal, model=single)
def workaround_float32(trial: Trial) -> None:
    """Export the model in float32, without `.half()` or an fp16 option, and quantize that file."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)
