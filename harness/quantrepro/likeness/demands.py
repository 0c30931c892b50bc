"""What a bug demands of a recipe, from the calls of its scenario, its control and its cures."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from quantrepro.core.columns import Column
from quantrepro.guest.transforms import NODE_LISTS, TRANSFORMS
from quantrepro.likeness.stand_ins import Sketch
from quantrepro.likeness.usage import Usage, with_defaults

CHOSEN_OPERATORS = "op_types_to_quantize"
_USUAL: Mapping[str, Sequence[Any]] = {
    "activation_type": ("QInt8", "QUInt8"),
    "weight_type": ("QInt8", "QUInt8"),
    "quant_format": ("QDQ", "QOperator"),
    "calibrate_method": ("MinMax",),
    "keep_io_types": (True,),
    "bits": (4,),
}
"""Values that a case spells out only so that every release does the same."""
_INCIDENTAL = ("reduce_range", "block_size", "is_symmetric", "quant_axes", CHOSEN_OPERATORS)
_OFF = "False"
"""The value of a switch that is on unless it is given."""


@dataclass(frozen=True)
class Demands:
    modes: list[str]
    """Any of these transforms will do. None at all means that the model comes quantized."""
    pre_processes: bool
    needed: dict[str, Any]
    others: dict[str, Any]
    """Other options that the scenario passes, though nothing says that the bug needs them."""
    cures: list[dict[str, Any]]
    """Changes of options that avoid it."""
    told_by_control: bool

    def admit(self, usage: Usage) -> bool:
        return (
            (usage.mode in self.modes or not self.modes)
            and usage.pre_processes >= self.pre_processes
            and all(is_met(key, value, usage.options) for key, value in self.needed.items())
            and not any(_has_all(usage.options, cure) for cure in self.cures)
        )


def demands_of(
    sketch: Sketch,
    control: Sketch | None,
    cures: Sequence[Sketch],
    given: Sequence[str],
    title: str,
    release: Column,
) -> Demands:
    """`given` is that of the symptom, and `cures` are the workarounds that hold on the release."""
    mode = sketch.modes[-1] if sketch.modes else ""
    own = with_defaults(mode, sketch.options, release)

    def changed_in(other: Sketch) -> dict[str, Any]:
        theirs = with_defaults(mode, other.options, release)
        same = (other.modes, other.traits) == (sketch.modes, sketch.traits)
        return {k: theirs.get(k) for k in own | theirs if same and own.get(k) != theirs.get(k)}

    by_control = changed_in(control) if control else {}
    changes = [changed_in(c) for c in cures if c.pre_processes == sketch.pre_processes]
    unusual = {k: v for k, v in sketch.options.items() if v and _is_unusual(k, v)}
    # With a real model, or with another for the control, the options may be just the reporter's.
    is_minimal = sketch.traits and not (control and control.traits != sketch.traits)
    needed = {
        key: value
        for key, value in own.items()
        if (key in by_control and (value or by_control[key]) and key not in NODE_LISTS)
        or (key in sketch.options and _speaks(title, key, value))
        or (key in unusual and (is_minimal or key.endswith(("_type", "_method"))))
        or (key in unusual and any(not change.get(key, True) for change in changes))
    }
    needed |= {key: _OFF for key in sketch.options if f"{key}={_OFF}" in title}
    needed |= dict(_given_options(given, own))
    modes = [word for word in given if word in TRANSFORMS]
    if not modes and mode:  # what goes wrong in pre-processing does so before any transform
        modes = [*TRANSFORMS] if sketch.pre_processes and _is_of_pre_processing(title) else [mode]
    spelt = {key: sketch.options.get(key) for key in ("quant_format", CHOSEN_OPERATORS)}
    others = {key: value for key, value in (spelt | unusual).items() if value and key not in needed}
    return Demands(
        modes, sketch.pre_processes, needed, others, [*filter(None, changes)], bool(by_control)
    )


def is_met(key: str, value: Any, options: Mapping[str, Any]) -> bool:
    """A name must be the same. For a number, a list or a table, it is enough that it is set."""
    theirs = options.get(key)
    if key == "calibrate_method":  # the others all build a histogram
        return (theirs in (None, "MinMax")) == (value in (None, "MinMax"))
    if key.endswith("_type") and value and not is_usual(key, value):
        return bool(theirs) and re.sub(r"\D", "", str(theirs)) == re.sub(r"\D", "", str(value))
    if (isinstance(value, str) and value != "…") or key in ("bits", "block_size"):
        return str(theirs) == str(value)
    return bool(theirs) == bool(value)


def is_usual(key: str, value: Any) -> bool:
    return value in _USUAL.get(key, ())


def _is_unusual(key: str, value: Any) -> bool:
    return not is_usual(key, value) and key not in _INCIDENTAL


def _speaks(title: str, key: str, value: Any) -> bool:
    if value == "QOperator" and "QLinear" in title:
        return True
    if key == "quant_format" or (key.endswith("_type") and value == "QInt8"):
        return bool(re.search(rf"\b({value}|{str(value)[1:].lower()})\b", title))
    is_named = key in title or key.replace("_", "-") in title.lower()  # per-channel
    return is_named and bool(value) and not is_usual(key, value)


def _is_of_pre_processing(title: str) -> bool:
    return "pre_process" in title or "symbolic shape" in title.lower()


def _given_options(given: Sequence[str], own: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the options among words such as `quant_format=QDQ` and `no ActivationSymmetric`."""
    for word in given:
        key, _, value = word.removeprefix("no ").partition("=")
        if word.startswith("no "):
            yield key, False
        elif key in _USUAL and value:
            yield key, value
        elif key in own:
            yield key, own[key]


def _has_all(options: Mapping[str, Any], cure: Mapping[str, Any]) -> bool:
    def has(key: str, value: Any) -> bool:
        theirs = options.get(key)
        if key == CHOSEN_OPERATORS and value:
            return bool(theirs) and set(theirs or ()) <= set(value)
        return bool(theirs == value or not (theirs or value))

    return all(has(key, value) for key, value in cure.items())
