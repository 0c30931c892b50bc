"""A Keras model with a dynamic time axis stops with "Quantization parameters are not specified".

When the axis along which a Conv is dilated has no fixed size, tf2onnx cannot fold TensorFlow's
SpaceToBatchND and BatchToSpaceND back into the Conv. It spells them out as arithmetic on shapes,
which includes a Split of an int64 tensor. Calibration measures only float tensors, but the Split
quantizer demands a scale for its input whatever the type.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/intel/neural-compressor/issues/24", reported_on="1.7.0")

NO_PARAMETERS = Raises("ValueError", "Quantization parameters are not specified for param")
INTEGER_REDUCE_MIN = Raises(
    ("Fail", "InvalidGraph"), "Type Error: ..._ReduceMin", via="get_intermediate_outputs"
)
INTEGER_CONCAT = Raises(
    "ValueError", 'Quantization parameters for :"..." not specified', inside="quantize"
)
INTEGER_WEIGHT = Raises(
    "ValueError", "Only float type quantization is supported", inside="tensor_proto_to_array"
)

UINT8: dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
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
    features = layers.Conv2D(4, 3, dilation_rate=(1, 2), padding="same", activation="relu")(image)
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


def save_split_shape(path: Path, batch: str) -> None:
    graph = f"""(float[{batch},4] x) => (float[{batch},2,2] y) {{
        product = MatMul(x, w)
        shape = Shape(product)
        rows, columns = Split<axis=0>(shape)
        target = Concat<axis=0>(rows, square)
        y = Reshape(product, target)
    }}"""
    save_graph(path, graph, w=normal(4, 4), square=np.array([2, 2], np.int64))


@case.model()
def dynamic_split(path: Path) -> None:
    save_split_shape(path, batch="N")


@case.model()
def static_split(path: Path) -> None:
    save_split_shape(path, batch="2")


@case.scenario(dynamic_keras, symptom=NO_PARAMETERS, control=static_keras)
def ort(trial: Trial) -> None:
    """The same model through ORT's own `quantize_static`, as QOperator with uint8."""
    quantized = trial.quantize_static([spectrograms(64, 60)], quant_format="QOperator", **UINT8)
    trial.assert_close(quantized, tolerance=0.05)


@case.scenario(dynamic_split, symptom=NO_PARAMETERS, control=static_split)
def minimal(trial: Trial) -> None:
    """A MatMul, reshaped by way of Shape, Split and Concat. The control has a fixed batch size."""
    quantized = trial.quantize_static(ROWS, quant_format="QOperator", **UINT8)
    trial.assert_close(quantized, tolerance=0.03)


@case.workaround(ort)
def workaround_qdq(trial: Trial) -> None:
    """Use the QDQ format."""
    quantized = trial.quantize_static([spectrograms(4, 60)], quant_format="QDQ", **UINT8)
    trial.assert_close(quantized, spectrograms(2, 35), tolerance=0.05)


@case.workaround(ort)
def workaround_conv_and_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["Conv", "MatMul"]`."""
    quantized = trial.quantize_static(
        [spectrograms(4, 60)],
        quant_format="QOperator",
        op_types_to_quantize=["Conv", "MatMul"],
        **UINT8,
    )
    trial.assert_close(quantized, spectrograms(2, 35), tolerance=0.05)
