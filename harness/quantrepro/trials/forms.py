"""Other forms of a scenario: the same model and assertion, under other options of the quantizer.

A fix often covers one format, one type or one calibration method, and leaves the others.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from quantrepro.cases.facts import Facts, Method

_FORMATS = ("QDQ", "QOperator")
_CALIBRATIONS = ("MinMax", "Entropy", "Percentile", "Distribution")
_UINT8: dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
# Without reduce_range, sums of products with int8 weights saturate on some CPUs.
_INT8_WEIGHTS: dict[str, Any] = {"weight_type": "QInt8", "reduce_range": True}
_STATIC_TYPES = (_UINT8, *({"activation_type": t, **_INT8_WEIGHTS} for t in ("QUInt8", "QInt8")))
_DYNAMIC_TYPES = ({"weight_type": "QUInt8"}, _INT8_WEIGHTS)


class Form(NamedTuple):
    method: Method
    options: Mapping[str, Any]
    """They replace the scenario's own. One that is `None` is left out."""

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in self.options.items())
        return f"quantize_{self.method}({options})"


def other_forms(facts: Facts) -> Iterator[Form]:
    """Yield the forms that differ from the scenario in one respect, or in format and types."""
    if not facts.calls_8_bit_quantizer or facts.invalid_model:
        return
    is_static = "static" in facts.steps
    changes: list[Mapping[str, Any]] = [{"per_channel": "per_channel=True" not in facts.options}]
    if is_static:
        formats = [{"quant_format": name} for name in _FORMATS]
        changes += [*formats, *({"calibrate_method": name} for name in _CALIBRATIONS)]
        changes += [{**form, **types} for form in formats for types in _STATIC_TYPES]
    else:
        changes += _DYNAMIC_TYPES
    own = {*facts.options}
    if not any(option.startswith("calibrate_method=") for option in own):
        own.add("calibrate_method=MinMax")
    for change in changes:
        if not own.issuperset(f"{key}={value}" for key, value in change.items()):
            yield Form("static" if is_static else "dynamic", change)
    if is_static:
        yield Form("dynamic", _DYNAMIC_TYPES[0])
    else:
        yield from (Form("static", {"quant_format": name, **_UINT8}) for name in _FORMATS)
