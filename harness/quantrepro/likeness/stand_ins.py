"""What a scenario is given when it is only rehearsed: a trial and an ORT that note its calls."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import onnx

from quantrepro.guest.options import flat_options
from quantrepro.guest.transforms import TRANSFORMS, Float16, Qat
from quantrepro.likeness.traits import FLOAT16, Trait, traits_of

_PRE_PROCESS = ("pre_process", "quant_pre_process")
_MODES = {
    **{name: each.name for each in TRANSFORMS.values() for name in (each.function, each.method)},
    Qat.function: "qat",
}
"""By the name of ORT's function or of a trial's method."""
_NOT_OPTIONS = ("model", "batches", "model_input", "model_output", "calibration_data_reader")


@dataclass
class Sketch:
    """What a scenario does, and to what."""

    traits: frozenset[Trait] | None = None
    """`None` where its model could not be built."""
    modes: list[str] = field(default_factory=list)
    """The names of the transforms that it applies, in order."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those of its transforms and of pre-processing, with `extra_options` among them."""
    pre_processes: bool = False


class Notes:
    """Makes a sketch of the calls that it is told of."""

    def __init__(self, model: Path) -> None:
        self.model, self.sketch = model, Sketch()

    def called(self, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        mode = arguments[0] if name == "transform" else _MODES.get(name) if name else None
        if not (mode or name in _PRE_PROCESS):
            return StandIn(arguments[-1] if name == "require" else "")
        paths = (each for each in [*arguments, *keywords.values()] if isinstance(each, str | Path))
        if not (self.sketch.modes or self.sketch.pre_processes):  # it may have edited the model
            self.look_at(next((Path(p) for p in paths if Path(p).is_file()), self.model))
        if mode not in self.sketch.modes:  # a second call is only for comparison
            given = flat_options(keywords).items()
            self.sketch.options |= {k: _plain(v) for k, v in given if k not in _NOT_OPTIONS}
            if self.sketch.modes == [Float16.name] and self.sketch.traits:
                self.sketch.traits |= {FLOAT16}  # it only made the model for this call
            self.sketch.modes += [mode] if mode else []
            self.sketch.pre_processes |= not mode
        return StandIn() if name[0].isupper() else self.model  # a quantizer, or what it writes

    def look_at(self, model: Path) -> None:
        with suppress(Exception):  # a case may be about a broken file
            self.sketch.traits = _traits_in(model.read_bytes())


class StandIn(ModuleType):
    """Stands for a trial, for ORT, and for anything that comes of either."""

    notes: Notes
    """Those of the scenario under way."""
    __path__: list[str] = []  # noqa: RUF012 (it makes a module a package)

    def __init__(self, name: str = "") -> None:
        super().__init__(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn.notes.model if (self.__name__, name) == ("trial", "model") else StandIn(name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return StandIn.notes.called(self.__name__, arguments, keywords)

    def __getitem__(self, key: object) -> "StandIn":
        return StandIn()

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __iter__(self) -> Iterator["StandIn"]:
        yield StandIn()

    def __enter__(self) -> "StandIn":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __mro_entries__(self, bases: object) -> tuple[()]:
        return ()


class _OrtFinder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ort = name.partition(".")[0] == "onnxruntime"
        return ModuleSpec(name, self, is_package=True) if is_ort else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def stand_in_for_ort() -> None:
    """From now on, this process imports a stand-in for any of ORT's modules."""
    sys.meta_path.insert(0, _OrtFinder())


@lru_cache(maxsize=8)
def _traits_in(model: bytes) -> frozenset[Trait]:
    return traits_of(onnx.ModelProto.FromString(model))


def _plain(value: Any) -> Any:
    """Return an option's value as JSON has it. A member of one of ORT's enums gives its name."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, StandIn):
        return value.__name__
    return value if isinstance(value, str | int | float | None) else "…"
