"""Static quantization by LPOT, and by Intel Neural Compressor, as it was later named."""

from __future__ import annotations

import json
import logging
import sys
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from quantrepro import Trial

_FP32 = {"activation": {"dtype": ["fp32"]}, "weight": {"dtype": ["fp32"]}}


def quantize(
    trial: Trial, batches: Sequence[Mapping[str, Any]], keep_fp32: Sequence[str] = ()
) -> Path:
    """Quantize the trial's model to QOperator format, but for the operators in `keep_fp32`."""
    import onnx

    package = "lpot" if find_spec("lpot") else "neural_compressor"
    import_module(package)  # first, because that removes every logging handler
    model = onnx.load(str(trial.model))
    loader = _Loader([[batch[x.name] for x in model.graph.input] for batch in batches])
    op_wise = {node.name: _FP32 for node in model.graph.node if node.op_type in keep_fp32}
    with _raising_what_is_logged():
        if find_spec(f"{package}.experimental"):
            quantized = _fit_by_yaml(package, model, loader, op_wise)
        else:
            quantized = _fit_by_config(model, loader, op_wise)
    if quantized is None:
        raise RuntimeError(f"{package} returned no model, and logged no exception")
    path = trial.model.with_name("quantized.onnx")
    quantized.save(str(path))
    return path


def _fit_by_yaml(package: str, model: Any, loader: _Loader, op_wise: Mapping[str, Any]) -> Any:
    settings = {
        "version": 1.0,
        "model": {"name": "model", "framework": "onnxrt_qlinearops"},
        "quantization": {"op_wise": op_wise} if op_wise else {},
        # One attempt: tuning would go on to leave more and more operators in fp32.
        "tuning": {"exit_policy": {"performance_only": True}},
    }
    Path("settings.yaml").write_text(json.dumps(settings), encoding="utf-8")
    api = import_module(f"{package}.experimental")
    quantizer = api.Quantization("settings.yaml")
    quantizer.model = api.common.Model(model)
    quantizer.calib_dataloader = loader
    return quantizer()


def _fit_by_config(model: Any, loader: _Loader, op_wise: Mapping[str, Any]) -> Any:
    from neural_compressor import PostTrainingQuantConfig, quantization

    config = PostTrainingQuantConfig(quant_format="QOperator", op_name_dict=op_wise)
    return quantization.fit(model, config, calib_dataloader=loader)


class _Loader:
    """Batches as these tools take them: the inputs in the model's order, and a label."""

    def __init__(self, batches: Sequence[Sequence[Any]]) -> None:
        self._batches, self.batch_size = batches, len(batches[0][0])

    def __iter__(self) -> Iterator[tuple[Any, int]]:
        return ((inputs if len(inputs) > 1 else inputs[0], 0) for inputs in self._batches)


@contextmanager
def _raising_what_is_logged() -> Iterator[None]:
    """These tools catch any exception, log its text and return `None`. Raise it again."""
    caught: list[BaseException] = []

    class Witness(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if error := sys.exc_info()[1]:  # the tool is still inside its `except`
                caught.append(error)

    for name in (None, "neural_compressor"):
        logging.getLogger(name).addHandler(Witness(logging.ERROR))
    yield
    if caught:
        raise caught[0]
