"""Text from cases, logs and tracebacks, made safe and short enough to show."""

import re
from collections.abc import Sequence

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Up to the first full stop that is outside backticks, and before a space
_SENTENCE = re.compile(r"(?:`[^`]*`|[^`])*?[.?!](?= [A-Z`\d]|$)")
# The folders of /cache/runs/1/work/quantized-1.onnx, /cache/runs/1/ort.quant.a1/augmented.onnx
# and /stack/site-packages/onnxruntime/x.py
_FOLDERS = re.compile(
    r"""(?:\b[A-Za-z]:)?[/\\](?:[^"'\n:]|(?<=\w)'(?=\w))*?[/\\]"""
    r"(?:site-packages|work(?:[/\\]+\d+)?|(?:ort|pre)\.quant\.\w+|tmp\w+)[/\\]+"
    r"(?=onnx|numpy|[\w-]+\.onnx)"
)


def plain(text: str) -> str:
    """Return the text without colour codes, and with other control characters spelt out."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def without_folders(text: str) -> str:
    """Return an error without the folders of a trial and its stack, which differ in each run."""
    return _FOLDERS.sub("", text)


def first_sentence(text: str) -> str:
    text = " ".join(text.split())
    return found[0] if (found := _SENTENCE.match(text)) else f"{text}."


def lowered(sentence: str) -> str:
    """Return a sentence as a clause. A name such as `QDQ` or `MatMul` keeps its capitals."""
    clause = sentence.removesuffix(".")
    return clause[0].lower() + clause[1:] if re.match(r"[A-Z][a-z]*\b", clause) else clause


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """Return `a`, `a and b`, or `a, b and c`. Beyond the `most`, they are counted."""
    *others, last = [*items[:most], f"{len(items) - most} more"] if items[most + 1 :] else items
    return f"{', '.join(others)} and {last}" if others else last
