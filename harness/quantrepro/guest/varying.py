"""Running a scenario with another method of quantization, or other options, in place of its own.

Static and dynamic quantization share most of their code, and all methods read and write files
alike. Only a run tells whether a bug that was met under one is also met under another, and which
of a scenario's options its bug needs.
"""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Mapping

from quantrepro.guest.drift import (
    QUANTIZATION,
    WHEN_ABSENT,
    accepted_options,
    calibration_reader,
    parameters_of,
)
from quantrepro.guest.graphs import Array, normal, weight_names
from quantrepro.guest.jobs import run_scenario
from quantrepro.guest.models import summarize
from quantrepro.guest.observing import Unsupported
from quantrepro.guest.options import without_option
from quantrepro.guest.rewriting import converted
from quantrepro.guest.transforms import TRANSFORMS, Dynamic, Static
from quantrepro.judge.observation import Observation

_EXTERNAL, _READER = "use_external_data_format", "calibration_data_reader"
_OPSET_FOR_CHANNELS = 13


def run_varied(
    record: Observation,
    module: str,
    scenario: str,
    control: bool,
    method: str,
    options: Mapping[str, Any],
) -> None:
    """Each call of `quantize_static` or `quantize_dynamic` applies `method` instead.

    It keeps those of the call's options that the method has. `options` replace them, and one that
    is `None` there is left out.
    """
    package, other = import_module(QUANTIZATION), TRANSFORMS[method]
    real = {each.name: getattr(package, each.function) for each in (Static, Dynamic)}
    replaced = []

    def apply(model: Any, output: Any, given: Mapping[str, Any]) -> None:
        if method not in real:
            if hasattr(model, "graph"):
                raise Unsupported("our call of that method takes only a path")
            saving = {key: value for key, value in given.items() if key == _EXTERNAL}
            other.apply(Path(model), Path(output), (), saving)
            return
        function = real[method]
        kept = {key: value for key, value in given.items() if key in parameters_of(function)}
        for key in (key for key in options if options[key] is None):
            kept = without_option(kept, key)
        added = {key: value for key, value in options.items() if value is not None}
        kept.update(accepted_options(function, added, WHEN_ABSENT))
        if options.get("per_channel") and options.get("quant_format") == "QDQ":
            model = _with_opset_for_channels(model)
        if other.calibrates and _READER not in kept:
            kept[_READER] = calibration_reader(_random_batches(model))
        function(model, output, **kept)

    def stand_in(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> None:
            replaced.append(function)
            given = inspect.signature(function).bind(*arguments, **keywords).arguments
            apply(given.pop("model_input"), given.pop("model_output"), given)

        return call

    def calibrate_directly(*arguments: Any, **keywords: Any) -> None:
        raise Unsupported("only static quantization has a calibrator")

    if not other.calibrates:
        vars(package)["create_calibrator"] = calibrate_directly
    for name, function in real.items():
        setattr(package, TRANSFORMS[name].function, stand_in(function))
        type(TRANSFORMS[name]).took_effect = other.took_effect  # type: ignore[method-assign, assignment]
    # What an option promises depends on the format, so the trial must know of another.
    told = options if {*options} == {"quant_format"} and options["quant_format"] else {}
    try:
        run_scenario(record, module, scenario, control, **told)
    finally:
        if not replaced:
            raise Unsupported("the scenario calls neither function")


def _with_opset_for_channels(model: Any) -> Any:
    """Below opset 13, no QDQ model with a scale for each channel loads, whatever else it has."""
    with suppress(Exception):  # it is no path, or cannot be converted
        if (summarize(Path(model)).opset or 0) < _OPSET_FOR_CHANNELS:
            return str(converted(Path(model), _OPSET_FOR_CHANNELS))
    return model


def _random_batches(model: Any) -> list[dict[str, Array]]:
    """Return calibration data, or none if the model cannot be read, which ORT will then say."""
    import numpy as np
    import onnx

    with suppress(Exception):
        loaded = hasattr(model, "graph")
        graph = (model if loaded else onnx.load(str(model), load_external_data=False)).graph
        batch = {}
        for each in (each for each in graph.input if each.name not in weight_names(graph)):
            tensor = each.type.tensor_type
            kind = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
            dtype = np.dtype("float32" if kind == "float" else kind)
            shape = [axis.dim_value or 4 for axis in tensor.shape.dim]
            batch[each.name] = (normal(*shape) if dtype.kind == "f" else np.ones(shape)).astype(
                dtype
            )
        return [batch]
    return []
