"""Calling the quantizer of any release, by reading what it has instead of its version number."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import re
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping

from quantrepro.guest.observing import UnreadOption, Unsupported, stage
from quantrepro.judge.observation import Stage
from quantrepro.judge.obstacles import Obstacle

QUANTIZATION = "onnxruntime.quantization"
NBITS_QUANTIZERS = (
    (f"{QUANTIZATION}.matmul_nbits_quantizer", "MatMulNBitsQuantizer"),
    (f"{QUANTIZATION}.matmul_4bits_quantizer", "MatMul4BitsQuantizer"),
)
"""The modules and names of the quantizer that writes MatMulNBits, the newest first."""
NBITS_CONFIG = "DefaultWeightOnlyQuantConfig"
"""The class of that quantizer's `algo_config`, which took `bits` before the quantizer did."""
FLOAT16_CONVERTER = ("onnxruntime.transformers.float16", "convert_float_to_float16")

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
DROPPED: set[str] = set()
"""The arguments that were left out of a call for that reason."""
REFUSAL = re.compile(
    r"only support uint8 for activation|quantization doesn't support data format"
    r"|^Only support [\d, or]+ bits"
)


def require(module: str, name: str) -> Any:
    """Return something from ORT that some releases lack. A module that is there must import."""
    try:
        with stage(Stage.IMPORT):
            found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name == "onnxruntime" or not f"{module}.".startswith(f"{error.name}."):
            raise
        raise Unsupported(Obstacle.NO_NAME.named(module)) from None
    if not hasattr(found, name):
        raise Unsupported(Obstacle.NO_NAME.named(name))
    return getattr(found, name)


def nbits_quantizer() -> Any:
    """Return the class that writes MatMulNBits, under the name that this release gives it."""
    for module, name in NBITS_QUANTIZERS:
        with suppress(Unsupported):
            return require(module, name)
    names = " or ".join(name for _, name in NBITS_QUANTIZERS)
    raise Unsupported(Obstacle.NO_NAME.named(names))


def nbits_arguments(
    quantizer: Any, options: Mapping[str, Any], when_absent: Mapping[str, Any]
) -> dict[str, Any]:
    """As `accepted_options`, but with an `algo_config` if only that takes one of the options."""
    config = getattr(inspect.getmodule(quantizer), NBITS_CONFIG, None)
    inner = {k: v for k, v in options.items() if config and k in parameters_of(config)}
    needed = (k for k in inner if k not in parameters_of(quantizer))
    if not config or all(when_absent.get(key) == _as_lists(inner[key]) for key in needed):
        return accepted_options(quantizer, options, when_absent)
    outer = {key: value for key, value in options.items() if key not in inner}
    with stage(Stage.QUANTIZE):
        algorithm = config(**accepted_options(config, inner, when_absent))
    return {**accepted_options(quantizer, outer, when_absent), "algo_config": algorithm}


def float16_converter() -> Any:
    """Return `convert_float_to_float16`, even where its package cannot be imported.

    In some releases the package imports torch and transformers, which the converter never uses.
    """
    module, name = FLOAT16_CONVERTER
    try:
        return require(module, name)
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "transformers"):
            raise
    root = Path(inspect.getfile(importlib.import_module("onnxruntime"))).parent
    spec: Any = importlib.util.spec_from_file_location(module, root / "transformers/float16.py")
    alone = importlib.util.module_from_spec(spec)
    with stage(Stage.IMPORT):
        spec.loader.exec_module(alone)
    return getattr(alone, name)


def accepted_options(
    function: Callable[..., Any], options: Mapping[str, Any], when_absent: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the options as `function` takes them. Raises `Unsupported` for one that it lacks.

    One that it lacks is dropped instead if it has the value in `when_absent`.
    """
    parameters = parameters_of(function)
    passed = {}
    for name, value in options.items():
        if name in parameters:
            passed[name] = _with_members(name, value)
        elif name not in when_absent or when_absent[name] != _as_lists(value):
            raise Unsupported(Obstacle.NO_ARGUMENT.named(function.__name__, name))
        else:
            DROPPED.add(name)
    return passed


def call_quantizer(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call with enum members given by name. Raises `Unsupported` for what would be ignored."""
    passed = accepted_options(function, options, WHEN_ABSENT)
    _check_extra_options(passed.get("extra_options") or {})
    with quantizing():
        return function(*arguments, **passed)


@contextmanager
def quantizing() -> Iterator[None]:
    """Enter the quantizer's stage, where its refusal of an option's value is `Unsupported`."""
    try:
        with stage(Stage.QUANTIZE):
            yield
    except (ValueError, AssertionError) as error:
        if REFUSAL.search(str(error)):
            raise Unsupported(Obstacle.REFUSAL.named(error)) from None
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


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, (list, tuple)) else value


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
        raise Unsupported(Obstacle.NO_NAME.named(f"{ENUMS[option]}.{value}"))
    return getattr(enum, value)


@lru_cache(maxsize=32)
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _check_extra_options(options: Mapping[str, Any]) -> None:
    # ORT ignores a key that it does not know. One that it knows is spelt out in its source.
    for key in options:
        if key not in quoted_in_the_quantizer():
            raise UnreadOption(key)


@lru_cache(maxsize=None)
def quoted_in_the_quantizer() -> frozenset[str]:
    """Return the words that stand alone between quotes in the quantizer's source."""
    folder = Path(inspect.getfile(importlib.import_module(QUANTIZATION))).parent
    source = b"".join(path.read_bytes() for path in folder.rglob("*.py"))
    return frozenset(word.decode() for _, word in re.findall(rb"([\"'])([\w.]+)\1", source))
