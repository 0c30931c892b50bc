"""A pasted log, as the exceptions in it and its other text."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.inputs.files import MIB, read_bytes

MOST_LOG = 16 * MIB
_LONGEST_LINE = 10_000

# \x1b[0;31m, also where the escape has become ^[ or \u001b
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[␛←\ufffd])\[[\d;]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\u200b\ufeff]")
_TYPESET = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# What precedes a line: "2024-05-01T10:00:00Z ", "> ", "[rank0]: ", pytest's "E", a box's "│"
_MARGIN = re.compile(r"^(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?|(?:\s*>)+ ?|\[rank\d+\]: ?|E(?=   )|\s*│)+")
# File "q.py", line 8, in main; q.py:8: in main; q.py in main(self)
_FRAME = re.compile(
    r'File ".*", line \d+, in (?P<plain>\S+)'
    r"|(?:\.py|>):\d+[,:]? in (?:\w+\.|<locals>\.)*(?P<notebook_or_pytest>[\w<>]+)"
    r"|(?:\.py|>) in (?P<old_notebook>[\w<>]+)"
)
# --> 356 assert end == length
_SOURCE = re.compile(r"\s*(?:(?:-*>|❱)?\s*\d+\s+(?:│|#|f?['\"]|raise |assert )|raise |assert )")
# ValueError: text; onnxruntime.capi.onnxruntime_pybind11_state.Fail: text
_EXCEPTION = re.compile(
    r"(?:^[\s`*]*|[\]:|-] )(?:onnxruntime\.capi\.\w+\.(?P<native>\w+)"
    r"|(?:\w+\.)*(?P<python>\w*(?:Error|Exception)|Mismatch|Warned))(?:: |:?[\s`]*$)"
    r"|(?P<short>\w+): (?=\[ONNXRuntimeError\])"
)
_START = "Traceback (most recent call last)"
_SHORTENED = re.compile(r"\d+ frames|^\s*[\[(]?(?:\.\.\.|…)[\])]?\s*$")


@dataclass
class Raised:
    type: str
    first_line: str
    functions: list[str]
    """From the outermost to the innermost."""
    whole: bool
    """Whether the traceback is there from its start, with no frame left out."""
    more: str = ""
    """The lines after it, over which the message may have been wrapped."""

    @property
    def message(self) -> str:
        return " ".join(f"{self.first_line}{self.more}".split())


@dataclass
class Log:
    text: str = ""
    """On one line, without the source code that tracebacks quote."""
    exceptions: list[Raised] = field(default_factory=list)


def read_log(path: Path) -> Log:
    text = read_bytes(path, "log", MOST_LOG).decode("utf-8-sig", errors="replace")
    if len(re.findall("[\x01-\x06\ufffd]", text[:10_000])) > max(len(text[:10_000]) / 10, 4):
        raise BadInput(f"{path} is not text. Triage takes a .py script, an .onnx model or a log.")
    return parse_log(text)


def parse_log(text: str) -> Log:
    # On Windows, ORT writes wide characters, which a redirected log holds with NULs between.
    text = _CONTROL.sub("", _COLOUR.sub("", text.replace("\0", "")))
    log, kept, functions, whole, wrapped = Log(), [], list[str](), False, 0
    for raw in html.unescape(text).translate(_TYPESET).splitlines():
        line = _MARGIN.sub("", raw[:_LONGEST_LINE])
        if _START in line:
            functions, whole, wrapped = [], True, 0
        elif frame := _FRAME.search(line):
            functions, wrapped = [*functions[-200:], frame[frame.lastgroup or 0]], 0
        elif not _SOURCE.match(line):
            kept.append(line)
            whole = whole and not _SHORTENED.search(line)
            if found := _EXCEPTION.search(line):
                raised = Raised(found[found.lastgroup or 0], line[found.end() :], functions, whole)
                log.exceptions.append(raised)
                functions, whole, wrapped = [], False, 10
            elif wrapped and line.strip():
                log.exceptions[-1].more += f" {line}"
                wrapped -= 1
            else:
                wrapped = 0
    log.text = " ".join(" ".join(kept).split())
    return log
