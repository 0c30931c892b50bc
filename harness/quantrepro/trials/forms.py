"""Other forms of a scenario: the same model and assertion, under other options of the quantizer.

A fix often covers one format, one type or one calibration method, and leaves the others.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from quantrepro.cases.facts import Facts, Method
from quantrepro.guest.case import Scenario
from quantrepro.judge.symptoms import IgnoresOption, WrongNumbers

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
    spared: Collection[str] = ()
    """The options that a control keeps as they are, since it may differ by just those."""

    def options_for(self, *, control: bool) -> dict[str, Any]:
        return {k: v for k, v in self.options.items() if not (control and k in self.spared)}

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in self.options.items())
        return f"quantize_{self.method}({options})"


def other_forms(scenario: Scenario, facts: Facts) -> Iterator[Form]:
    """Yield the forms that differ from the scenario in one respect, or in format and types.

    ORT's own failures mean the same in any form. An assertion of the scenario's may not, so that
    is varied only as far as a control can vouch for it.
    """
    if not facts.calls_8_bit_quantizer or facts.invalid_model:
        return
    parts, is_static = scenario.symptom.parts(), "static" in facts.steps
    by_ort = not any(isinstance(part, WrongNumbers | IgnoresOption) for part in parts)
    changes: list[Mapping[str, Any]] = [{"quant_format": name} for name in _FORMATS if is_static]
    if by_ort or (scenario.control and not any(isinstance(p, IgnoresOption) for p in parts)):
        changes += [{**form, **types} for form in changes for types in _STATIC_TYPES]
        changes += [{"calibrate_method": n} for n in _CALIBRATIONS] if is_static else _DYNAMIC_TYPES
        per_channel = {"per_channel": "per_channel=True" not in facts.options, "reduce_range": True}
        changes += (
            [{"quant_format": n, **per_channel} for n in _FORMATS] if is_static else [per_channel]
        )
    own = {*facts.options}
    if not any(option.startswith("calibrate_method=") for option in own):
        own.add("calibrate_method=MinMax")
    spared = {trigger.partition("=")[0] for trigger in facts.triggers if by_ort}
    for change in changes:
        if not own.issuperset(f"{key}={value}" for key, value in change.items()):
            yield Form("static" if is_static else "dynamic", change, spared)
    if by_ort and is_static:
        yield Form("dynamic", _DYNAMIC_TYPES[0])
    elif by_ort:
        yield from (Form("static", {"quant_format": name, **_UINT8}) for name in _FORMATS)
