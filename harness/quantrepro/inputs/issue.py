"""A report's text, such as an issue in Markdown: the release, the log and the script in it."""

import ast
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from quantrepro.core.syntax import parse
from quantrepro.inputs.log import Log, parse_log

LONGEST_ISSUE = 2**18
"""Four times what GitHub allows. A longer text is only a log."""
# ### ONNX Runtime Version or Commit ID, then 1.16.3; or the older "- ONNX Runtime version: 1.8"
VERSION_FIELD = re.compile(
    r"(?i)onnx ?runtime version(?: or commit id)?[\s:*_`]{1,20}"
    r"(?:onnxruntime[\w-]{0,12}[\s=:]{1,4})?v?(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)\b"
)
# onnxruntime==1.16.3, onnxruntime-gpu 1.16.3, ORT v1.16, onnxruntime-1.16.3-cp310, "on 1.8.1"
VERSION_MENTION = re.compile(
    r"(?i)(?<!since )\b(?:(?:onnx ?runtime(?:[-_](?:gpu|directml|openvino|qnn|silicon|web))?|ort)"
    r"(?:\.__version__| version)?(?: is)?[\s=:*`'\"|(@^~-]{1,40}v?(1\.\d{1,2}(?:\.\d)?)"
    r"|on v?(1\.\d{1,2}\.\d))\b(?!\.?\d)"
)
# What a browser, a chat or a word processor leaves in text that is copied from it
ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
ZERO_WIDTH = re.compile(r"[\u200b\u2060\ufeff]")
MOST_UNFENCED = 300
# `onnx.load("m.onnx")`
AS_CODE = re.compile(r"^`([^`]+)`\s*$")
# import onnx; from onnx import helper; !pip install onnx
IMPORT = re.compile(r"^\s*+(?:import [\w.]+(?:$|,| as )|from [\w.]+ import |[!%]pip install )")
# The same, or: model = onnx.load(
LOOKS_LIKE_CODE = re.compile(r"(?m)^\W{0,8}(?:import \w|from [\w.]+ import )|^[\w.= ]*\w\(")
# import onnx, anywhere in a line
IMPORTS = re.compile(r"\bimport\b")
# %cd /content
MAGIC = re.compile(r"(?m)^([ \t]*)[!%].*")
# ### Urgency
SECTION_START = re.compile(r"^(?:### |```)")


@dataclass(frozen=True)
class Issue:
    text: str
    log: Log
    """All of the text but the script."""
    version: str | None = None
    """ORT's, as the reporter gave it."""
    script: str | None = None
    """As it was written, magics included."""


def parse_issue(text: str) -> Issue:
    text = ZERO_WIDTH.sub("", ODD_SPACE.sub(" ", text))
    rest, blocks = text.replace("\r\n", "\n"), []
    if len(text) <= LONGEST_ISSUE and (IMPORTS.search(text) or "```" in text or "~~~" in text):
        lines = rest.split("\n")
        for start, end, source in _python_blocks(rest):
            blocks.append(source)
            lines[start:end] = [""] * (end - start)
        rest = "\n".join(lines)
    script = "\n".join(blocks) if any(map(IMPORTS.search, blocks)) else None
    return Issue(text, parse_log(rest), version_in(text), script)


def version_in(text: str) -> str | None:
    """Return the version in the template's field, or else the only one that the text mentions."""
    ends = text if len(text) <= LONGEST_ISSUE else text[:LONGEST_ISSUE] + text[-LONGEST_ISSUE:]
    mentioned = {"".join(groups) for groups in VERSION_MENTION.findall(ends)}
    if field := VERSION_FIELD.search(ends):
        fuller = [version for version in mentioned if version.startswith(field[1])]
        return fuller[0] if len(fuller) == 1 else field[1]
    return mentioned.pop() if len(mentioned) == 1 else None


def _python_blocks(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each piece of Python, after the numbers of its first line and of the line after it."""
    from markdown_it import MarkdownIt  # which a plain log does without

    tokens = MarkdownIt().disable("html_block").disable("inline").parse(text)
    pieces = [(t.map[0], t.map[1], t.content) for t in tokens if t.type == "fence" and t.map]
    fenced = [(a, b, textwrap.dedent(source)) for a, b, source in pieces if _is_python(source)]
    yield from fenced or _unfenced(text)


def _unfenced(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the whole text if it is Python, or else what is Python from the first import on."""
    lines = [AS_CODE.sub(r"\1", line) for line in text.split("\n")]
    if _is_python(text):
        yield 0, len(lines), text
    elif (start := next(_imports(lines), None)) is not None:
        ends = (n for n in range(start, len(lines)) if SECTION_START.match(lines[n]))
        for end in range(min(next(ends, len(lines)), start + MOST_UNFENCED), start, -1):
            if _is_python(source := "\n".join(lines[start:end])):
                yield start, end, textwrap.dedent(source)
                return


def _imports(lines: list[str]) -> Iterator[int]:
    """Yield the numbers of the lines that import, but for those that a traceback quotes."""
    for number, line in enumerate(lines):
        # A terminal may have wrapped the frame's line.
        if IMPORT.match(line) and ", line " not in "".join(lines[max(number - 2, 0) : number]):
            yield number


def _is_python(source: str) -> bool:
    """A line such as `KeyError: 'x'` is valid Python too, and so is a package's pin."""
    if not LOOKS_LIKE_CODE.search(source):
        return False
    # The notebook's reader would do this properly, but takes half a second to import.
    source = MAGIC.sub(r"\1pass", textwrap.dedent(source))
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        body = parse(source).body
        return not any(isinstance(s, ast.AnnAssign) and s.value is None for s in body)
    return False
