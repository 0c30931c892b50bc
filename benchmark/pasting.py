"""Set the page's answer to a pasted text beside triage's.

Run with result files as its arguments, this adds their outputs to those that
`tests/reports/test_paste.py` pastes.
"""

import json
import lzma
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from playwright.sync_api import Browser, Page

from quantrepro.core.columns import Column
from quantrepro.inputs.issue import parse_issue
from quantrepro.known.symptoms import Known
from quantrepro.known.text_answer import read_report, text_answer
from quantrepro.reports.contents import recorded
from quantrepro.reports.writing import write_pages
from quantrepro.triage.attachments import Attachment
from quantrepro.trials.result import Result, read_results

_TESTS = Path(__file__).parents[1] / "tests"
STORED = _TESTS / "samples/recorded_outputs.jsonl.xz"

_NEUTRAL = {
    # /home/me/.cache/quantrepro/stacks/ort-1.11.0-1a2b/lib/python3.8/site-packages/
    r"(?<![\w.])/[\w./+-]*/lib/(?=python3)": "/venv/lib/",
    # /home/me/.cache/quantrepro/runs/run-x1y2/tmp8s7d/
    r"(?<![\w.])/[\w./+-]*/runs/run-\w+/[\w.-]+": "/job",
    # /home/me/.cache/quantrepro/models/1a2b/
    r"(?<![\w.])/[\w./+-]*/quantrepro/(?:models|stacks|pythons)/[\w.+-]+": "/cache",
    # /home/me/quantrepro/cases/ or /home/me/quantrepro/harness/
    r"(?<![\w.])/[\w./+-]*?/(?=cases/|harness/)": "/project/",
    # 2024-05-01 10:00:00.123456789
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d+)?": "2024-05-01 10:00:00",
}
# File "q.py", line 8, in main
_FRAME = re.compile(r' *File "(.*)", line (\d+), in (\S+)')
_ASK = """([texts, picked]) => JSON.stringify(JSON.parse(texts).map((text) => {
    const answer = answerPaste(text, picked), told = (m) => [m.name, m.likeness, m.doubt];
    return answer && {
        ...answer,
        causes: answer.causes.map((c) => [c.case, c.when ?? "", c.cause, c.status, c.step]),
        matches: answer.matches.map(told),
        alike: answer.alike.map(told),
        matched: answer.matches.map(matchedWords),
    };
}))"""


class Output(NamedTuple):
    symptom: str | None
    column: str
    text: str


def log_of(result: Result) -> str:
    return f"{result.stderr}\n{result.traceback}"


def outputs_of(results: Iterable[Result]) -> list[Output]:
    """Return the outputs that differ in more than times and the folders of this machine."""
    outputs: dict[tuple[str | None, str], Output] = {}
    for result in sorted(results, key=lambda result: result.id):
        text = log_of(result).strip()
        for pattern, neutral in _NEUTRAL.items():
            text = re.sub(pattern, neutral, text)
        if text:
            outputs.setdefault((result.symptom, text), Output(result.symptom, result.column, text))
    return list(outputs.values())


def stored_outputs() -> list[Output]:
    return [Output(*json.loads(line)) for line in lzma.decompress(STORED.read_bytes()).splitlines()]


def _last_line(output: Output) -> str:
    return output.text.rpartition("\n")[2]


def _in_a_notebook(output: Output) -> str:
    text = _FRAME.sub("File \x1b[0;32m\\1:\\2\x1b[0m, in \x1b[0;36m\\3\x1b[0m(self)", output.text)
    return text.replace("Traceback (", "\x1b[0;31mError\x1b[0m      Traceback (")


def _in_an_issue(output: Output) -> str:
    return (
        f"### Describe the issue\n\nIt doesn\u2019t work 😭\n\n```\n{output.text}\n```\n\n"
        "### To reproduce\n\n```python\nimport onnx\n\nonnx.load('m.onnx')  # KeyError: 7\n```\n\n"
        f"### ONNX Runtime Version or Commit ID\n\n{output.column}\n"
    )


FORMS: dict[str, Callable[[Output], str]] = {
    "as printed": lambda output: output.text,
    "with its release": lambda output: f"onnxruntime=={output.column}\n{output.text}",
    "last line": _last_line,
    "cut short": lambda output: _last_line(output)[:70],
    "without its end": lambda output: output.text.rpartition("\n")[0] or "no output at all",
    "wrapped": lambda output: re.sub("(.{80})", "\\1\n", output.text),
    "on one line": lambda output: " ".join(output.text.split()),
    "quoted": lambda output: textwrap.indent(output.text, "> ").replace('"', "&quot;"),
    "timestamps": lambda output: textwrap.indent(output.text, "2024-05-01T10:00:00.1234567Z "),
    "Windows": lambda output: output.text.replace("\n", "\r\n").replace("/venv/", "C:\\Zoë\\"),
    "JSON": lambda output: json.dumps({"error": output.text}),
    "notebook": _in_a_notebook,
    "issue": _in_an_issue,
    "before another": lambda output: f"{output.text}\n\nAssertionError: Graph is not a DAG",
}
"""What happens to an output on its way to the page."""


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start Chromium as the tests do."""
    with import_module("tests.support.browser").chromium() as browser:
        yield browser


@contextmanager
def opened_page() -> Iterator[Page]:
    """Give a page that answers for the shipped cases."""
    with TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page()
        page.goto(write_pages(Path(folder), recorded([]))[1].as_uri())
        yield page


def page_answers(page: Page, texts: Sequence[str], picked: Column | None = None) -> list[Any]:
    # As one string each way, which crosses far sooner than many objects.
    return list(json.loads(page.evaluate(_ASK, [json.dumps(texts), picked])))


def triage_answer(text: str, known: Sequence[Known], picked: Column | None = None) -> Any:
    """Return what `quantrepro triage -` finds, with `picked` where the text names no version."""
    issue = parse_issue(text)
    release = Attachment(issue, issue.version).release if issue.version else picked
    command = f"quantrepro triage FILE {f'--reported {release} ' if release else ''}--run"
    report = read_report(issue, known, release, command)
    answer = text_answer(report)
    fields = {
        "sentences": answer.sentences,
        "step": answer.step,
        "causes": answer.causes,
        "release": release,
        "matches": [(m.known.name, m.likeness, m.doubt) for m in report.good],
        "alike": [(m.known.name, m.likeness, m.doubt) for m in report.alike],
    }
    return json.loads(json.dumps(fields))


def disagreements(
    page: Page, texts: Sequence[str], known: Sequence[Known], picked: Column | None = None
) -> list[str]:
    """Return an account of each text that the two answer differently.

    The page may take a text for search words only if triage finds no match in it.
    """
    found = []
    for text, ours in zip(texts, page_answers(page, texts, picked), strict=True):
        theirs = triage_answer(text, known, picked)
        compared = theirs if ours else {"matches": theirs["matches"]}
        ours = ours or {"matches": []}
        if wrong := {key: (ours[key], said) for key, said in compared.items() if ours[key] != said}:
            found.append(f"For {text[-400:]!r} on {picked}, the page and triage give {wrong}")
    return found


def main() -> None:
    outputs = outputs_of(result for name in sys.argv[1:] for result in read_results(Path(name)))
    if not outputs:
        sys.exit("Give result files that hold some output.")
    outputs = [*dict.fromkeys([*(stored_outputs() if STORED.exists() else []), *outputs])]
    STORED.write_bytes(lzma.compress("\n".join(map(json.dumps, outputs)).encode()))
    print(f"Stored {len(outputs)} outputs in {STORED}.")


if __name__ == "__main__":
    main()
