"""A known symptom, as the fields that the rules for logs ask about, and a log's match with it."""

import re
from collections.abc import Callable, Collection
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from quantrepro.inputs.log import Raised
from quantrepro.judge.symptoms import JAVASCRIPT_ERROR, NATIVE_CLASSES, Raises, Warns
from quantrepro.known.conditions import Fields, LazyFields
from quantrepro.known.setting import FORMATS, SETTING_IN_WORDS, TRANSFORMS
from quantrepro.known.symptoms import Known, outdoes

# ConvInteger(10), "running Reshape node", "operator (MatMulInteger)" or "operator QLinearAdd";
# or else a name such as QLinearConv, but not ValueError
OPERATOR = re.compile(
    r"\b([A-Z]\w++)\(\d|running (\w++) node|[Oo]p(?:erator)? \(?([A-Z]\w++)"
    r"|\b((?:Q?[A-Z][a-z]++){2,})\b(?<!Error)"
)


class Likeness(StrEnum):
    """From the surest down."""

    SYMPTOM = "symptom"
    """Everything that the symptom names is there."""
    MESSAGE = "message"
    """The message is there, and the log lacks the traceback that would confirm it."""
    PART = "part"
    """The log is a short quotation, which shares a phrase with the message."""
    RESEMBLANCE = "resemblance"
    """Something is alike, but the report contradicts the case: this is no match."""
    BESIDE = "beside"
    """A known warning or an earlier error, where the trouble is something else: no match either."""

    @property
    def counts(self) -> bool:
        return self not in (Likeness.RESEMBLANCE, Likeness.BESIDE)


class Match(NamedTuple):
    known: Known
    likeness: Likeness
    doubt: str = ""
    """For a resemblance, why it is no more."""
    raised: Raised | None = None

    @property
    def counts(self) -> bool:
        return self.likeness.counts


def operators_in(text: str) -> list[str]:
    return sorted({*map("".join, OPERATOR.findall(text))})


def _of_exception(name: str) -> Callable[[Known], list[str]]:
    return lambda one: list(getattr(one.symptom, name)) if isinstance(one.symptom, Raises) else []


def _types(one: Known) -> list[str]:
    """JavaScript has one class for all of ORT's native errors."""
    named = _of_exception("types")(one)
    return [*named, *[JAVASCRIPT_ERROR] * (not NATIVE_CLASSES.isdisjoint(named))]


def _places(one: Known) -> list[str]:
    return [*one.symptom.via, *one.symptom.inside] if isinstance(one.symptom, Raises) else []


def _allowed(one: Known, settings: Collection[str]) -> list[str]:
    """Return those of the settings that can show it, or none if all of them can."""
    allowed = [word for word in settings if not one.contradiction(None, [word])]
    return allowed if len(allowed) < len(settings) else []


def _in_words(settings: list[str]) -> str:
    return " or ".join(SETTING_IN_WORDS[word] for word in settings)


SYMPTOM_FIELDS: dict[str, Callable[[Known], Any]] = {
    **{name: _of_exception(name) for name in ("inside", "via", "in_file", "via_file")},
    "types": _types,
    "places": _places,
    "unless": lambda one: one.symptom.unless,
    "given": lambda one: one.symptom.given,
    "known_message": lambda one: " ".join(one.symptom.texts),
    "longest_text": lambda one: max(map(len, one.symptom.texts), default=0),
    "known_operators": lambda one: operators_in(" ".join(one.symptom.texts)),
    "is_warning": lambda one: isinstance(one.symptom, Warns),
    "is_native": lambda one: not NATIVE_CLASSES.isdisjoint(_types(one)),
    "is_out_of_memory": lambda one: "MemoryError" in _types(one),
    "is_import": lambda one: one.is_import,
    "is_bug": lambda one: one.module.case.bug,
    "is_reported": lambda one: bool(one.module.case.url),
    "scenarios": lambda one: [scenario.name for scenario in one.scenarios],
    "shown_on": lambda one: one.shown_on,
    "ruled_out_on": lambda one: {c for c in one.clean_on if one.contradiction(c, ())},
    "needed_methods": lambda one: _allowed(one, TRANSFORMS),
    "needed_formats": lambda one: _allowed(one, FORMATS),
    "needed_method": lambda one: _in_words(_allowed(one, TRANSFORMS)),
    "needed_format": lambda one: _in_words(_allowed(one, FORMATS)),
}


@cache
def fields_of(one: Known) -> Fields:
    return LazyFields(lambda name: SYMPTOM_FIELDS[name](one))


@cache
def precedence(one: Known, other: Known) -> dict[str, bool]:
    """Return whether the first outdoes the other where both fit one exception.

    That can depend on whether the first names a function that is deeper in the traceback.
    """
    theirs = _places(other)
    deeper = [*theirs, *(name for name in _places(one) if name not in theirs)]
    return {"outdoes": outdoes(one, other, []), "outdoes_if_ahead": outdoes(one, other, deeper)}
