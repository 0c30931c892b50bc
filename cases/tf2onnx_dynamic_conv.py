"""A Keras model with a dynamic time axis stops with "Quantization parameters are not specified".

When a dilated Conv has a spatial axis of no fixed size, tf2onnx cannot fold TensorFlow's
SpaceToBatchND back into the Conv, and spells it out as a Pad and arithmetic on shapes. To move a
Transpose past that Pad, it reorders the int64 pad sizes with a Split. Calibration measures only
float tensors, but the Split quantizer demands a scale for its input whatever the type.

LPOT, later Intel Neural Compressor, shared that defect with ORT's QOperator quantizer. In both,
other operators on the same integers fail next: Pad in the one, and Concat in the other.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

from . import _lpot

case = Case(
    url="https://github.com/intel/neural-compressor/issues/24",
    reported_on="lpot-1.5.1",
    claims=[
        Claim(
            "The model quantizes with fixed shapes, and fails once batch and time are dynamic.",
            "True (`reported` and its control). The obstacle is an int64 Split that only the "
            "dynamic export has: with that node left alone, the model quantizes and runs at "
            "another shape (`workaround_op_wise`).",
        ),
        Claim(
            "The tensor without parameters is a Conv2D's `SpaceToBatchND_reshape`.",
            "A Conv with `dilation_rate=(1, 2)` behind another Conv gives that name. That the "
            "reporter's model had such a layer is an inference from the name.",
        ),
    ],
)

NO_PARAMETERS = Raises(
    "ValueError",
    "Quantization parameters are not specified for param",
    inside="_get_quantize_input_nodes",
    given=("static", "quant_format=QOperator"),
    means="The quantizer demands a scale for a Split of integers, but calibration measures only "
    "float tensors.",
    when="the tensor in the message holds integers, such as a shape, and feeds a Split",
)

# Other ways in which these quantizers take an integer tensor for a float one.
INTEGER_REDUCE_MIN = Raises(
    ("Fail", "InvalidGraph"),
    "Type Error: ..._ReduceMin",
    via="get_intermediate_outputs",
    given="static",
    means="The calibrator measures an integer or boolean tensor as if it held floats.",
)
INTEGER_CONCAT = Raises(
    "ValueError",
    'Quantization parameters for :"..." not specified',
    inside="quantize",
    given=("static", "quant_format=QOperator"),
    means="The quantizer demands a scale for a Concat of integers, but calibration measures only "
    "float tensors.",
    when="the tensor in the message holds integers, such as a shape",
)
INTEGER_WEIGHT = Raises(
    "ValueError",
    "Only float type quantization is supported",
    inside="tensor_proto_to_array",
    means="The quantizer takes an integer constant for a weight, and can quantize only floats.",
    when="the tensor in the message holds integers, such as a shape, and not float16",
    unless="is FLOAT16",
)
# With no text, since "list index out of range" says nothing without its traceback.
INTEGER_PAD = Raises(
    "IndexError",
    inside="convert",
    via="convert_qdq_to_operator_oriented",
    given=("static", "quant_format=QOperator"),
    means="Neural Compressor takes a Pad's input for quantized when it is not, and looks for a "
    "zero point that is not there.",
    in_file="operators/pad.py",
    when="the traceback ends in Neural Compressor's `operators/pad.py`",
)
INTEGER_SPLIT = Raises(
    "Fail",
    "Type (tensor(int64)) of output arg ... of node (Split..._quant)",
    given=("static", "quant_format=QOperator"),
    means="Neural Compressor quantizes a Split of integers as if they were floats.",
    when="Neural Compressor quantized the model",
)

LPOT = ["lpot-1.5.1", *(f"neural-compressor-{release}" for release in ("1.12", "1.13", "3.7.1"))]
QOPERATOR_UINT8 = {**QDQ_UINT8, "quant_format": "QOperator"}
ROWS = [normal(2, 4, seed=seed) for seed in range(1, 5)]


def spectrograms(batch: int, frames: int) -> dict[str, Any]:
    """The same 257 frequency bins, as a sequence and as an image."""
    sequence = np.abs(normal(batch, frames, 257))
    return {"sequence": sequence, "image": sequence.transpose(0, 2, 1)[..., None].copy()}


def convert_keras_model(path: Path, batch: int | None, frames: int | None) -> None:
    import tensorflow as tf
    import tf2onnx

    tf.random.set_seed(0)
    layers = tf.keras.layers
    sequence = layers.Input((frames, 257), batch, name="sequence")
    image = layers.Input((257, frames, 1), batch, name="image")
    features = layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    features = layers.Conv2D(4, 3, dilation_rate=(1, 2), padding="same")(features)
    features = tf.transpose(tf.squeeze(layers.Conv2D(1, 1)(features), 3), (0, 2, 1))
    output = layers.Dense(16, name="output")(layers.Add()([sequence, features]))
    signature = [tf.TensorSpec(x.shape, name=x.name) for x in (sequence, image)]
    model = tf.keras.Model([sequence, image], output)
    tf2onnx.convert.from_keras(model, signature, opset=11, output_path=str(path))


@case.model(stack="tf2onnx-1.9.1")
def dynamic_keras(path: Path) -> None:
    convert_keras_model(path, batch=None, frames=None)


@case.model(stack="tf2onnx-1.9.1")
def static_keras(path: Path) -> None:
    convert_keras_model(path, batch=64, frames=60)


@case.scenario(dynamic_keras, symptom=NO_PARAMETERS, control=static_keras, stacks=LPOT)
def reported(trial: Trial) -> None:
    """LPOT on a two-input Keras model. The control has the reporter's fixed shapes."""
    batch = spectrograms(64, 60)
    trial.assert_close(_lpot.quantize(trial, [batch]), batch)


@case.workaround(reported)
def workaround_op_wise(trial: Trial) -> None:
    """Set every Split node's `dtype` to `fp32` under `quantization.op_wise` in LPOT's settings."""
    quantized = _lpot.quantize(trial, [spectrograms(4, 60)], keep_fp32=["Split"])
    trial.assert_close(quantized, spectrograms(2, 35))


@case.workaround(reported)
def workaround_op_wise_pad(trial: Trial) -> None:
    """Set every Split and Pad node's `dtype` to `fp32` in Neural Compressor's settings, under
    `quantization.op_wise` or in `op_name_dict`.
    """
    quantized = _lpot.quantize(trial, [spectrograms(4, 60)], keep_fp32=["Split", "Pad"])
    trial.assert_close(quantized, spectrograms(2, 35))


@case.scenario(
    dynamic_keras, symptom=NO_PARAMETERS, control=static_keras, documents={"1.7.0": "reproduced"}
)
def ort(trial: Trial) -> None:
    """The same model through ORT's own `quantize_static`, as QOperator with uint8."""
    quantized = trial.quantize_static([spectrograms(64, 60)], **QOPERATOR_UINT8)
    trial.assert_close(quantized, tolerance=0.05)


@case.workaround(ort)
def workaround_qdq(trial: Trial) -> None:
    """Pass `quant_format=QuantFormat.QDQ` to `quantize_static`."""
    quantized = trial.quantize_static([spectrograms(4, 60)], **QDQ_UINT8)
    trial.assert_close(quantized, spectrograms(2, 35), tolerance=0.05)


@case.workaround(ort)
def workaround_conv_and_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["Conv", "MatMul"]` to `quantize_static`."""
    quantized = trial.quantize_static(
        [spectrograms(4, 60)], op_types_to_quantize=["Conv", "MatMul"], **QOPERATOR_UINT8
    )
    trial.assert_close(quantized, spectrograms(2, 35), tolerance=0.05)


def save_split_shape(path: Path, batch: str) -> None:
    # Both halves of the Split are used, or the optimizer would replace them with a constant.
    graph = f"""(float[{batch},4] x) => (float[4,{batch}] y) {{
        product = MatMul(x, w)
        shape = Shape(product)
        rows, columns = Split<axis=0>(shape)
        target = Concat<axis=0>(columns, rows)
        y = Reshape(product, target)
    }}"""
    # LPOT's weights are int8. With every other row zero, no CPU saturates a pair of products.
    save_graph(path, graph, w=normal(4, 4) * np.array([[1], [0], [1], [0]], np.float32))


@case.model()
def dynamic_split(path: Path) -> None:
    save_split_shape(path, batch="N")


@case.model()
def static_split(path: Path) -> None:
    save_split_shape(path, batch="2")


@case.scenario(
    dynamic_split, symptom=NO_PARAMETERS, control=static_split, documents={"1.8.1": "reproduced"}
)
def minimal(trial: Trial) -> None:
    """A MatMul, reshaped by way of Shape, Split and Concat. The control has a fixed batch size."""
    trial.assert_close(trial.quantize_static(ROWS, **QOPERATOR_UINT8), tolerance=0.03)


@case.scenario(dynamic_split, symptom=NO_PARAMETERS, control=static_split, stacks=LPOT)
def minimal_lpot(trial: Trial) -> None:
    """The same small graph through LPOT."""
    quantized = _lpot.quantize(trial, [{"x": x} for x in ROWS])
    trial.assert_close(quantized, *ROWS)
