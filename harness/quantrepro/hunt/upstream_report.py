"""The text of an upstream report for a finding."""

import re

from quantrepro.core.cpu import native_cpu
from quantrepro.core.text import one_line
from quantrepro.guest.call_source import call_source, value_source
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.confirming import Confirmed
from quantrepro.hunt.findings import Finding
from quantrepro.judge.observation import Stage
from quantrepro.reduce.text import graph_text
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Verbatim, code
from quantrepro.stacks.stack import Environment
from quantrepro.stacks.wheels import this_platform

MODEL = "small.onnx"

# The folders of /cache/runs/1/work/quantized-1.onnx, /cache/runs/1/ort.quant.a1/augmented.onnx
# and /stack/site-packages/onnxruntime/x.py
FOLDERS = re.compile(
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


def upstream_report(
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
        *([Verbatim(FOLDERS.sub("", _OUR_FRAME.sub("", raised)), "Traceback")] if raised else []),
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
