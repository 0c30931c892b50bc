"""Whether two releases fail alike: one fingerprint, or an exception that was reworded or moved."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.observation import Failure
from quantrepro.judge.symptoms import NATIVE_CLASSES
from quantrepro.trials.outcome import Outcome

_PYTHONS_OWN = ("AttributeError", "IndexError", "KeyError", "TypeError", "UnboundLocalError")
"""Their messages say what broke, but not which bug broke it."""
_SOURCES = ("onnxruntime/[qct]*/*.py", "onnxruntime/quantization/*/*.py", "onnx/*.py")
_DEFINED = re.compile(rb"\bdef (\w+)")


def same_failure(one: Outcome, other: Outcome) -> bool:
    thrown = [
        _Thrown(each.failure, each.fingerprint, each.site)
        for each in (one, other)
        if each.failure and each.fingerprint and each.fingerprint.kind == "exception"
    ]
    return _same_exception(*thrown) if thrown[1:] else one.fingerprint == other.fingerprint


class _Thrown(NamedTuple):
    failure: Failure
    fingerprint: Fingerprint
    site: Path | None
    """The site-packages folder of its release."""

    @property
    def is_vague(self) -> bool:
        return self.failure.type in _PYTHONS_OWN or len(self.fingerprint.text.split()) < 3

    @property
    def place(self) -> list[str]:
        """Its last function in ORT or onnx and, where the message is vague, that one's caller."""
        own = [name for name in self.failure.functions if name in _functions_in(self.site)]
        return own[-2:] if self.is_vague else own[-1:]


def _same_exception(one: _Thrown, other: _Thrown) -> bool:
    missing = one.failure.origin.missing, other.failure.origin.missing
    if missing[0] and missing[1]:
        return missing[0].word == missing[1].word
    if one.failure.origin.statement or other.failure.origin.statement:
        return one.fingerprint == other.fingerprint
    if not (one.place and other.place):
        return _same_message(one, other) and one.fingerprint.inside == other.fingerprint.inside
    if not _same_message(one, other) or (
        _fails_on_another_code_path(one, other) and _fails_on_another_code_path(other, one)
    ):
        return False
    return not one.is_vague or not set(one.place).isdisjoint(other.place)


def _same_message(one: _Thrown, other: _Thrown) -> bool:
    """A telling message may gain a hint at either end, and native code may change its class."""
    types = {one.failure.type, other.failure.type}
    short, long = sorted([one.fingerprint.text, other.fingerprint.text], key=len)
    if len(short.split()) < 3:
        return short == long and len(types) == 1
    whole = re.search(rf"(?:^|[.:] |\.\.\.){re.escape(short)}(?:$|[.,;:!])", long)
    return bool(whole) and (len(types) == 1 or types <= NATIVE_CLASSES or not one.is_vague)


def _fails_on_another_code_path(one: _Thrown, other: _Thrown) -> bool:
    """Whether it fails in a function that the other's release has too, and did not go through.

    A function that was renamed is in only one of the two releases.
    """
    untaken = _functions_in(other.site).difference(other.failure.functions)
    return not untaken.isdisjoint(one.place)


@cache
def _functions_in(site: Path | None) -> frozenset[str]:
    files = (file for pattern in _SOURCES for file in (site.glob(pattern) if site else ()))
    return frozenset(n.decode() for file in files for n in _DEFINED.findall(file.read_bytes()))
