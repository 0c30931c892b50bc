"""A pasted log, as the exceptions in it and its other text.

Every expression here takes time in proportion to a line's length, however long the line is.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.inputs.formats import refuse_as_text
from quantrepro.judge.symptoms import BARE_NUMBER

MOST_LOG = 16 * MIB
MOST_WRAPPED = 10
"""A message may go on over so many more lines."""
FRAMES_KEPT = 4

# \x1b[0;31m, also where the escape has become ^[ or \u001b
COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[␛←\ufffd])\[[\d;]*+[A-Za-z]")
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\u200b\ufeff]")
TYPESET = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\xa0": " ", "\u202f": " "}
# {"exc": "Traceback ...\n  File \"q.py\", ..."}, or the same as Python's repr of a string
IN_A_STRING = re.compile(r'\\n +File |^\s*+[{\["].*\\[n"]')
ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[\\/"'nrt])""")
ESCAPED = {"n": "\n", "r": "", "t": " "}
# What precedes a line: "2024-05-01T10:00:00Z ", "> ", "[rank0]: ", pytest's "E", a box's "│"
MARGIN = re.compile(r"^(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?|\s*+> ?|\[rank\d+\]: ?|E(?=   )|\s*+│)++")
# File "q.py", line 8, in main; q.py:8: in main; q.py in main(self), which Colab makes a link of
FRAME = re.compile(
    r'File "[^"]*+", line \d+, in (?P<plain>[\w<>]+)'
    r"|(?:\.py|>):\d++[,:]? in (?:\w++\.|<locals>\.)*+(?P<notebook_or_pytest>[\w<>]+)"
    r"|(?:\.py|>)(?:\]\([^()\s]*+\))? in (?P<old_notebook>[\w<>]+)"
)
IN_ONNX = re.compile(r"\bonnx(?:runtime)?[/\\]")
# --> 356 assert end == length
SOURCE = re.compile(
    r"^\s*+(?:(?:-*+>|❱)?\s*+\d++\s++(?:│|#|f?['\"]|raise |assert )|raise |assert )"
)
_CLASS_ENDINGS, _OUR_CLASSES = "Error|Exception", f"Mismatch|Warned|OptionIgnored|{BARE_NUMBER}"
# In a browser's console: Uncaught (in promise) 8441856, or transformers.js's quotation of it
THROWN_NUMBER = re.compile(
    r'(?:Uncaught(?: \(in promise\))?|during model execution:) "?(?=\d{5,}+(?![\w:]))'
)
AS_AN_EXCEPTION = f"\n{BARE_NUMBER}: Uncaught "
# ValueError: text; onnxruntime.capi.onnxruntime_pybind11_state.Fail: text; Uncaught Error: text
EXCEPTION = re.compile(
    r'(?:^[\s`*]*+|[\]:|-] "?|Uncaught(?: \(in promise\))? )'
    r"(?:onnxruntime\.capi\.\w++\.(?P<native>\w++)"
    rf"|(?:\w++\.)*+(?P<python>\w*(?:{_CLASS_ENDINGS})|{_OUR_CLASSES}))"
    r"(?:: |:?[\s`]*+$)"
    r"|\b(?P<short>\w++): (?=\[ONNXRuntimeError\])"
)
_MAY_HAVE_EXCEPTION = re.compile(rf"{_CLASS_ENDINGS}|{_OUR_CLASSES}|onnxruntime\.capi")
"""Few lines do, and this is ten times as quick to look for."""
TRACEBACK_START = "Traceback (most recent call last)"
# Where a traceback has lost its line breaks, each of these starts a line again.
RUN_TOGETHER = re.compile(r' (?=File "[^"]*+", line \d|[\w.]*(?:Error|Exception|_state\.\w++): )')
SHORTENED = re.compile(r"\d frames|^\s*+[\[(]?(?:\.\.\.|…)[\])]?\s*+$")
# Killed; zsh: killed python q.py; exit code 137
KILLED = re.compile(r"Killed\b|: killed\b|SIGKILL|code 137\b")
FAILED = re.compile(
    r"\[E:onnxruntime|\[ONNXRuntimeError\]|ERROR_MESSAGE: |Segmentation fault|Fatal Python error"
    r"|Illegal instruction"
)
IN_BROWSER = re.compile(
    r"(?i)onnxruntime-web|transformers\.js|\bort[\w.-]{0,40}\.(?:m?js|wasm)\b|Uncaught\b"
    r"|Can't create a session|failed to call OrtRun|\[WebGPU\] Kernel|ERROR_CODE: \d"
)


@dataclass
class Raised:
    type: str
    first_line: str
    functions: list[str]
    """From the outermost to the innermost."""
    whole: bool
    """Whether the traceback is there from its start, with no frame left out."""
    frames: list[str] = field(compare=False)
    """The lines that name those functions, with their files."""
    more: str = ""
    """The lines after it, over which the message may have been wrapped."""

    @cached_property
    def message(self) -> str:
        return " ".join(f"{self.first_line}{self.more}".split())

    @cached_property
    def squeezed(self) -> str:
        return squeezed(self.message)


@dataclass
class Log:
    text: str = ""
    """On one line, without the frames of tracebacks and the source code that they quote."""
    exceptions: list[Raised] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    """The lines that name the last few functions of its tracebacks, with their files."""
    cut_short: bool = False
    """Whether its last traceback lacks the line with the exception."""

    @cached_property
    def squeezed(self) -> str:
        return squeezed(self.text)

    @cached_property
    def distinct_exceptions(self) -> list[Raised]:
        """The last comes first."""
        latest = {(r.type, r.squeezed, *r.functions): r for r in reversed(self.exceptions)}
        return list(latest.values())

    @property
    def killed(self) -> bool:
        """Whether it tells of a process that the system killed, as Linux does for its memory."""
        return not self.exceptions and KILLED.search(self.text) is not None

    @cached_property
    def failed(self) -> bool:
        """Whether it shows more than warnings. An export raises `Warned` for a warning."""
        raised = any(each.type != "Warned" for each in self.exceptions)
        return raised or self.cut_short or FAILED.search(self.text) is not None


def squeezed(text: str) -> str:
    """Return a text without what pasting changes: capitals, the kind of quote and white space.

    A terminal wraps a line even within a word.
    """
    return "".join(text.lower().split()).replace('"', "'").replace("`", "'")


def read_text(path: Path) -> str:
    content = read_bytes(path, "log", MOST_LOG)
    refuse_as_text(path, content)
    try:
        return decode(content, path, any_code_page=True)
    except BadInput:
        raise BadInput(
            f"{path} is not text. Triage takes a .py script, a notebook, a .zip, an .onnx model, "
            "an issue's text or a log."
        ) from None


def parse_log(text: str) -> Log:
    log, kept, functions, whole, wrapped = Log(), [], list[str](), False, 0
    frames: list[str] = []
    for line in _lines(text):
        if TRACEBACK_START in line:
            functions, frames, whole, wrapped = [], [], True, 0
        elif " in " in line and (frame := FRAME.search(line)):
            functions.append(frame[frame.lastgroup or 0])
            log.frames = [*log.frames, line][-FRAMES_KEPT:]
            frames.append(line)
            wrapped = 0
        elif not SOURCE.match(line):
            kept.append(line)
            whole = whole and not SHORTENED.search(line)
            if _MAY_HAVE_EXCEPTION.search(line) and (found := EXCEPTION.search(line)):
                name, message = found[found.lastgroup or 0], line[found.end() :]
                log.exceptions.append(Raised(name, message, functions, whole, frames))
                functions, frames, whole, wrapped = [], [], False, MOST_WRAPPED
            elif wrapped and line.strip():
                log.exceptions[-1].more += f" {line}"
                wrapped -= 1
            else:
                wrapped = 0
    log.text, log.cut_short = " ".join(" ".join(kept).split()), whole or bool(functions)
    return log


def _lines(text: str) -> Iterator[str]:
    """Yield the lines as the program wrote them, whatever they have been through since."""
    # On Windows, ORT writes wide characters, which a redirected log holds with NULs between.
    text = html.unescape(CONTROL.sub("", COLOUR.sub("", text.replace("\0", ""))))
    for typeset, plain in TYPESET.items():
        text = text.replace(typeset, plain)
    for stored in THROWN_NUMBER.sub(AS_AN_EXCEPTION, text).splitlines():
        escaped = "\\" in stored and IN_A_STRING.search(stored)
        for line in ESCAPE.sub(_unescaped, stored).split("\n") if escaped else [stored]:
            line = line[margin.end() :] if (margin := MARGIN.match(line)) else line
            joined = TRACEBACK_START in line or ", line " in line
            yield from RUN_TOGETHER.split(line) if joined else [line]


def _unescaped(found: re.Match[str]) -> str:
    name = found[1]
    return chr(int(name[1:], 16)) if name[1:] else ESCAPED.get(name, name)
