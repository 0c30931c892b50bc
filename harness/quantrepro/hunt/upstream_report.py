"""The text of an upstream report for a finding."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from quantrepro.core.cpu import native_cpu
from quantrepro.core.text import one_line, without_folders
from quantrepro.generate.small_script import Files
from quantrepro.hunt.confirming import Confirmed
from quantrepro.hunt.findings import Finding
from quantrepro.hunt.identity import SILENCED
from quantrepro.judge.observation import Stage
from quantrepro.known.symptoms import Known
from quantrepro.reduce.script import AnyScript
from quantrepro.reduce.text import graph_text
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Verbatim, code
from quantrepro.reports.runtime_words import runtime_in_words
from quantrepro.stacks.stack import Environment
from quantrepro.stacks.wheels import this_platform
from quantrepro.trials.outcome import Outcome

MODEL = "small.onnx"

_OUR_FRAME = re.compile(r'(?m)^  File "[^"]*quantrepro[/\\](?:guest|judge).*\n(?:    .*\n)*')
_WHEN = {
    Stage.IMPORT: "Importing the quantizer fails.",
    Stage.QUANTIZE: "Quantizing it fails.",
    Stage.LOAD: "The quantized model does not load.",
    Stage.RUN: "The quantized model loads, but does not run.",
}


def upstream_report(
    finding: Finding,
    confirmed: Confirmed,
    script: AnyScript | None,
    cases: Sequence[Known],
    environment: Environment,
) -> list[Part]:
    """Its headings are those of ORT's form for a bug. `cases` are those that name the finding."""
    seen, reproducer, stack = confirmed.seen, confirmed.reproducer, environment.stack
    graph = ", ".join(finding.operators)
    gist = one_line(finding.detail.partition(". ")[0], 120)
    how = reproducer.recipe.transform.function
    failed = "" if seen.in_reference else "The float model runs. "
    when = _WHEN.get(seen.stage, "Nothing is raised, and the quantized model runs.")
    is_compared = finding.baseline and confirmed.identity.kind != SILENCED
    passes = f" The same passes on {finding.baseline}." if is_compared else ""
    passes += f" It runs on {stack.runtime}, and is right on the CPU." if stack.runs_on else ""
    raised = seen.failure.traceback if seen.failure and finding.kind == "exception" else ""
    versions = {name: environment.packages.get(name) for name in ("onnxruntime", "onnx", "numpy")}
    return [
        Heading(f"[Quantization] {how} on {graph}: {gist}", 2),
        *_existing_issues(cases),
        Heading("Describe the issue"),
        Paragraph(f"The model below is given to {code(finding.call, 600)}. {failed}{when}{passes}"),
        Verbatim(finding.detail),
        *map(Paragraph, finding.writer_in_words),
        *([Verbatim(without_folders(_OUR_FRAME.sub("", raised)), "Traceback")] if raised else []),
        Verbatim(graph_text(reproducer)),
        Heading("To reproduce"),
        *_how_to_reproduce(script),
        Heading("Versions"),
        Bullets(
            [
                *(f"{name} {version}" for name, version in versions.items() if version),
                f"Python {environment.stack.python} on {this_platform()}",
                f"{runtime_in_words(Outcome(stack, seen))}, at {stack.running_ort}"
                if stack.runs_on
                else f"The CPU provider, on {native_cpu()}",
            ]
        ),
    ]


def _existing_issues(cases: Sequence[Known]) -> Iterator[Part]:
    for url in dict.fromkeys(filter(None, (each.module.case.url for each in cases))):
        yield Paragraph("This looks like a known bug. Read this before you file it again:", url)


def _how_to_reproduce(script: AnyScript | None) -> Iterator[Part]:
    attached = "the attached `small.onnx` and `small.npz`"
    if not script:
        yield Paragraph(f"Make that call on {attached}.")
        return
    how = ", with `python` or with `pytest`" if script.language == "python" else ""
    where = f" Run it beside {attached}." if isinstance(script.model, Files) else ""
    yield Paragraph(f"This test fails while the bug shows{how}.{where}")
    yield Verbatim(script.text(Path(MODEL)), language=script.language)
