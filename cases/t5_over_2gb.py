"""Dynamic quantization of T5-3B's encoder stops at protobuf's limit of 2 GB.

The weights lie in external files, so the model loads. But the quantizer reads them all into one
message and passes it to onnx's `infer_shapes`, which has to serialize it. That happens in the
quantizer's constructor, long before `use_external_data_format`, which only decides how the result
is saved. The fix infers shapes on the file, where the weights stay outside.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/7974",
    reported_on="1.8.0",  # the report names no release; its call is valid as written on this one
    claims=[
        Claim(
            "Shape inference is what fails, and inferring on the file would get past it.",
            "True: 1.12.0 does just that.",
        ),
        Claim(
            "There may be more to it than shape inference.",
            "Only where the result is over 2 GB too, which needs `use_external_data_format=True`.",
        ),
        Claim("The thread is still open.", "The bug has been gone since 1.12.0."),
    ],
)

OVER_2GB = "exceeds maximum protobuf size of 2GB"
TOO_BIG_TO_INFER = Raises(
    "ValueError",
    OVER_2GB,
    via="infer_shapes",
    means="The quantizer infers shapes with all weights in memory, where protobuf limits a model "
    "to 2 GB.",
    via_file="onnxruntime/quantization/",
    when="the traceback passes through the quantizer and then onnx's `infer_shapes`",
)
# The same text at another place: a result over 2 GB needs external data, and always will.
TOO_BIG_TO_SAVE = Raises(
    "ValueError",
    OVER_2GB,
    via="save_model_to_file",
    means="The quantized model is over protobuf's limit of 2 GB, and is being saved without "
    "`use_external_data_format=True`.",
    via_file="onnxruntime/quantization/",
    when="the traceback passes through `save_model_to_file`",
)
NO_RAW_DATA = Raises(
    "ValueError",
    "raw_data field doesn't exist",
    inside="save_external_data",
    means="An old onnx moves every tensor to the external data file, but can write only those held "
    "as raw bytes.",
    when="you pass `use_external_data_format=True`",
)

REPORTERS_OPTIONS: dict[str, Any] = {
    "per_channel": True,
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
    "optimize_model": False,
}
TOKENS = {
    "input_ids": np.arange(100, 900, 100, dtype=np.int64)[None],
    "attention_mask": np.ones((1, 8), np.int64),
}
ROWS = normal(4, 64, seed=1)
LIMITS: dict[str, Any] = {
    # The newest releases hold the ballast three times, and write it out.
    "memory_gib": 7,
    "disk_gib": 2.1,
    "needs_on": {">=1.11,<1.13": (2.5, 0)},
    "seconds": 300,
}


@case.model(stack="torch-1.9.0", memory_gib=6)
def t5_encoder(path: Path) -> None:
    """T5-3B's widths, and 11 of its 24 layers: the fewest that pass 2 GiB."""
    import torch
    from transformers import T5Config, T5EncoderModel

    torch.manual_seed(0)
    config = T5Config(d_model=1024, d_ff=16384, num_heads=32, d_kv=128, num_layers=11)
    names = ["input_ids", "attention_mask", "hidden_states"]
    with torch.no_grad():
        torch.onnx.export(
            T5EncoderModel(config).eval(),
            (torch.arange(8)[None], torch.ones(1, 8, dtype=torch.int64)),
            str(path),
            opset_version=12,
            input_names=names[:2],
            output_names=names[2:],
            dynamic_axes={name: {0: "batch", 1: "sequence"} for name in names},
            use_external_data_format=True,
        )


def save_with_ballast(path: Path, size: int) -> None:
    """One MatMul, and 257 unused tensors that all read the same zeros from an external file.

    So no trial has gigabytes to copy. At 8 MiB, the reader also reuses one buffer for them all.
    """
    import onnx

    graph = "(float[4,64] x) => (float[4,64] y) { y = MatMul(x, w) }"
    save_graph(path, graph, w=normal(64, 64))
    model = onnx.load(path)
    for n in range(257):
        tensor = model.graph.initializer.add(name=f"ballast_{n}", dims=[size // 4])
        tensor.data_type, tensor.data_location = tensor.FLOAT, tensor.EXTERNAL
        for key, value in {"location": "ballast", "length": size}.items():
            tensor.external_data.add(key=key, value=str(value))
    onnx.save(model, path)
    path.with_name("ballast").write_bytes(bytes(size))


@case.model()
def heavy_matmul(path: Path) -> None:
    save_with_ballast(path, size=8 * 2**20)


@case.model()
def light_matmul(path: Path) -> None:
    save_with_ballast(path, size=4096)


@case.scenario(t5_encoder, symptom=TOO_BIG_TO_INFER, memory_gib=10, disk_gib=8, seconds=1500)
def reported(trial: Trial) -> None:
    """The reporter's call, on a T5 encoder of 2.35 GB."""
    quantized = trial.quantize_dynamic(**REPORTERS_OPTIONS, use_external_data_format=False)
    trial.assert_close(quantized, TOKENS)


@case.scenario(heavy_matmul, symptom=TOO_BIG_TO_INFER, control=light_matmul, **LIMITS)
def minimal(trial: Trial) -> None:
    """The same call, on one MatMul with 2.01 GiB of unused weights. The control has 1 MiB."""
    quantized = trial.quantize_dynamic(**REPORTERS_OPTIONS, use_external_data_format=False)
    trial.assert_close(quantized, ROWS, tolerance=0.03)


@case.scenario(heavy_matmul, symptom=TOO_BIG_TO_INFER, control=light_matmul, **LIMITS)
def external_data(trial: Trial) -> None:
    """Asking for external data in the result makes no difference."""
    quantized = trial.quantize_dynamic(**REPORTERS_OPTIONS, use_external_data_format=True)
    trial.assert_close(quantized, ROWS, tolerance=0.03)


@case.workaround(external_data)
def workaround_disable_inference(trial: Trial) -> None:
    """Pass `extra_options={"DisableShapeInference": True}` and `use_external_data_format=True` to
    `quantize_dynamic`.
    """
    quantized = trial.quantize_dynamic(
        **REPORTERS_OPTIONS,
        use_external_data_format=True,
        extra_options={"DisableShapeInference": True},
    )
    trial.assert_close(quantized, ROWS, tolerance=0.03)


@case.workaround(external_data)
def workaround_patch_inference(trial: Trial) -> None:
    """Call `quantize_dynamic` with `use_external_data_format=True`, inside
    `with unittest.mock.patch("onnx.shape_inference.infer_shapes", lambda model: model)`.
    """
    from unittest.mock import patch

    with patch("onnx.shape_inference.infer_shapes", lambda model: model):
        quantized = trial.quantize_dynamic(**REPORTERS_OPTIONS, use_external_data_format=True)
    trial.assert_close(quantized, ROWS, tolerance=0.03)
