"""What makes two failures the same symptom, across releases and across shrinking models.

Names, numbers, shapes, paths and C++ prototypes vary. The class, the words of the message and the
innermost function do not.
"""

import re
from typing import Literal, NamedTuple

from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.guest.symptoms import Crashes, Raises, Symptom, Warns, WrongNumbers
from quantrepro.trials.observation import Failure, Observation

_ABOUT_CODE = ("AttributeError", "NameError", "ImportError", "ModuleNotFoundError", "TypeError")
"""In these, what is quoted is a name from the code, and not from the model."""
_LOGGED = re.compile(r"\[W:onnxruntime:[^\]]*\] (.*?)(?:\x1b\[m)?$", re.MULTILINE)
_CRASHED_IN = re.compile(r'Current thread .*\n\s*File ".*", line \d+ in (\S+)')
_NATIVE_PLACE = re.compile(
    r"\S+\.(?:cc|h|cpp):\d+ (?:.*? was false\. (?=\S)|[^()]*(?:\((?:[^()]|\([^()]*\))*\))+"
    r"(?: const)?(?: \[with .*?\])?)?"
)
_QUOTED = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|(?<=\w)\(\d+\)|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]"""
)
_VARYING = re.compile(
    r"(?:(?<=\bparam )|(?<=for output )|(?<=\b[Tt]ensor )|(?<=[a-z]: )(?=\S+$))\S+"
    r"|(?<![\w'])(?!u?int\d+\b|float\d+\b)[^\s']*(?:[\d_/\\]|\w\.\w|::)[^\s']*"
)
_STATUS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:")
_TELLING_SHAPES = {"\ue000": "{}", "\ue001": "{0}"}
"""A scalar and an empty tensor tell bugs apart, so they pass through as single characters."""
_LONGEST = 300


class Signature(NamedTuple):
    kind: Literal["exception", "warning", "crash", "wrong numbers", "exit"]
    type: str = ""
    """An exception's class, a signal, or an exit status."""
    text: str = ""
    """The message, with `...` for what varies."""
    inside: str = ""
    """The innermost Python function."""

    def symptom(self) -> Symptom:
        """The same in a case's terms. An exit status has none."""
        match self.kind:
            case "exception":
                return Raises(self.type, self.text, inside=self.inside or ())
            case "warning":
                return Warns(self.text)
            case "crash":
                return Crashes(self.type)
            case "wrong numbers":
                return WrongNumbers(self.text)
        raise ValueError("an exit status is not a symptom")


def failure_of(seen: Observation) -> Signature | None:
    """How a job failed. A limit and an unsupported release are no failures."""
    if seen.limit or seen.unsupported:
        return None
    if seen.signal:
        places = _CRASHED_IN.findall(seen.stderr)
        return Signature("crash", seen.signal, inside=places[-1] if places else "")
    if seen.failure:
        return _raised(seen.failure)
    return Signature("exit", str(seen.exit_status)) if seen.exit_status is not None else None


def warnings_of(seen: Observation) -> dict[Signature, str]:
    """ORT's native warnings, each with its first line, less those that the control gave too."""
    # At the first marker: the excerpt of a flood repeats it.
    *control, rest = seen.stderr.split(CONTROL_PASSED, 1)
    usual = _warnings("".join(control))
    return {
        signature: line for signature, line in _warnings(rest).items() if signature not in usual
    }


def stable_text(message: str, *, quotes_vary: bool = True) -> str:
    """A message's first line with `...` for what varies, which is a symptom's text for it."""
    text = message.strip().partition("\n")[0][:4000]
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


def _raised(failure: Failure) -> Signature:
    if failure.wrong_numbers:
        return Signature("wrong numbers", text=failure.wrong_numbers)
    text = stable_text(failure.message, quotes_vary=failure.type not in _ABOUT_CODE)
    return Signature("exception", failure.type, text, "".join(failure.functions[-1:]))


def _warnings(stderr: str) -> dict[Signature, str]:
    found: dict[Signature, str] = {}
    for line in dict.fromkeys(_LOGGED.findall(stderr)):
        if text := stable_text(line):
            found.setdefault(Signature("warning", text=text), line)
    return found
