"""Matching a log against the known symptoms. Nothing is run, so each match says how sure it is."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from quantrepro.guest.symptoms import Raises, Symptom, Warns, WrongNumbers
from quantrepro.inputs.log import Log, Raised
from quantrepro.triage.known import Known

_LONGEST_GAP = 1000
"""What `...` may stand for. Without a limit it would join the halves of unrelated lines."""
_LONGEST_QUOTE = 300
_SHORTEST_ALONE = 16
"""A shorter text, such as a package's name, counts only within an exception of the right class."""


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


def match_log(log: Log, known: Iterable[Known]) -> list[Match]:
    found = [Match(one, likeness) for one in known if (likeness := _likeness(one.symptom, log))]
    order = list(Likeness)
    found.sort(key=lambda m: (order.index(m.likeness), isinstance(m.known.symptom, Warns)))
    # What only resembles a symptom is noise beside one that matches.
    good = [match for match in found if match.likeness in order[:2]]
    return good or [match for match in found if match.likeness == found[0].likeness]


def _likeness(symptom: Symptom, log: Log) -> Likeness | None:
    match symptom:
        case Raises():
            holding = [raised for raised in log.exceptions if _holds(raised.message, symptom.texts)]
            levels = [_against(symptom, raised) for raised in holding]
            if not any(symptom.texts):  # a class and a function, with no message to go by
                return Likeness.SYMPTOM if Likeness.SYMPTOM in levels else None
            if levels:
                return min(levels, key=list(Likeness).index)
            telling = [text for text in symptom.texts if len(text) >= _SHORTEST_ALONE]
            return Likeness.MESSAGE if _holds(log.text, telling) else _in_part(symptom, log)
        case Warns():
            return Likeness.SYMPTOM if _holds(log.text, symptom.texts) else _in_part(symptom, log)
        case WrongNumbers():
            return Likeness.SYMPTOM if _holds(log.text, [symptom.description]) else None
    return None


def _against(symptom: Raises, raised: Raised) -> Likeness:
    if raised.type not in symptom.types:
        return Likeness.ELSEWHERE
    if symptom.inside and raised.functions and raised.functions[-1] not in symptom.inside:
        return Likeness.ELSEWHERE
    if symptom.via and not set(symptom.via) & set(raised.functions):
        return Likeness.ELSEWHERE if raised.whole and raised.functions else Likeness.MESSAGE
    return Likeness.MESSAGE if symptom.inside and not raised.functions else Likeness.SYMPTOM


def _holds(text: str, spellings: Sequence[str]) -> bool:
    # Without spaces, since a terminal wraps a line in the middle of a word.
    text = text.replace(" ", "")
    return any(_in_order(text, "".join(one.split()).split("...")) for one in spellings)


def _in_order(text: str, fragments: list[str]) -> bool:
    if not all(fragment in text for fragment in fragments):
        return False
    for start in re.finditer(re.escape(fragments[0]), text):
        end = start.end()
        for fragment in fragments[1:]:
            if (place := text.find(fragment, end, end + _LONGEST_GAP + len(fragment))) < 0:
                break
            end = place + len(fragment)
        else:
            return True
    return False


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
