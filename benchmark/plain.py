"""The benchmark's work as its peers do it, with nothing but ORT. It runs inside a stack.

plain.py inline|fork [--save] MODEL...

With `--save`, each quantized model is left beside its source, for another runtime to run.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import quantization

X = np.random.RandomState(0).standard_normal((4, 16)).astype(np.float32)


class Reader(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.batches = iter([{"x": X}])

    def get_next(self) -> Any:
        return next(self.batches, None)


def reproduce(source: Path, *, save: bool = False) -> None:
    """Quantize a model in the way that its name says, run both and compare."""
    uint8 = quantization.QuantType.QUInt8
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copyfile(source, "model.onnx")
        if "static" in source.name:
            quantization.quantize_static(
                "model.onnx", "out.onnx", Reader(), activation_type=uint8, weight_type=uint8
            )
        else:
            quantization.quantize_dynamic("model.onnx", "out.onnx", weight_type=uint8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        outputs = [
            onnxruntime.InferenceSession(name, options, ["CPUExecutionProvider"]).run(
                None, {"x": X}
            )[0]
            for name in (["model.onnx"] if save else ["out.onnx", "model.onnx"])
        ]
        if save:
            shutil.copyfile("out.onnx", source.with_suffix(".quantized"))
        os.chdir(source.parent)
    assert np.linalg.norm(outputs[0] - outputs[-1]) < 0.1 * np.linalg.norm(outputs[-1])


if __name__ == "__main__":
    saves = sys.argv[2] == "--save"
    for model in map(Path, sys.argv[2 + saves :]):
        if sys.argv[1] != "fork":
            reproduce(model, save=saves)
        elif os.fork() == 0:
            reproduce(model, save=saves)
            os._exit(0)
        elif os.wait()[1]:
            sys.exit(f"{model} failed")
