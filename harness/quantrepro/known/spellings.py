"""Finding a symptom's text in a log, in time that is in proportion to the log's length.

A regular expression with several gaps would take minutes over a log that repeats a message's start.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from quantrepro.inputs.log import squeezed
from quantrepro.judge.symptoms import Raises, Symptom

LONGEST_GAP = 1000
"""What `...` may stand for in a log. Without a limit it would join unrelated lines."""
SHORTEST_ALONE = 16
"""A shorter text, such as a package's name, counts in a log only behind its exception's class."""
LONGEST_GAP_AFTER_CLASS = 100


class Spelling(NamedTuple):
    pieces: list[str]
    """What stands between the `...` of a text, `squeezed`."""
    gap: int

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


@cache
def spelling_of(text: str, gap: int = LONGEST_GAP) -> Spelling:
    return Spelling(squeezed(text).split("..."), gap)


def texts_in(log: str, texts: Iterable[str]) -> list[str]:
    """Return those that are in a `squeezed` log."""
    return [text for text in texts if spelling_of(text).start_in(log) is not None]


def first_place(log: str, symptom: Symptom) -> int | None:
    """Return where a `squeezed` log first has the symptom's message, with no traceback to go by."""
    starts = (spelling.start_in(log) for spelling in _telling_alone(symptom))
    return min((start for start in starts if start is not None), default=None)


def _telling_alone(symptom: Symptom) -> Iterable[Spelling]:
    for text in filter(None, symptom.texts):
        if isinstance(symptom, Raises) and len(text) < SHORTEST_ALONE:
            yield from (
                spelling_of(f"{c}:...{text}", LONGEST_GAP_AFTER_CLASS) for c in symptom.types
            )
        else:
            yield spelling_of(text)
