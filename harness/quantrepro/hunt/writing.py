"""A finding's folder: the files that `reduce` writes, and the text of an upstream report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from quantrepro.core.authorship import SignedText
from quantrepro.core.text import one_line, without_folders
from quantrepro.generate.calls import call_text
from quantrepro.guest.options import without_option
from quantrepro.hunt.collecting import ConfirmedFinding
from quantrepro.hunt.confirming import operators_in
from quantrepro.hunt.findings import KINDS, Finding
from quantrepro.hunt.identity import GREW, SILENCED
from quantrepro.hunt.recipes import OPTIMIZE
from quantrepro.hunt.special_cases import TRIGGERS, FailedGraph, key_in, last_words
from quantrepro.hunt.upstream_report import MODEL, upstream_report
from quantrepro.judge.figures import RELATIVE_ERROR
from quantrepro.judge.fingerprint import telling_line
from quantrepro.known.symptoms import Known, recognize
from quantrepro.reduce.outputs import draft_reproducer
from quantrepro.reduce.script import AnyScript
from quantrepro.reports.document import markdown
from quantrepro.stacks.runtimes import releases_of
from quantrepro.stacks.stack import Environment, Stack

REPORT = "report.md"
REPORT_TEXT = SignedText("finding", r"## \\?\[Quantization")


def write_finding(
    found: ConfirmedFinding,
    script: AnyScript | None,
    folder: Path,
    environment: Environment,
    baseline: Stack | None,
    known: Sequence[Known],
    optimizes: bool,
    writer: str | None,
) -> Finding:
    """Fill an empty scratch folder. `optimizes` says whether the release has `optimize_model`."""
    confirmed, stack, name = found.confirmed, environment.stack, found.identity.name
    model = folder / MODEL
    draft_reproducer(confirmed.reproducer, confirmed.fingerprint, environment, script, model)
    kind, recipe = confirmed.fingerprint.kind, confirmed.reproducer.recipe
    recipe = (
        recipe if optimizes else replace(recipe, options=without_option(recipe.options, OPTIMIZE))
    )
    operators, opset = operators_in(confirmed.reproducer), confirmed.reproducer.model.opset_imports
    graph = FailedGraph(confirmed.fingerprint, confirmed.seen, operators, recipe, opset[""])
    trigger = key_in(TRIGGERS, graph)
    # In a gate, a bug that is back is worth naming too.
    release = None if baseline else stack.release or releases_of(stack.runtime)[-1]
    finding = Finding(
        name=name,
        kind=kind if kind in KINDS else "crash",
        detail=_detail(found, baseline),
        operators=operators,
        trigger=trigger if confirmed.reduced and not (baseline or stack.runs_on) else None,
        known=[one.name for one in recognize(known, confirmed.seen, release).known],
        model=str(model),
        call=call_text(recipe),
        ort=[stack.column],
        graphs=found.graphs,
        reduced=confirmed.reduced,
        baseline=baseline.column if baseline else None,
        new=bool(baseline),
        written_by=writer,
        runtime=stack.runtime,
    )
    cases = [each for each in known if each.name in finding.known]
    report = markdown(upstream_report(finding, confirmed, script, cases, environment))
    (folder / REPORT).write_bytes(REPORT_TEXT.signed(report.encode(errors="replace")))
    return finding


def _detail(found: ConfirmedFinding, baseline: Stack | None) -> str:
    confirmed = found.confirmed
    seen, recipe = confirmed.seen, confirmed.reproducer.recipe
    trouble = ". ".join(
        filter(
            None,
            [telling_line(seen.trouble or "") if seen.hardware else seen.trouble, last_words(seen)],
        )
    )
    said = one_line(without_folders(trouble), 700)
    if baseline and confirmed.baseline_error is not None:
        errors = f"{seen.measured[RELATIVE_ERROR]:.3g}, and {confirmed.baseline_error:.3g}"
        said = f"the error grew: the relative error is {errors} on {baseline.column}."
    if recipe.option_that_must_change_output == "nodes_to_exclude":
        said += " Either the option is ignored, or that node is no longer quantized at all."
    if baseline and found.identity.kind == SILENCED:
        said += f" {baseline.column} stops with an error instead."
    if found.identity.kind == GREW and not found.identity.needs:
        said += " It grew in graphs of other operators or options too."
    return said
