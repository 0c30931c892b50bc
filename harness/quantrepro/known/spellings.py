"""Finding a symptom's message in a log, in time that is in proportion to the log's length.

A regular expression with several gaps would take minutes over a log that repeats a message's start.
"""

import re
from functools import cache
from typing import NamedTuple

from quantrepro.inputs.log import squeezed
from quantrepro.judge.symptoms import Raises, Symptom, Warns

_LONGEST_GAP = 1000
"""What `...` may stand for in a log. Without a limit it would join unrelated lines."""
_SHORTEST_ALONE = 16
"""A shorter text, such as a package's name, counts in a log only behind its exception's class."""
_LONGEST_GAP_AFTER_CLASS = 100
LONGEST_QUOTE = 300
"""A text of so few characters may quote only a part of a message."""
FEWEST_WORDS, SHORTEST_FRAGMENT = 3, 18
"""Of a phrase that a quotation shares with a message, and of one that is only a part of it."""
# The dots of: Expected shape from model of {} … {1,1,1}; the backticks of: it says `No data`
PHRASE_END = re.compile(r"\.\.\.|…|`")
# "Graph", "is" and "DAG"
_WORD = re.compile(r"[A-Za-z]+")


class Spelling(NamedTuple):
    pieces: list[str]
    """What stands between the `...` of a text, `squeezed`."""
    gap: int
    words: int = 0

    def start_in(self, log: str) -> int | None:
        """Return where this first is in a text that has been `squeezed`."""
        if self.pieces[0][:-1] not in log:  # as for nearly every symptom
            return None
        if self.pieces[-1].endswith("'"):
            log += "'"  # a selection often leaves out the last quote
        starts, n = [0] * len(self.pieces), 0
        while n < len(self.pieces):
            after = starts[n - 1] + len(self.pieces[n - 1]) if n else 0
            starts[n] = log.find(self.pieces[n], max(starts[n], after))
            if starts[n] < 0:
                return None
            if n and starts[n] - after > self.gap:  # look for the piece before it again, nearer
                starts[n - 1] = starts[n] - self.gap - len(self.pieces[n - 1])
                n -= 1
            else:
                n += 1
        return starts[0]


class Patterns(NamedTuple):
    """What to look for. Each list of spellings has those with the most words first."""

    in_exception: list[Spelling]
    in_text: list[Spelling]
    """For a log in which no exception has the message."""
    phrases: list[str]
    """For a short quotation, which lacks the whole message."""


@cache
def patterns_of(symptom: Symptom) -> Patterns:
    texts = sorted(symptom.texts, key=lambda text: -len(_WORD.findall(text)))
    types = symptom.types if isinstance(symptom, Raises) else ()
    in_text = []
    for text in filter(None, texts):
        if types and len(text) < _SHORTEST_ALONE:
            in_text += [_spelling(text, f"{name}:...", _LONGEST_GAP_AFTER_CLASS) for name in types]
        else:
            in_text.append(_spelling(text))
    phrases = [phrase for text in symptom.texts for phrase in phrases_in(text)]
    return Patterns(
        [_spelling(text) for text in texts] if types else [],
        in_text,
        phrases if isinstance(symptom, Raises | Warns) else [],
    )


def phrases_in(text: str) -> list[str]:
    pieces = (piece.strip(" .") for piece in PHRASE_END.split(text))
    return [piece for piece in pieces if len(piece.split()) >= FEWEST_WORDS]


def shared_phrase(quoted: list[str], known: list[str]) -> str:
    """Return the longest that one of the quoted phrases has in common with a known one."""
    shared = (
        a if a in b else b
        for a in quoted
        for b in known
        if a in b or (b in a and len(b) >= SHORTEST_FRAGMENT)
    )
    return max(shared, key=len, default="")


def _spelling(text: str, before: str = "", gap: int = _LONGEST_GAP) -> Spelling:
    return Spelling(squeezed(before + text).split("..."), gap, len(_WORD.findall(text)))
