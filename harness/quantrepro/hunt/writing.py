"""A finding's folder: the files that `reduce` writes, and the text of an upstream report."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from quantrepro.core.authorship import SignedText
from quantrepro.core.cpu import native_cpu
from quantrepro.core.text import one_line
from quantrepro.guest.call_source import call_source, value_source
from quantrepro.guest.options import without_option
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import NBits
from quantrepro.hunt.collecting import Catch
from quantrepro.hunt.confirming import Confirmed, operators_in
from quantrepro.hunt.findings import KINDS, Finding
from quantrepro.hunt.identity import GREW, last_words, trigger_of
from quantrepro.hunt.recipes import OPTIMIZE
from quantrepro.judge.closeness import RELATIVE_ERROR
from quantrepro.judge.observation import Stage
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import Known, explaining
from quantrepro.reduce.outputs import draft_reproducer
from quantrepro.reduce.text import call_text, graph_text
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Verbatim, code, markdown
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.stacks.wheels import this_platform

MODEL, REPORT = "small.onnx", "report.md"
REPORT_TEXT = SignedText("finding", r"## \\?\[Quantization")

# The folders of /cache/runs/1/work/quantized-1.onnx, /cache/runs/1/ort.quant.a1/augmented.onnx
# and /stack/site-packages/onnxruntime/x.py
_FOLDERS = re.compile(
    r"""(?:\b[A-Za-z]:)?[/\\](?:[^"'\n:]|(?<=\w)'(?=\w))*?[/\\]"""
    r"(?:site-packages|work(?:[/\\]+\d+)?|(?:ort|pre)\.quant\.\w+|tmp\w+)[/\\]+"
    r"(?=onnx|numpy|[\w-]+\.onnx)"
)
_OUR_FRAME = re.compile(r'(?m)^  File "[^"]*quantrepro[/\\](?:guest|judge).*\n(?:    .*\n)*')
_WHEN = {
    Stage.IMPORT: "Importing the quantizer fails.",
    Stage.QUANTIZE: "Quantizing it fails.",
    Stage.LOAD: "The quantized model does not load.",
    Stage.RUN: "The quantized model loads, but does not run.",
}
_DATA = """\
import numpy as np
import onnxruntime as ort
from onnxruntime.quantization import CalibrationDataReader

batches = {}
for key, value in np.load("small.npz").items():
    batches.setdefault(key.split("/")[0], {})[key.split("/", 1)[1]] = value
batches = list(batches.values()) or [{}]
"""
_READER = """
class Reader(CalibrationDataReader):
    left = iter(batches)

    def get_next(self):
        return next(self.left, None)

    def __len__(self):
        return len(batches)

    def set_range(self, start_index, end_index):
        self.left = iter(batches[start_index:end_index])

reader = Reader()
"""
_COMPARISON = """
for path in ("small.onnx", "quantized.onnx"):
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    print(path, [session.run(None, batch) for batch in batches])
"""


def write_finding(
    catch: Catch,
    folder: Path,
    environment: Environment,
    baseline: Stack | None,
    known: Sequence[Known],
    optimizes: bool,
) -> Finding:
    """Fill an empty scratch folder. `optimizes` says whether the release has `optimize_model`."""
    confirmed, stack, name = catch.confirmed, environment.stack, catch.identity.name
    model = folder / MODEL
    draft_reproducer(
        confirmed.reproducer, confirmed.fingerprint, environment, model, tidy=confirmed.reduced
    )
    kind, recipe = confirmed.fingerprint.kind, confirmed.reproducer.recipe
    recipe = (
        recipe if optimizes else replace(recipe, options=without_option(recipe.options, OPTIMIZE))
    )
    operators, opset = operators_in(confirmed.reproducer), confirmed.reproducer.model.opset_imports
    trigger = trigger_of(kind, confirmed.seen, operators, recipe, opset[""])
    finding = Finding(
        name=name,
        kind=kind if kind in KINDS else "crash",
        detail=_detail(catch, baseline),
        operators=operators,
        trigger=trigger if confirmed.reduced and not baseline else None,
        known=[
            k.name
            for k in explaining(known, confirmed.seen)
            if _fits(k, recipe, None if baseline else stack)
        ],
        model=str(model),
        call=call_text(recipe),
        ort=[stack.column],
        graphs=catch.graphs,
        reduced=confirmed.reduced,
        baseline=baseline.column if baseline else None,
        new=bool(baseline),
    )
    report = markdown(_report(finding, confirmed, recipe, environment))
    (folder / REPORT).write_bytes(REPORT_TEXT.signed(report.encode(errors="replace")))
    return finding


def _fits(known: Known, recipe: Recipe, stack: Stack | None) -> bool:
    """The same words belong to another bug under a quantizer that shares no code with the case's,
    or on a `stack` where the case is clean. In a gate, a bug that is back is worth naming too.
    """
    source = known.module.path.read_text(encoding="utf-8")
    if "trial.quantize_" in source and (f"trial.{NBits.method}" in source) != (
        recipe.mode == NBits.name
    ):
        return False
    if not (stack and known.scenarios):
        return True
    held = (known.module.history.held_to(each.name, stack.release) for each in known.scenarios)
    return any(
        each and each.verdict == Verdict.REPRODUCED and each.symptom in (None, known.name)
        for each in held
    )


def _detail(catch: Catch, baseline: Stack | None) -> str:
    confirmed = catch.confirmed
    seen, recipe = confirmed.seen, confirmed.reproducer.recipe
    trouble = ". ".join(filter(None, [seen.trouble, last_words(seen)]))
    said = one_line(_FOLDERS.sub("", trouble), 700)
    if baseline and confirmed.baseline_error is not None:
        errors = f"{seen.measured[RELATIVE_ERROR]:.3g}, and {confirmed.baseline_error:.3g}"
        said = f"the error grew: the relative error is {errors} on {baseline.column}."
    if recipe.matters == "nodes_to_exclude":
        said += " Either the option is ignored, or that node is no longer quantized at all."
    if catch.identity.kind == GREW and not catch.identity.needs:
        said += " It grew in graphs of other operators or options too."
    return said


def _report(
    finding: Finding, confirmed: Confirmed, recipe: Recipe, environment: Environment
) -> list[Part]:
    """Its headings are those of ORT's form for a bug."""
    seen, reproducer = confirmed.seen, confirmed.reproducer
    graph = ", ".join(finding.operators)
    gist = one_line(finding.detail.partition(". ")[0], 120)
    how = reproducer.recipe.transform.function
    failed = "" if seen.in_reference else "The float model runs. "
    when = _WHEN.get(seen.stage, "Nothing is raised, and the quantized model runs.")
    passes = f" The same passes on {finding.baseline}." if finding.baseline else ""
    raised = seen.failure.traceback if seen.failure and finding.kind == "exception" else ""
    versions = {name: environment.packages.get(name) for name in ("onnxruntime", "onnx", "numpy")}
    return [
        Heading(f"[Quantization] {how} on {graph}: {gist}", 2),
        Heading("Describe the issue"),
        Paragraph(f"The model below is given to {code(finding.call, 600)}. {failed}{when}{passes}"),
        Verbatim(finding.detail),
        *([Verbatim(_FOLDERS.sub("", _OUR_FRAME.sub("", raised)), "Traceback")] if raised else []),
        Verbatim(graph_text(reproducer)),
        Heading("To reproduce"),
        Paragraph("Run this beside the attached `small.onnx` and `small.npz`."),
        Verbatim(quantizing_script(recipe) + _COMPARISON, language="python"),
        Heading("Versions"),
        Bullets(
            [
                *(f"{name} {version}" for name, version in versions.items() if version),
                f"Python {environment.stack.python} on {this_platform()}",
                f"The CPU provider, on {native_cpu()}",
            ]
        ),
    ]


def quantizing_script(recipe: Recipe) -> str:
    """Return code that uses nothing but ORT: it reads `batches`, and writes quantized.onnx."""
    source, first = MODEL, ""
    if recipe.pre_process is not None:
        source = "prepared.onnx"
        call = call_source(
            "quant_pre_process", [*map(value_source, (MODEL, source))], recipe.pre_process
        )
        first = (
            f"\nfrom onnxruntime.quantization.shape_inference import quant_pre_process\n\n{call}\n"
        )
    reader = _READER if recipe.transform.calibrates else ""
    return f"{_DATA}{reader}{first}\n{recipe.transform.python(recipe.options, source)}"
