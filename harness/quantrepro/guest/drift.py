"""Calling the quantizer of any release, by reading what it has instead of its version number."""

from __future__ import annotations

import importlib
import inspect
import re
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping

from quantrepro.guest.observing import Unsupported, stage
from quantrepro.judge.observation import Stage

QUANTIZATION = "onnxruntime.quantization"

ENUMS = {
    "activation_type": "QuantType",
    "weight_type": "QuantType",
    "quant_type": "QuantType",  # of a tensor, in TensorQuantOverrides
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
            passed[name] = _with_members(name, value)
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


def calibration_reader(batches: Iterable[Mapping[str, Any]]) -> Any:
    """Return a data reader that asks for each batch only when the calibrator does."""
    source = iter(batches)

    class Reader(require(QUANTIZATION, "CalibrationDataReader")):  # type: ignore[misc]
        remaining: Iterator[Mapping[str, Any]] = source
        held: list[Mapping[str, Any]] | None = None

        def get_next(self) -> Mapping[str, Any] | None:
            return next(self.remaining, None)

        def __bool__(self) -> bool:
            return True  # or `if reader:` would ask for the length

        def __len__(self) -> int:
            """Strided calibration asks for this and then for ranges, so all are read at once."""
            if self.held is None:
                self.held = list(self.remaining)
                self.remaining = iter(self.held)
            return len(self.held)

        def set_range(self, start_index: int, end_index: int) -> None:
            end_index = min(end_index, len(self))
            self.remaining = iter((self.held or [])[start_index:end_index])

    return Reader()


def _with_members(option: str, value: Any) -> Any:
    """Turn names into the members of ORT's enums, at any depth of `extra_options` too."""
    if isinstance(value, dict):
        return {key: _with_members(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_members("", item) for item in value]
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
