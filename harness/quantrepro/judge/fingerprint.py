"""The one fingerprint: what makes two failures the same, across releases and shrinking models.

Names, numbers, shapes, paths and C++ prototypes vary. The class, the words of the message and the
innermost function do not.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from quantrepro.judge.flaws import Breach
from quantrepro.judge.observation import Failure, Observation
from quantrepro.judge.symptoms import Symptom

_ABOUT_CODE = ("AttributeError", "NameError", "ImportError", "ModuleNotFoundError", "TypeError")
"""In these, what is quoted is a name from the code, and not from the model."""
# [W:onnxruntime:, execution_frame.cc:806 VerifyOutputSizes] Expected shape from model of {}
_LOGGED = re.compile(r"\[W:onnxruntime:[^\]]*\] (.*?)(?:\x1b\[m)?$", re.MULTILINE)
# Current thread 0x7f3a (most recent call first):\n  File "session.py", line 200 in run
_CRASHED_IN = re.compile(r'Current thread .*\n\s*File ".*", line \d+ in (\S+)')
# /src/reshape_helper.h:41 onnxruntime::ReshapeHelper(const TensorShape&) n == size was false.
_NATIVE_PLACE = re.compile(
    r"\S+\.(?:cc|h|cpp):\d+ (?:.*? was false\. (?=\S)|[^()]*(?:\((?:[^()]|\([^()]*\))*\))+"
    r"(?: const)?(?: \[with .*?\])?)?"
)
# 'conv1', "x", the (10) of ConvInteger(10), (1, 3), {1,3} and [1,3]
_QUOTED = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|(?<=\w)\(\d+\)|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]"""
)
# The y of "param y", and any word with a digit, a slash or a dot in it, other than int8 or float16
_VARYING = re.compile(
    r"(?:(?<=\bparam )|(?<=for output )|(?<=\b[Tt]ensor )|(?<=[a-z]: )(?=\S+$))\S+"
    r"|(?<![\w'])(?!u?int\d+\b|float\d+\b)[^\s']*(?:[\d_/\\]|\w\.\w|::)[^\s']*"
)
# [ONNXRuntimeError] : 1 : FAIL : Load model from quantized.onnx failed:
_STATUS = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:|^.*?ERROR_MESSAGE: "
)
_TELLING_SHAPES = {"\ue000": "{}", "\ue001": "{0}"}
"""A scalar and an empty tensor tell bugs apart, so they pass through as single characters."""
_LONGEST = 300


@dataclass(frozen=True)
class Fingerprint:
    kind: Literal[
        "exception", "warning", "crash", "hang", "wrong numbers", "option ignored", "exit"
    ]
    type: str = ""
    """An exception's class, a signal, an option, or an exit status."""
    text: str = ""
    """The message, with `...` for what varies."""
    inside: str = ""
    """The innermost Python function or, for a script's own check, its line."""


class SameFailure(Symptom):
    """A failure with this fingerprint: the symptom of a report that no case describes yet."""

    def __init__(self, fingerprint: Fingerprint | None) -> None:
        self.fingerprint = fingerprint

    def evidence(self, seen: Observation) -> str | None:
        return seen.ending if self.fingerprint and failure_of(seen) == self.fingerprint else None


def failure_of(seen: Observation) -> Fingerprint | None:
    """Return how a job failed. Having no answer, or an unsupported release, is no failure."""
    if seen.no_answer or seen.unsupported:
        return None
    if seen.signal:
        places = _CRASHED_IN.findall(seen.stderr)
        return Fingerprint("crash", seen.signal, inside=places[-1] if places else "")
    if seen.hung_for:
        return Fingerprint("hang")
    if seen.failure:
        return _raised(seen.failure)
    return Fingerprint("exit", str(seen.exit_status)) if seen.exit_status is not None else None


def trouble_of(seen: Observation) -> Fingerprint | None:
    """Return how a job failed or else, as a gate needs it, what kept it from being judged."""
    if fingerprint := failure_of(seen):
        return fingerprint
    if seen.unread_option:
        return Fingerprint("option ignored", seen.unread_option, Breach.NOT_READ.value)
    if not seen.trouble:
        return None
    raised = seen.failure and f"{seen.failure.type}: {seen.failure.message}"  # out of memory, say
    obstacle = seen.limit or seen.unsupported or raised or seen.signal or ""
    return Fingerprint("exception", "Refusal", stable_text(obstacle))


def warnings_of(seen: Observation) -> dict[Fingerprint, str]:
    """Return ORT's native warnings, each with its first line, less those of the reference."""
    usual = _warnings(seen.reference_stderr)
    return {key: line for key, line in _warnings(seen.later_stderr).items() if key not in usual}


def telling_line(message: str) -> str:
    """Return the first, or for OpenVINO the last, where it gives its reason."""
    first, *others = message.strip().split("\n")
    return others[-1] if others and "[OpenVINO-EP]" in first else first


def stable_text(message: str, *, quotes_vary: bool = True) -> str:
    """Return a message's telling line with `...` for what varies, as a symptom's text has it."""
    text = telling_line(message)[:4000]
    for character, shape in _TELLING_SHAPES.items():
        text = text.replace(shape, character)
    for varying in (_STATUS, _NATIVE_PLACE):
        text = varying.sub("\0", text)
    if quotes_vary:
        text = _VARYING.sub("\0", _QUOTED.sub("\0", text))
    else:
        text = re.sub(r"\(?\S*[/\\]\S*|\b\d+\b", "\0", text)
    text = text.translate(str.maketrans(_TELLING_SHAPES))
    words = (part.strip(" ,.:;") for part in text.split("\0"))
    return "...".join(part for part in words if re.search(r"[A-Za-z]|\{0?\}", part))[
        :_LONGEST
    ].rstrip(".")


def _raised(failure: Failure) -> Fingerprint:
    if failure.wrong_numbers:
        return Fingerprint("wrong numbers", text=failure.wrong_numbers)
    if failure.ignored:
        return Fingerprint("option ignored", failure.ignored.option, failure.ignored.name)
    # A script is the same on every release, so its line tells its checks apart.
    inside = failure.origin.statement or "".join(failure.functions[-1:])
    if failure.type == "SystemExit":
        type_, _, message = (failure.origin.printed or f": {failure.message}").partition(": ")
        return Fingerprint("exit", type_, stable_text(message), inside)
    text = stable_text(failure.message, quotes_vary=failure.type not in _ABOUT_CODE)
    return Fingerprint("exception", failure.type, text, inside)


def _warnings(stderr: str) -> dict[Fingerprint, str]:
    found: dict[Fingerprint, str] = {}
    for line in dict.fromkeys(_LOGGED.findall(stderr)):
        if text := stable_text(line):
            found.setdefault(Fingerprint("warning", text=text), line)
    return found
