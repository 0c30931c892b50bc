"""Matching a log against the known symptoms. Nothing is run, so each match says how sure it is."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from quantrepro.inputs.log import Log
from quantrepro.judge.symptoms import Raises, Symptom, Warns, pasted_pattern_of
from quantrepro.triage.known import Known

_LONGEST_QUOTE = 300


class Likeness(StrEnum):
    """From the surest down."""

    SYMPTOM = "symptom"
    """Everything that the symptom names is there."""
    MESSAGE = "message"
    """The message is there, and the log lacks the traceback that would confirm it."""
    PART = "part"
    """The log is a short quotation, which shares a phrase with the message."""
    ELSEWHERE = "elsewhere"
    """The message is there, but from another class or function: this is no match."""


class Match(NamedTuple):
    known: Known
    likeness: Likeness


_BY_FIT = {True: Likeness.SYMPTOM, None: Likeness.MESSAGE, False: Likeness.ELSEWHERE}


def match_log(log: Log, known: Iterable[Known]) -> list[Match]:
    found = [Match(one, likeness) for one in known if (likeness := _likeness(one.symptom, log))]
    order = list(Likeness)
    found.sort(key=lambda m: (order.index(m.likeness), isinstance(m.known.symptom, Warns)))
    # What only resembles a symptom is noise beside one that matches.
    good = [match for match in found if match.likeness in order[:2]]
    return good or [match for match in found if match.likeness == found[0].likeness]


def _likeness(symptom: Symptom, log: Log) -> Likeness | None:
    if isinstance(symptom, Raises):
        holding = (r for r in log.exceptions if _holds(r.message, pasted_pattern_of(symptom.texts)))
        levels = [_BY_FIT[symptom.fits(r.type, r.functions, whole=r.whole)] for r in holding]
        if not any(symptom.texts):  # a class and a function, with no message to go by
            return Likeness.SYMPTOM if Likeness.SYMPTOM in levels else None
        if levels:
            return min(levels, key=list(Likeness).index)
    if _holds(log.text, symptom.pasted_pattern()):
        return Likeness.MESSAGE if isinstance(symptom, Raises) else Likeness.SYMPTOM
    return _in_part(symptom, log) if isinstance(symptom, Raises | Warns) else None


def _holds(text: str, pattern: str | None) -> bool:
    return pattern is not None and re.search(pattern, text.replace(" ", "")) is not None


def _in_part(symptom: Raises | Warns, log: Log) -> Likeness | None:
    types = symptom.types if isinstance(symptom, Raises) else ()
    if len(log.text) > _LONGEST_QUOTE or any(
        r.functions or r.type not in types for r in log.exceptions
    ):
        return None
    quoted = log.exceptions[0].message if log.exceptions else log.text
    pieces, fragments = _phrases([quoted]), _phrases(symptom.texts)
    shared = any(a in b or b in a for a in pieces for b in fragments)
    return Likeness.PART if shared else None


def _phrases(texts: Iterable[str]) -> list[str]:
    pieces = (piece.strip(" .") for text in texts for piece in re.split(r"\.\.\.|…|`", text))
    return [piece for piece in pieces if len(piece.split()) >= 3]
