"""Whether a log shows one known symptom. Nothing is run, so a match says how sure it is."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from quantrepro.inputs.log import Log, Raised
from quantrepro.judge.symptoms import Raises, Symptom, Warns, pasted_pattern_of, squeezed
from quantrepro.known.symptoms import NATIVE_CLASSES, Known

_EXCLUDED = "this log has the mark of another cause"
_LONGEST_QUOTE = 300
_MOST_EXCEPTIONS = 200
"""Of the distinct ones that hold a symptom's words, the last so many are looked at."""
# ConvInteger(10), "running Reshape node", "operator (MatMulInteger)" or "operator QLinearAdd"
_OPERATOR = re.compile(r"\b([A-Z]\w++)\(\d|running (\w++) node|[Oo]p(?:erator)? \(?([A-Z]\w++)")
_CAMEL_CASE = re.compile(r"\b(?:Q?[A-Z][a-z]++){2,}\b")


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

    @property
    def counts(self) -> bool:
        return self.likeness not in (Likeness.RESEMBLANCE, Likeness.BESIDE)


def match_symptom(one: Known, log: Log) -> Match | None:
    symptom = one.symptom
    if isinstance(symptom, Raises):
        found = [_raised(one, symptom, raised) for raised in _holding(symptom, log)]
        best = min(found, key=lambda match: list(Likeness).index(match.likeness), default=None)
        if not any(symptom.texts):  # a class and a function, with no message to go by
            return best if best and best.likeness == Likeness.SYMPTOM else None
        if best:
            return best
    if _holds(log.squeezed, symptom):
        if isinstance(symptom, Raises) and symptom.excludes(log.text, ()):
            return Match(one, Likeness.RESEMBLANCE, _EXCLUDED)
        return Match(one, Likeness.MESSAGE if isinstance(symptom, Raises) else Likeness.SYMPTOM)
    return _in_part(one, symptom, log) if isinstance(symptom, Raises | Warns) else None


def _holding(symptom: Raises, log: Log) -> Iterator[Raised]:
    """Yield the exceptions that have the symptom's message, the last first."""
    if texts := whose_words_are_in(log.squeezed, symptom.texts):
        pattern = re.compile(pasted_pattern_of(texts))
        possible = (r for r in log.distinct_exceptions if whose_words_are_in(r.squeezed, texts))
        if not any(texts):
            possible = (r for r in log.distinct_exceptions if r.type in symptom.types)
        for _, raised in zip(range(_MOST_EXCEPTIONS), possible, strict=False):
            if pattern.search(raised.squeezed):
                yield raised


def _raised(one: Known, symptom: Raises, raised: Raised) -> Match:
    if symptom.excludes(raised.message, raised.functions):
        return Match(one, Likeness.RESEMBLANCE, _EXCLUDED, raised)
    # C#, Java and JavaScript, and Python's own wrappers, give ORT's messages classes of their own.
    native = set(symptom.types) & NATIVE_CLASSES and not (symptom.inside or symptom.via)
    wrapped = raised.type == "RuntimeError" and not raised.functions and any(symptom.texts)
    if (native or wrapped) and raised.type not in symptom.types:
        return Match(one, Likeness.MESSAGE, raised=raised)
    fits = symptom.fits(raised.type, raised.functions, whole=raised.whole)
    if fits is False or (one.is_import and raised.functions and not raised.in_onnx):
        return Match(one, Likeness.RESEMBLANCE, "that is raised in another place", raised)
    return Match(one, Likeness.SYMPTOM if fits else Likeness.MESSAGE, raised=raised)


def _holds(log: str, symptom: Symptom) -> bool:
    if not whose_words_are_in(log, symptom.texts):
        return False
    pattern = symptom.pasted_pattern()
    return bool(pattern and re.search(pattern, log))


def whose_words_are_in(log: str, texts: Iterable[str]) -> list[str]:
    """A quick test, which spares nearly every symptom its regular expression."""
    return [t for t in texts if all(squeezed(p).strip("'") in log for p in t.split("..."))]


def _in_part(one: Known, symptom: Raises | Warns, log: Log) -> Match | None:
    if len(log.text) > _LONGEST_QUOTE:
        return None
    raised = log.exceptions[0] if log.exceptions else None
    quoted = raised.message if raised else log.text
    pieces, fragments = _phrases([quoted]), _phrases(symptom.texts)
    if not any(a in b or (b in a and len(b) >= 18) for a in pieces for b in fragments):
        return None
    theirs, ours = _operators(quoted), _operators(" ".join(symptom.texts))
    if theirs and ours and theirs.isdisjoint(ours):
        return Match(one, Likeness.RESEMBLANCE, f"that is about {min(ours)}, not {min(theirs)}")
    types = symptom.types if isinstance(symptom, Raises) else ()
    if raised and (raised.functions or raised.type not in types):
        return None
    if log.failed and not (re.search(r"\.\.\.|…", quoted) or quoted in " ".join(symptom.texts)):
        return Match(one, Likeness.RESEMBLANCE, "its message goes on in other words")
    return Match(one, Likeness.PART)


def _phrases(texts: Iterable[str]) -> list[str]:
    pieces = (piece.strip(" .") for text in texts for piece in re.split(r"\.\.\.|…|`", text))
    return [piece for piece in pieces if len(piece.split()) >= 3]


def _operators(text: str) -> set[str]:
    named = {"".join(groups) for groups in _OPERATOR.findall(text)}
    return named | {word for word in _CAMEL_CASE.findall(text) if not word.endswith("Error")}
