"""The one matcher: what a bug looks like, and whether an observation shows it.

In every `text`, `...` stands for anything that varies.
"""

from __future__ import annotations

import re
from typing import Iterable, Sequence, Tuple, Union

from quantrepro.judge.flaws import AGAINST_FLOAT, AGAINST_UNOPTIMIZED, ignored_option_name
from quantrepro.judge.observation import Observation

Spellings = Union[str, Tuple[str, ...]]

NATIVE_CLASSES = frozenset(
    {"Fail", "InvalidArgument", "InvalidGraph", "NotImplemented", "RuntimeException", "EPFail"}
)
"""The classes under which Python raises the errors of ORT's native code."""
JAVASCRIPT_ERROR = "Error"
"""The one class under which onnxruntime-web raises them all."""
BARE_NUMBER = "BareNumber"
"""Stands for the class where it throws an exception's address."""


class Symptom:
    """`a | b` is a symptom that shows when either does."""

    kind = ""
    texts: tuple[str, ...] = ()
    """The spellings of what it looks for in a log."""
    means = ""
    """What is wrong, in a sentence for a reporter. Without it, the case's title says so."""
    when = ""
    """How to tell this cause from others behind the same message: a clause that follows "if"."""
    given: tuple[str, ...] = ()
    """What a report must not contradict, such as `dynamic` or `quant_format=QDQ`."""
    unless: tuple[str, ...] = ()
    """Functions, or parts of the message, that mark another cause."""

    def evidence(self, seen: Observation) -> str | None:
        """Return the text in which this shows, if it does."""
        return None

    def excludes(self, message: str, functions: Sequence[str] = ()) -> bool:
        return any(each in functions or each in message for each in self.unless)

    def holds_in(self, circumstances: Sequence[str]) -> bool:
        """Whether all that is `given` is among them, or after "no " is not."""
        return all(
            each[3:] not in circumstances if each.startswith("no ") else each in circumstances
            for each in self.given
        )

    @property
    def specific(self) -> bool:
        """Whether it tells its own bug from others, and so may explain another case's failure."""
        return False

    def parts(self) -> tuple[Symptom, ...]:
        return (self,)

    def __or__(self, other: Symptom) -> AnyOf:
        return AnyOf(*self.parts(), *other.parts())


class AnyOf(Symptom):
    def __init__(self, *parts: Symptom) -> None:
        self._parts = parts

    def parts(self) -> tuple[Symptom, ...]:
        return self._parts

    def __str__(self) -> str:
        return ", or ".join(map(str, self._parts))


class Raises(Symptom):
    """An exception: its class's name, a fragment of its message, and where it came from.

    `inside` is the innermost Python function, and `via` one anywhere in the traceback. `unless` is
    a function or a part of the message that marks another cause. `in_file` and `via_file` are the
    same for a part of a file's path, which a report must have. Each may be a tuple of spellings.
    """

    kind = "exception"

    def __init__(
        self,
        type: Spellings,
        text: Spellings = "",
        *,
        inside: Spellings = (),
        via: Spellings = (),
        in_file: Spellings = (),
        via_file: Spellings = (),
        unless: Spellings = (),
        given: Spellings = (),
        means: str = "",
        when: str = "",
    ) -> None:
        self.unless = _spellings(unless)
        self.given, self.means, self.when = _spellings(given), means, when
        self.types, self.texts = _spellings(type), _spellings(text)
        self.inside, self.via = _spellings(inside), _spellings(via)
        self.in_file, self.via_file = _spellings(in_file), _spellings(via_file)
        if not (any(self.texts) or self.inside):
            raise ValueError("Raises needs a text or `inside`: a class alone matches other bugs")

    def evidence(self, seen: Observation) -> str | None:
        failure = seen.failure
        if not failure or self.excludes(failure.message, failure.functions):
            return None
        fits = self.fits(failure.type, failure.functions)
        return str(failure) if fits and re.search(pattern_of(self.texts), failure.message) else None

    @property
    def specific(self) -> bool:
        return bool(self.inside) or all(re.search(r"\w", text) for text in self.texts)

    def fits(self, type: str, functions: Sequence[str]) -> bool:
        """Whether the class and the traceback's functions are right."""
        inside = not self.inside or any(name in self.inside for name in functions[-1:])
        via = not self.via or any(name in self.via for name in functions)
        is_native = type == JAVASCRIPT_ERROR and not NATIVE_CLASSES.isdisjoint(self.types)
        return (type in self.types or is_native) and inside and via

    @property
    def names_a_file(self) -> bool:
        """If so, `when` only says which, for a reader whose log lacks the traceback."""
        return bool(self.in_file or self.via_file)

    def has_other_files(self, frames: Sequence[str]) -> bool:
        """Whether the lines of a traceback that name its files rule it out."""
        paths = [frame.replace("\\", "/") for frame in frames]
        inside = not self.in_file or any(
            part in path for path in paths[-1:] for part in self.in_file
        )
        via = not self.via_file or any(part in path for path in paths for part in self.via_file)
        return bool(paths) and not (inside and via)

    def __str__(self) -> str:
        text = f": {' / '.join(self.texts)}" if any(self.texts) else ""
        places = self.inside or self.via
        return " / ".join(self.types) + text + (f" (in {' / '.join(places)})" if places else "")


class Warns(Symptom):
    """A line on file descriptor 2, whether Python or native code wrote it.

    `unless` is a part of the line that marks another cause.
    """

    kind = "warning"

    def __init__(
        self,
        text: Spellings,
        *,
        unless: Spellings = (),
        given: Spellings = (),
        means: str = "",
        when: str = "",
    ) -> None:
        self.texts, self.unless = _spellings(text), _spellings(unless)
        self.given, self.means, self.when = _spellings(given), means, when
        if not (self.texts and all(self.texts)):
            raise ValueError("Warns needs a text")

    def evidence(self, seen: Observation) -> str | None:
        lines = filter(re.compile(pattern_of(self.texts)).search, seen.stderr.splitlines())
        return next((line for line in lines if not self.excludes(line)), None)

    def is_in(self, text: str) -> bool:
        return self.evidence(Observation(stderr=text)) is not None

    @property
    def specific(self) -> bool:
        return all(re.search(r"\w", text) for text in self.texts)

    def __str__(self) -> str:
        return " / ".join(self.texts)


class Crashes(Symptom):
    """A fatal signal, such as `SIGSEGV`.

    `given` holds the `Observation.circumstances` that tell it from other crashes.
    """

    kind = "crash"

    def __init__(self, signal: Spellings = "SIGSEGV", *, given: Spellings = ()) -> None:
        self.signals, self.given = _spellings(signal), _spellings(given)

    def evidence(self, seen: Observation) -> str | None:
        shows = seen.signal in self.signals and self.holds_in(seen.circumstances)
        return seen.ending if shows else None

    @property
    def specific(self) -> bool:
        return bool(self.given)

    def __str__(self) -> str:
        return f"killed by {' / '.join(self.signals)}"


class Hangs(Symptom):
    """The release does not return within the time that `Trial.within` gives it."""

    kind = "hang"

    def evidence(self, seen: Observation) -> str | None:
        return seen.ending if seen.hung_for else None

    def __str__(self) -> str:
        return "it does not end"


class IgnoresOption(Symptom):
    """`Trial.assert_honours` or `assert_matters` fails for an option, and says `text` first."""

    kind = "option ignored"

    def __init__(self, option: str, text: Spellings = "") -> None:
        self._breaches = _spellings(text)
        self.texts = tuple(ignored_option_name(option, each) for each in _spellings(text))

    def evidence(self, seen: Observation) -> str | None:
        failure = seen.failure
        if failure and failure.ignored:
            return seen.ending if re.match(pattern_of(self.texts), failure.message) else None
        return None

    @property
    def specific(self) -> bool:
        return all(self._breaches)

    def __str__(self) -> str:
        return " / ".join(text.rstrip(": ") for text in self.texts)


class WrongNumbers(Symptom):
    """The failure of a comparison that names this as its `symptom`, and of no other.

    `Trial.assert_sound` names what the judge of numbers found. `judged` holds the judge's words for
    this bug, where the description is not those very words. If other bugs get them too, `given`
    holds the `Observation.circumstances` under which they mean this one, each perhaps after "no ".
    """

    kind = "wrong numbers"

    def __init__(self, description: str, *, judged: Spellings = (), given: Spellings = ()) -> None:
        self.description, self.judged = description, _spellings(judged)
        self.given = _spellings(given)
        self.texts = (description, *(() if self.given else self.judged))

    def evidence(self, seen: Observation) -> str | None:
        named = seen.failure and seen.failure.wrong_numbers
        return seen.ending if named and self.is_called(named, seen.circumstances) else None

    def is_called(self, words: str, circumstances: Sequence[str] = ()) -> bool:
        judged = words and re.fullmatch(pattern_of(self.judged), words)
        return bool(judged and self.holds_in(circumstances)) or words == self.description

    @property
    def specific(self) -> bool:
        """Under a tolerance, `quantrepro new` gives all wrong numbers one of two descriptions."""
        return self.description not in (AGAINST_FLOAT, AGAINST_UNOPTIMIZED)

    def __str__(self) -> str:
        return self.description


class Matches(Symptom):
    """What `--match` asks for: a regular expression, in the failure or on file descriptor 2."""

    def __init__(self, pattern: str) -> None:
        self.regex = re.compile(pattern, re.MULTILINE)

    def evidence(self, seen: Observation) -> str | None:
        in_failure = self.in_failure(seen)
        return self._line_in(seen.stderr) if in_failure is None else in_failure

    def in_failure(self, seen: Observation) -> str | None:
        """Return the line of the exception or the signal that matches, if one does."""
        raised = f"{seen.failure.type}: {seen.failure.message}" if seen.failure else None
        lines = (self._line_in(text) for text in (raised, seen.ending) if text)
        return next((line for line in lines if line is not None), None)

    def _line_in(self, text: str) -> str | None:
        if not (found := self.regex.search(text)):
            return None
        start = text.rfind("\n", 0, found.start()) + 1
        return text[start : found.end()] + text[found.end() :].partition("\n")[0]


def pattern_of(texts: Iterable[str]) -> str:
    """Return a regular expression that finds any of the texts."""
    return "|".join(r"[\s\S]*?".join(map(re.escape, text.split("..."))) for text in texts)


def warnings_pattern(symptom: Symptom) -> str:
    """Return a regular expression for the warnings that a symptom looks for, or an empty one."""
    return pattern_of(text for s in symptom.parts() if isinstance(s, Warns) for text in s.texts)


def _spellings(value: Spellings) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
