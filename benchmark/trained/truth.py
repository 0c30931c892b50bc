"""Quantize a prepared model by one recipe and score it, with nothing but ORT and numpy.

truth.py FOLDER RECIPE writes RECIPE.onnx, and the score in RECIPE.truth.json. If ORT cannot make
or run the quantized model, that file has the error and no score.
"""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from benchmark.trained.batches import Batch, load_batches
from benchmark.trained.plan import MODELS, Recipe

ENUMS = {
    "activation_type": quantization.QuantType,
    "weight_type": quantization.QuantType,
    "quant_format": quantization.QuantFormat,
}


class Reader:
    def __init__(self, path: Path) -> None:
        self.batches = iter(load_batches(path))

    def get_next(self) -> Batch | None:
        return next(self.batches, None)


def quantize(source: Path, target: Path, recipe: Recipe) -> None:
    options: dict[str, Any] = {
        key: ENUMS[key][value] if key in ENUMS else value for key, value in recipe.options.items()
    }
    match recipe.kind:
        case "static":
            reader = Reader(source.with_name("calibration.npz"))
            quantization.quantize_static(source, target, reader, **options)
        case "dynamic":
            quantization.quantize_dynamic(source, target, **options)
        case "nbits":
            quantizer = MatMulNBitsQuantizer(onnx.load(source), **options)
            quantizer.process()
            quantizer.model.save_model_to_file(str(target))
        case "float16":
            model = convert_float_to_float16(onnx.load(source), keep_io_types=True, **options)
            onnx.save(model, target)


def run(model: Path, inputs: list[Batch]) -> list[Batch]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, batch), strict=True)) for batch in inputs]


def measure(folder: Path, name: str) -> dict[str, float | str]:
    model, source, target = MODELS[folder.name], folder / "model.onnx", folder / f"{name}.onnx"
    inputs = load_batches(folder / "evaluation.npz")
    expected = run(source, inputs)
    try:
        quantize(source, target, model.recipes[name])
        actual = run(target, inputs)
    except Exception as error:  # ORT's errors have no narrower base
        return {"error": f"{type(error).__name__}: {error}"}
    return {"score": model.metric(inputs, expected, actual)}


if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    (folder / f"{name}.truth.json").write_text(json.dumps(measure(folder, name)))
