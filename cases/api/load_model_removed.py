"""The calling tool imports `load_model` from `quant_utils`, a helper that has been removed.

It optimized a model, if asked to, and loaded it with inferred shapes. It went when the quantizer
stopped optimizing models, and `load_model_with_shape_infer` does the rest. Old releases of Olive
import it as they start. Releases from before either helper are `unsupported`.
"""

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/Olive/issues/849", reported_on="1.16.3", bug=False)

REMOVED = Raises(
    "ImportError", "cannot import name 'load_model' from 'onnxruntime.quantization.quant_utils'"
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize(trial: Trial, model: Any) -> None:
    import onnx

    onnx.save(model, "loaded.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("loaded.onnx"), weight_type="QUInt8"), ROWS)


@case.scenario(matmul, symptom=REMOVED)
def minimal(trial: Trial) -> None:
    """Import `load_model`, and load a model with it."""
    trial.require("onnxruntime.quantization.quant_utils", "load_model_with_shape_infer")
    from onnxruntime.quantization.quant_utils import load_model

    quantize(trial, load_model(trial.model, False))


@case.workaround(minimal)
def workaround_other_helper(trial: Trial) -> None:
    """In the file that fails, import `load_model_with_shape_infer` instead of `load_model`, and
    call it with the model's `Path` alone.
    """
    load = trial.require("onnxruntime.quantization.quant_utils", "load_model_with_shape_infer")
    quantize(trial, load(trial.model))
