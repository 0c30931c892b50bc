"""Noting what a scenario asks of ORT, whether through `Trial`, directly or through another tool.

A trace function sees the calls, so nothing is wrapped or imported early, and tracebacks stay as
they are. Only `record` runs this job, and takes no verdict from it.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
import threading
import traceback
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import FrameType
from typing import Any, Iterator, Mapping

from quantrepro.guest.drift import NBITS_QUANTIZERS
from quantrepro.guest.features import all_nodes, model_features, node_features, operators_of
from quantrepro.guest.files import outbox
from quantrepro.guest.jobs import run_scenario
from quantrepro.guest.models import is_quantized
from quantrepro.guest.options import spelt_options
from quantrepro.guest.runtimes import CPU, SessionSettings, remote
from quantrepro.judge.observation import Observation

NOTES_FILE = "notes.json"

_STEPS = {
    "quantize_static": "static",
    "create_calibrator": "static",
    "CalibraterBase.__init__": "static",
    "QDQQuantizer.__init__": "static",
    "ONNXRTAugment.__init__": "static",  # the calibrator of LPOT and Neural Compressor
    "quantize_dynamic": "dynamic",
    **{f"{name}.__init__": "nbits" for _, name in NBITS_QUANTIZERS},
    "MatMulBnb4Quantizer.__init__": "nbits",
    "convert_float_to_float16": "float16",
    "quant_pre_process": "pre-process",
    "infer_shapes": "pre-process",
    "InferenceSession.__init__": "load",
    "Remote.open": "load",
    "InferenceSession.run": "run",
    "RemoteSession.run": "run",
    "InferenceSession.run_with_iobinding": "run",
}
_FUNCTIONS = {name.rpartition(".")[2] for name in _STEPS}
_PACKAGES = ("onnxruntime.", "lpot.", "neural_compressor.", remote.__name__)
_OUR_PROBES = ("quantrepro.guest.models", "quantrepro.guest.numbers")
"""These load models of their own making, which say nothing about the scenario."""
_ALWAYS_NOTED = ("quant_format", "activation_type", "weight_type")
"""Their defaults differ between releases."""
_MOST_NODES = 30
"""A larger model has too many features to review, and most are there by chance."""


def watch_scenario(record: Observation, module: str, scenario: str, control: bool) -> None:
    """Run a scenario, and hand back `NOTES_FILE`, which is up to date even after a crash."""
    watcher = _Watcher(outbox() / NOTES_FILE)
    threading.settrace(watcher.on_call)
    sys.settrace(watcher.on_call)
    try:
        run_scenario(record, module, scenario, control)
    except Exception as error:
        watcher.on_failure(error)
        raise
    finally:
        sys.settrace(None)


class _Watcher:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._steps: list[str] = []
        self._lists: dict[str, set[str]] = {
            name: set() for name in ("operators", "quantized", "options", "features")
        }
        self._invalid_model = False
        self._save()

    def on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        if frame.f_code.co_name not in _FUNCTIONS or not (step := _step_of(frame)):
            return
        callers = [outer for outer, _ in traceback.walk_stack(frame)][1:]
        if any(_step_of(outer) or _module(outer).startswith(_OUR_PROBES) for outer in callers):
            return
        self._steps += [step] * (step not in self._steps)
        if step not in ("load", "run"):
            with suppress(Exception):  # an option may be anything
                self._lists["options"].update(_options(frame))
        if step != "run":
            with suppress(Exception):  # the file may be no model, or onnx may be what is broken
                self._note_model(step, _first_argument(frame))
        self._save()

    def on_failure(self, error: Exception) -> None:
        """Note a method that failed before it was entered: in its import, or in its arguments."""
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        modules = {getattr(error, "name", None), *map(_module, frames)}
        if not self._steps and isinstance(error, ImportError):
            self._steps += ["nbits"] * any(module in modules for module, _ in NBITS_QUANTIZERS)
        elif not self._steps and isinstance(error, TypeError):
            # As in "quantize_dynamic() got an unexpected keyword argument".
            self._steps += filter(None, [_STEPS.get(str(error).partition("(")[0])])
        self._save()

    def _note_model(self, step: str, given: Any) -> None:
        is_first = not self._lists["operators"]
        is_ready_made = is_first or {*self._steps} <= {"load", "run"}
        if is_ready_made and isinstance(given, (str, os.PathLike)):
            self._invalid_model |= not _is_valid(Path(given), by_ort=step != "load")
        model = _as_model(given)
        if is_first:
            self._lists["operators"] = operators_of(model)
            self._lists["features"] = model_features(model)
            if len(all_nodes(model)) <= _MOST_NODES:
                self._lists["features"] |= node_features(model)
        elif step == "load" and _is_converted(model):  # and not a calibrator's copy
            self._lists["quantized"] |= operators_of(model) - self._lists["operators"]

    def _save(self) -> None:
        lists = {
            name: sorted(filter(str.isprintable, values)) for name, values in self._lists.items()
        }
        notes = {"steps": self._steps, "invalid_model": self._invalid_model, **lists}
        self._file.write_text(json.dumps(notes), encoding="utf-8")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _step_of(frame: FrameType) -> str | None:
    function = frame.f_code.co_name
    if function not in _FUNCTIONS or not _module(frame).startswith(_PACKAGES):
        return None
    owners = type(frame.f_locals["self"]).__mro__ if "self" in frame.f_locals else ()
    names = [f"{owner.__name__}.{function}" for owner in owners] or [function]
    return next(filter(None, map(_STEPS.get, names)), None)


def _first_argument(frame: FrameType) -> Any:
    names = frame.f_code.co_varnames
    return frame.f_locals[names[names[0] == "self"]]


def _as_model(given: Any) -> Any:
    import onnx

    if isinstance(given, bytes):
        return onnx.ModelProto.FromString(given)
    if isinstance(given, (str, os.PathLike)):
        return onnx.load(os.fspath(given), load_external_data=False)
    return getattr(given, "model", given)  # a tool's wrapper, or else the model itself


def _is_converted(model: Any) -> bool:
    return any(map(is_quantized, all_nodes(model))) or "float16" in model_features(model)


def _is_valid(model: Path, *, by_ort: bool) -> bool:
    """Where a scenario only loads a model, ORT's refusal may be the bug, so onnx decides."""
    import onnx

    with suppress(Exception):
        if by_ort:
            CPU.open(model, SessionSettings(optimize=False, throwaway=True))
        else:
            onnx.checker.check_model(str(model))
            onnx.load(str(model))  # which reads its external data
        return True
    return False


def _options(frame: FrameType) -> Iterator[str]:
    """Yield the arguments of a call that are not at their defaults."""
    name, values = frame.f_code.co_name, frame.f_locals
    function = getattr(values["self"], name) if "self" in values else frame.f_globals.get(name)
    if not (function and _module(frame).startswith(_PACKAGES[0])):
        return
    chosen = _changed(function, values)
    if config := values.get("algo_config"):
        chosen.update(_changed(type(config), vars(config)))
    yield from spelt_options(chosen)


def _changed(function: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Neither a path nor an object is an option. Even `bool` of a data reader may raise."""
    parameters = inspect.signature(function).parameters
    defaults = {k: p.default for k, p in parameters.items() if p.default is not p.empty}
    plain = {k: v for k, v in values.items() if k in defaults and _is_plain(v)}
    return {
        key: value
        for key, value in plain.items()
        if key in _ALWAYS_NOTED or (value != defaults[key] and (value or defaults[key]))
    }


def _is_plain(value: Any) -> bool:
    is_name = isinstance(value, str) and value.isidentifier()
    return is_name or isinstance(value, (int, float, list, tuple, set, dict, Enum))
