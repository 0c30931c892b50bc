"""A gate's answer for CI: a JUnit file, and GitHub's summary of a step."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from quantrepro.core.authorship import SignedText
from quantrepro.core.errors import writing
from quantrepro.core.text import one_line, plain
from quantrepro.reports.document import Part, markdown
from quantrepro.reports.local_paths import shareable

JUNIT_FILE = "junit.xml"
JUNIT = SignedText("junit", '<testsuites name="quantrepro">', "<!-- {} -->")
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class JunitTest(NamedTuple):
    group: str
    name: str
    seconds: float = 0
    outcome: Literal["system-out", "failure", "error", "skipped"] = "system-out"
    """JUnit's element for it. A test that passed has only its output."""
    message: str = ""
    text: str = ""


def junit(suite: str, tests: Sequence[JunitTest]) -> bytes:
    counts = Counter[str](test.outcome for test in tests)
    totals = {
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }
    root = ElementTree.Element("testsuites", name="quantrepro")
    numbers = {key: str(count) for key, count in {"tests": len(tests), **totals}.items()}
    parent = ElementTree.SubElement(root, "testsuite", numbers, name=suite)
    for test in tests:
        names = {"classname": _text(test.group), "name": _text(test.name)}
        element = ElementTree.SubElement(parent, "testcase", names, time=f"{test.seconds:.3f}")
        message = {"message": one_line(_text(test.message))} if test.message else {}
        ElementTree.SubElement(element, test.outcome, message).text = _text(test.text)
    ElementTree.indent(root)
    return JUNIT.signed(ElementTree.tostring(root, encoding="unicode").encode())


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", plain(shareable(text)))


def add_to_step_summary(parts: Iterable[Part]) -> None:
    """GitHub Actions names a file, and shows whatever the commands of a step add to it."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with writing(Path(name)), open(name, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"\n{markdown(parts)}")
