"""Cases with made-up histories, and made-up results, for tests of how verdicts are shown."""

from quantrepro.cases.history import Entry, History, write_history
from quantrepro.cases.module import history_path, load_case
from quantrepro.core.cpu import Cpu
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases
from quantrepro.trials.result import Result

LATEST = releases()[-1]
HOSTILE = (
    "</script><script>alert(1)</script> <img src=x onerror=alert(2)> a|b \\| ``` *c* [d](e) &lt;"
)
ESCAPES = "\x1b[31mred\x1b[0m \x1b]0;title\x07 \x1b[2J [bold]rich[/bold]"

_CASE = """{doc!r}
from quantrepro import *

case = Case(url={url!r}, reported_on="1.11.0", claims=[Claim({said!r}, "Not so.")])
SYMPTOM = {symptom}

@case.model()
def model(path): ...

@case.scenario(model, symptom=SYMPTOM, {options})
def reported(trial): {said!r}

@case.scenario(model, symptom=SYMPTOM)
def minimal(trial): "The small one."

@case.workaround(reported)
def workaround_uint8(trial): {cure!r}
"""


def between(first, last=LATEST):
    return releases()[releases().index(first) : releases().index(last) + 1]


def entries(spans):
    """From `{"1.8.0-1.9.0": "clean", "1.10.0": "blocked", "1.11.0-": "reproduced"}`."""
    found = {}
    for span, verdict in spans.items():
        first, dash, last = span.partition("-")
        symptom = "gone.SYMPTOM" if verdict == "blocked" else None
        for release in between(first, last or LATEST) if dash else [first]:
            found[release] = Entry(Verdict(verdict), symptom)
    return found


def recorded_case(
    folder,
    name,
    *,
    text="It fails.",
    url="https://example.com/1",
    symptom='Raises("ValueError", "it went ... wrong")',
    options="",
    **scenarios,
):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.py"
    fields = {"url": url, "symptom": symptom, "options": options, "said": f"Said: {text}"}
    source = _CASE.format(doc=f"{text}\n\nCause: {text}", cure=f"Cure: {text}", **fields)
    path.write_text(source, encoding="utf-8")
    history = History({scenario: entries(spans) for scenario, spans in scenarios.items()})
    write_history(history_path(path), history, releases())
    return load_case(path)


def atlas(folder):
    """One bug that goes at 1.12.0, one that arrives then, and one that another hides from then."""
    return [
        recorded_case(
            folder,
            "gone",
            symptom='Raises("AssertionError", "Graph ... is not a DAG")',
            reported={"1.5.1-1.10.0": "clean", "1.11.0-1.11.1": "reproduced", "1.12.0-": "clean"},
            workaround_uint8={"1.5.1-": "clean"},
        ),
        recorded_case(
            folder,
            "alive",
            symptom='WrongNumbers("negatives become zero")',
            reported={"1.5.1-1.11.1": "clean", "1.12.0-": "reproduced"},
            workaround_uint8={"1.5.1-1.12.1": "clean", "1.13.1-": "reproduced"},
        ),
        recorded_case(
            folder, "hidden", reported={"1.5.1-1.11.1": "reproduced", "1.12.0-": "blocked"}
        ),
    ]


def result(case, release, verdict, scenario="reported", **fields):
    usual = {
        "expected": Verdict(verdict),
        "status": "as recorded",
        "seconds": 0.1,
        "python": "3.8",
        "packages": {"onnx": "1.2.3", "onnxruntime": release, "sympy": "4.5"},
        "cpu": Cpu("Some CPU", ("avx2",)),
        "rerun": f"quantrepro run {case}::{scenario} --ort {release}",
    }
    where = {"stack": f"ort-{release}", "ort": release, "column": release}
    return Result(case=case, scenario=scenario, verdict=Verdict(verdict), **where, **usual | fields)
