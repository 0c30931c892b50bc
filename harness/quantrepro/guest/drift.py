"""Calling the quantizer of any release, by reading what it has instead of its version number."""

from __future__ import annotations

import importlib
import inspect
import mmap
import re
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping

from quantrepro.guest.observing import Unsupported, stage
from quantrepro.judge.observation import Stage

QUANTIZATION = "onnxruntime.quantization"

ENUMS = {
    "activation_type": "QuantType",
    "weight_type": "QuantType",
    "quant_format": "QuantFormat",
    "calibrate_method": "CalibrationMethod",
}
WHEN_ABSENT = {
    "activation_type": "QUInt8",
    "calibrate_method": "MinMax",
    "extra_options": {},
    "optimize_model": False,
    "quant_format": "QOperator",
    "use_external_data_format": False,
}
"""What a release does when it lacks an argument, so that asking for just that loses nothing."""
REFUSAL = re.compile(r"only support uint8 for activation|quantization doesn't support data format")


def require(module: str, name: str) -> Any:
    """Return something from ORT that some releases lack. A module that is there must import."""
    try:
        with stage(Stage.IMPORT):
            found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name == "onnxruntime" or not f"{module}.".startswith(f"{error.name}."):
            raise
        raise Unsupported(f"this release has no {module}") from None
    if not hasattr(found, name):
        raise Unsupported(f"this release has no {name}")
    return getattr(found, name)


def call_quantizer(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call with enum members given by name. Raises `Unsupported` for what would be ignored."""
    parameters = inspect.signature(function).parameters
    passed = {}
    for name, value in options.items():
        if name in parameters:
            passed[name] = _member(name, value)
        elif name not in WHEN_ABSENT or WHEN_ABSENT[name] != value:
            raise Unsupported(f"this release's {function.__name__} has no {name}")
    _check_extra_options(passed.get("extra_options") or {})
    try:
        with stage(Stage.QUANTIZE):
            return function(*arguments, **passed)
    except ValueError as error:
        if REFUSAL.search(str(error)):
            raise Unsupported(f"this release says: {error}") from None
        raise


def check_config(config: Mapping[str, str]) -> None:
    """Raise `Unsupported` for a session's config entry that this release would ignore."""
    for key in config:
        # As with an extra option, a key that ORT knows is spelt out, here in its native code.
        native = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")
        with open(inspect.getfile(native), "rb") as file:
            code = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with code:
            if code.find(f"{key}\0".encode()) < 0:
                raise Unsupported(f"this release ignores the config entry {key}")


def calibration_reader(batches: Iterable[Mapping[str, Any]]) -> Any:
    """Return a data reader that asks for each batch only when the calibrator does."""
    remaining = iter(batches)
    methods = {"get_next": lambda self: next(remaining, None)}
    return type("Reader", (require(QUANTIZATION, "CalibrationDataReader"),), methods)()


def _member(option: str, value: Any) -> Any:
    if option not in ENUMS or not isinstance(value, str):
        return value
    enum = require(QUANTIZATION, ENUMS[option])
    if not hasattr(enum, value):
        raise Unsupported(f"this release has no {ENUMS[option]}.{value}")
    return getattr(enum, value)


def _check_extra_options(options: Mapping[str, Any]) -> None:
    # ORT ignores a key that it does not know. One that it knows is spelt out in its source.
    if not options:
        return
    folder = Path(inspect.getfile(importlib.import_module(QUANTIZATION))).parent
    source = b"".join(path.read_bytes() for path in folder.rglob("*.py"))
    for key in options:
        if f'"{key}"'.encode() not in source and f"'{key}'".encode() not in source:
            raise Unsupported(f"this release ignores the extra option {key}")
