"""The table of transforms: the things that a recipe can do to a model.

To add one, write its class here and list it in `TRANSFORMS`. It then has a flag in `triage` and
`reduce`, and works in their scripts, in `new` and through `Trial.transform`.
"""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping

from quantrepro.guest.drift import (
    QUANTIZATION,
    WHEN_ABSENT,
    calibration_reader,
    call_quantizer,
    require,
)
from quantrepro.guest.models import Summary
from quantrepro.judge.symptoms import AGAINST_FLOAT, AGAINST_UNOPTIMIZED

Options = Mapping[str, Any]

_UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
_INT8 = {"activation_type": "QInt8", "weight_type": "QInt8"}
_USUAL_DYNAMIC: list[Options] = [
    {"weight_type": "QUInt8"},
    {"weight_type": "QInt8", "per_channel": True},
]


class Transform:
    name = ""
    """As in its flag, and in the files that name it."""
    function = ""
    """ORT's function. Where there is none, the model is left as it is."""
    calibrates = False
    tolerance = 0.5
    """Far above the ordinary error of a deep model at 8 bits, and below unrelated outputs'."""
    wrong_numbers = AGAINST_FLOAT
    pinned: tuple[str, ...] = ()
    """The options whose defaults differ between releases."""
    portable: tuple[Options, ...] = ()
    """Values for some of those, which every release takes and every CPU computes alike."""

    def apply(self, model: Path, output: Path, batches: Iterable[Any], options: Options) -> None:
        function = require(QUANTIZATION, self.function)
        readers = [calibration_reader(batches)] if self.calibrates else []
        call_quantizer(function, str(model), str(output), *readers, **options)

    def defaults(self) -> Options:
        """Return what this release does for each of the `pinned` options when it is not given."""
        parameters = inspect.signature(require(QUANTIZATION, self.function)).parameters
        values = {
            k: parameters[k].default if k in parameters else WHEN_ABSENT[k] for k in self.pinned
        }
        return {key: getattr(value, "name", value) for key, value in values.items()}

    def took_effect(self, before: Summary, after: Summary) -> bool:
        return after.quantized_nodes > before.quantized_nodes

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        """Yield changes of options that often cure a failure."""
        if options.get("per_channel"):
            yield {"per_channel": False}
        if options.get("extra_options"):
            yield {"extra_options": {}}
        present = [operator for operator in ("Conv", "Gemm", "MatMul") if operator in operators]
        for chosen in [present, *([operator] for operator in present)]:
            if chosen and set(chosen) != operators:
                yield {"op_types_to_quantize": chosen}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        """Yield other transforms to try: the name, the options kept and the options added."""
        yield from ()


class Static(Transform):
    name, function, calibrates = "static", "quantize_static", True
    pinned = ("quant_format", "activation_type", "weight_type", "optimize_model")
    portable = ({"optimize_model": False}, _UINT8)

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield from ({"quant_format": form, **_UINT8} for form in ("QOperator", "QDQ"))
        yield {"quant_format": "QDQ", **_INT8}
        yield {"activation_type": "QUInt8", "weight_type": "QInt8", "reduce_range": True}
        if "calibrate_method" in options:
            yield {"calibrate_method": "MinMax"}
        yield from super().remedies(options, operators)
        if "MatMul" in operators:
            unrounded = {"OpTypesToExcludeOutputQuantization": ["MatMul"]}
            extra = {**options.get("extra_options", {}), **unrounded}
            yield {"op_types_to_quantize": ["MatMul"], "extra_options": extra}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        shared = ("per_channel", "reduce_range", "use_external_data_format", "optimize_model")
        kept = {key: value for key, value in options.items() if key in shared}
        return ((Dynamic.name, kept, added) for added in _USUAL_DYNAMIC)


class Dynamic(Transform):
    name, function = "dynamic", "quantize_dynamic"
    pinned = ("weight_type", "optimize_model")
    portable = ({"optimize_model": False}, {"weight_type": "QUInt8"})

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield from [*_USUAL_DYNAMIC, {"weight_type": "QInt8"}]
        yield {"weight_type": "QInt8", "reduce_range": True}
        yield from super().remedies(options, operators)


class Qat(Transform):
    """Only the case API offers this, since ORT dropped it in 1.11.0."""

    function = "quantize_qat"


class AlreadyQuantized(Transform):
    """The model is compared with itself, with graph optimization on and off."""

    name, wrong_numbers = "optimizer", AGAINST_UNOPTIMIZED
    tolerance = 0.2
    """The weights are the same on both sides, and only activations round otherwise."""


TRANSFORMS = {each.name: each for each in (Static(), Dynamic(), AlreadyQuantized())}
