"""Whether a log shows one known symptom. Nothing is run, so a match says how sure it is."""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from quantrepro.inputs.log import Log, Raised
from quantrepro.judge.fingerprint import NATIVE_CLASSES
from quantrepro.judge.symptoms import Raises, Warns
from quantrepro.known.spellings import first_place, texts_in
from quantrepro.known.symptoms import Known

LONGEST_QUOTE = 300
FEWEST_WORDS, SHORTEST_FRAGMENT = 3, 18
"""Of a phrase that a quotation shares with a message, and of one that is only a part of it."""
MOST_EXCEPTIONS = 200
"""Of the distinct ones that hold a symptom's words, the last so many are looked at."""
# ConvInteger(10), "running Reshape node", "operator (MatMulInteger)" or "operator QLinearAdd"
NAMED_OPERATOR = re.compile(
    r"\b([A-Z]\w++)\(\d|running (\w++) node|[Oo]p(?:erator)? \(?([A-Z]\w++)"
)
# QLinearConv, but not ValueError
CAMEL_CASE = re.compile(r"\b((?:Q?[A-Z][a-z]++){2,})\b(?<!Error)")
# Expected shape from model of {} … {1,1,1}
OMISSION = re.compile(r"\.\.\.|…")
# The same, or the backticks of: it says `No data is collected`
PHRASE_END = re.compile(rf"{OMISSION.pattern}|`")

EXCLUDED = "this log has the mark of another cause"
ELSEWHERE = "that is raised in another place"
OTHER_OPERATOR = "that is about {ours}, not {theirs}"
OTHER_WORDS = "its message goes on in other words"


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


class Match(NamedTuple):
    known: Known
    likeness: Likeness
    doubt: str = ""
    """For a resemblance, why it is no more."""
    raised: Raised | None = None
    phrase: str = ""
    """For a part, the longest that it shares with the message."""

    @property
    def counts(self) -> bool:
        return self.likeness not in (Likeness.RESEMBLANCE, Likeness.BESIDE)


def match_symptom(one: Known, log: Log) -> Match | None:
    symptom, texts = one.symptom, texts_in(log.squeezed, one.symptom.texts)
    if texts and isinstance(symptom, Raises):
        holding = islice(_holding(symptom, texts, log), MOST_EXCEPTIONS)
        found = [_raised(one, symptom, raised) for raised in holding]
        best = min(found, key=lambda match: list(Likeness).index(match.likeness), default=None)
        if not any(symptom.texts):  # a class and a function, with no message to go by
            return best if best and best.likeness == Likeness.SYMPTOM else None
        if best:
            return best
    if texts and first_place(log.squeezed, symptom) is not None:
        if symptom.excludes(log.text):
            return (
                None if isinstance(symptom, Warns) else Match(one, Likeness.RESEMBLANCE, EXCLUDED)
            )
        return Match(one, Likeness.MESSAGE if isinstance(symptom, Raises) else Likeness.SYMPTOM)
    return _in_part(one, symptom, log) if isinstance(symptom, Raises | Warns) else None


def _holding(symptom: Raises, texts: list[str], log: Log) -> Iterator[Raised]:
    """Yield the exceptions that have one of these texts of the symptom, the last first."""
    for raised in log.distinct_exceptions:
        if texts_in(raised.squeezed, texts) if any(texts) else raised.type in symptom.types:
            yield raised


def _raised(one: Known, symptom: Raises, raised: Raised) -> Match:
    if symptom.excludes(raised.message, raised.functions):
        return Match(one, Likeness.RESEMBLANCE, EXCLUDED, raised)
    # C#, Java and JavaScript, and Python's own wrappers, give ORT's messages classes of their own.
    native = set(symptom.types) & NATIVE_CLASSES and not (symptom.inside or symptom.via)
    wrapped = raised.type == "RuntimeError" and not raised.functions and any(symptom.texts)
    if (native or wrapped) and raised.type not in symptom.types:
        return Match(one, Likeness.MESSAGE, raised=raised)
    fits = symptom.fits(raised.type, raised.functions, whole=raised.whole)
    filed = symptom.fits_files(raised.frames, whole=raised.whole)
    if False in (fits, filed) or (one.is_import and raised.functions and not raised.in_onnx):
        return Match(one, Likeness.RESEMBLANCE, ELSEWHERE, raised)
    return Match(one, Likeness.SYMPTOM if fits and filed else Likeness.MESSAGE, raised=raised)


def _in_part(one: Known, symptom: Raises | Warns, log: Log) -> Match | None:
    if len(log.text) > LONGEST_QUOTE:
        return None
    raised = log.exceptions[0] if log.exceptions else None
    quoted, texts = raised.message if raised else log.text, " ".join(symptom.texts)
    shared = (
        a if a in b else b
        for a in _phrases(quoted)
        for b in _phrases(*symptom.texts)
        if a in b or (b in a and len(b) >= SHORTEST_FRAGMENT)
    )
    if not (phrase := max(shared, key=len, default="")) or symptom.excludes(log.text):
        return None
    theirs, ours = _operators(quoted), _operators(texts)
    if theirs and ours and theirs.isdisjoint(ours):
        doubt = OTHER_OPERATOR.format(ours=min(ours), theirs=min(theirs))
        return Match(one, Likeness.RESEMBLANCE, doubt, phrase=phrase)
    types = symptom.types if isinstance(symptom, Raises) else ()
    if raised and (raised.functions or raised.type not in types):
        return None
    if log.failed and not (OMISSION.search(quoted) or quoted in texts):
        return Match(one, Likeness.RESEMBLANCE, OTHER_WORDS, phrase=phrase)
    return Match(one, Likeness.PART, phrase=phrase)


@lru_cache(maxsize=1024)
def _phrases(*texts: str) -> list[str]:
    pieces = (piece.strip(" .") for text in texts for piece in PHRASE_END.split(text))
    return [piece for piece in pieces if len(piece.split()) >= FEWEST_WORDS]


def _operators(text: str) -> set[str]:
    return {*map("".join, NAMED_OPERATOR.findall(text)), *CAMEL_CASE.findall(text)}
