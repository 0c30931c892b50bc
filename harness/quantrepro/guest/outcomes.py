"""The ways in which a scenario ends early, other than with the release's own exception."""

from __future__ import annotations


class Unsupported(Exception):
    """This release lacks something that the scenario needs."""


class NothingQuantized(Exception):
    """The quantizer returned without quantizing, which would make any comparison pass."""


class UnfitReference(Exception):
    """The reference ran, but nothing can be compared with what it gave."""


class Mismatch(AssertionError):
    """A comparison failed. `symptom` describes the `WrongNumbers` that it was looking for."""

    def __init__(self, message: str, symptom: str | None = None) -> None:
        super().__init__(message)
        self.symptom = symptom
