"""The answers that a trial can give."""

from enum import StrEnum


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    CLEAN = "clean"
    BLOCKED = "blocked"
    UNSUPPORTED = "unsupported"
    UNEXPLAINED = "unexplained"
    ERROR = "error"
