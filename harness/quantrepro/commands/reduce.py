"""`quantrepro reduce`."""

import re
import shlex
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.commands import options
from quantrepro.commands.display import progress_bars, say
from quantrepro.commands.model_options import ModelOptions
from quantrepro.errors import BadInput
from quantrepro.progress import Progress
from quantrepro.reduce import anonymizing, opening, outputs
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.search import Search
from quantrepro.reduce.target import Target, symptoms_of
from quantrepro.reduce.text import description, summary
from quantrepro.reports.text import one_line
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import parse_release
from quantrepro.trials.engine import Engine
from quantrepro.trials.sweep import default_jobs

_MOST_SHOWN = 40
"""Lines of the result that the terminal gets."""


def command(
    model: Annotated[Path, Parameter(help="The ONNX model that fails.")],
    /,
    *,
    ort: Annotated[str, Parameter(help="The release on which it fails.")],
    output: Annotated[
        Path,
        Parameter(alias="-o", help="SMALL.onnx. Its data, text and script are saved beside it."),
    ],
    match: Annotated[
        str | None, Parameter(help="A regular expression that picks the symptom to keep.")
    ] = None,
    anonymize: Annotated[
        bool, Parameter(help="Replace names, metadata, weights and data where the symptom allows.")
    ] = False,
    timeout: Annotated[
        float | None,
        Parameter(help="Stop shrinking after this many seconds.", validator=Number(gt=0, lte=1e9)),
    ] = None,
    jobs: options.Jobs = None,
    given: ModelOptions = ModelOptions(),  # noqa: B008 (it is frozen)
) -> int:
    stack, pattern, jobs = stack_named(parse_release(ort)), _compiled(match), jobs or default_jobs()
    source, check, samples = given.read(model)
    inputs = [model, given.data or model, *(model.parent / name for name in source.external)]
    outputs.claim(output, inputs)
    with ExitStack() as running:
        with progress_bars() as progress:
            engine = running.enter_context(Engine(progress=progress))
            environment, observer = engine.stacks.get(stack), Observer(engine, stack, match or "")
            target, start = opening.open_reduction(observer, source, check, samples, pattern, jobs)
        _announce(target)
        shown = running.enter_context(_Status(running.enter_context(progress_bars())))
        shown.show(start)
        with Search(
            start,
            lambda candidate: target.shows(observer.candidate(candidate)),
            observer.trace,
            jobs=jobs,
            report=shown.show,
        ) as search:
            remarks, status = _shrink(search, timeout, anonymize=anonymize)
    written = outputs.write_outputs(search.best, output, environment, target.signature)
    lines = description(search.best).splitlines()
    say("\n" + "\n".join(lines) + "\n" if len(lines) <= _MOST_SHOWN else "")
    say(f"From {summary(start)} to {summary(search.best)}, in {search.tried} steps tried.")
    if observer.unanswered:
        remarks.append(f"Not every step could be judged: {one_line(observer.unanswered)}")
    for remark in remarks:
        say(remark, "yellow")
    say(f"Wrote {', '.join(map(str, written))}.")
    say(f"To make it a case: quantrepro new NAME --from {shlex.quote(str(output))}")
    return status


def _compiled(match: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(match) if match else None
    except re.error as error:
        raise BadInput(f"--match {match!r} is not a regular expression: {error}.") from None


def _announce(target: Target) -> None:
    text = symptoms_of(target.first, target.match)[target.signature]
    say(f"Keeping the {target.signature.kind}: {one_line(text, 400)}")
    if diverges := target.first.notes.get("diverges"):
        say(f"The first tensor that diverges is {diverges}.")
    for signature, other in symptoms_of(target.first, None).items():
        if signature != target.signature:
            say(f"It also shows this, which --match would keep instead: {one_line(other)}", "dim")


class _Status(ExitStack):
    """The size of the best model: one bar in a terminal, and a line for each change in a log."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._activity = progress, ""

    def show(self, best: Reproducer) -> None:
        if (activity := f"Best so far: {summary(best)}") != self._activity:
            self.close()
            self.enter_context(self._progress(activity))
            self._activity = activity


def _shrink(search: Search, timeout: float | None, *, anonymize: bool) -> tuple[list[str], int]:
    """What to say of the result, and the exit status."""
    search.deadline = time.monotonic() + timeout if timeout else None
    remarks, status, kept = [], 0, None
    try:
        search.run()
        while anonymize and kept is None:
            left = anonymizing.anonymize(search)
            # Other numbers may allow further steps, whose new tensors need replacing in turn.
            kept = None if search.run() else left
    except (TimeoutError, KeyboardInterrupt) as stop:
        status = 130 if isinstance(stop, KeyboardInterrupt) else 0
        remarks = [f"{'Interrupted' if status else 'Out of time'}: this is the best model so far."]
    if anonymize and kept is None:
        search.deadline = None
        with suppress(KeyboardInterrupt):
            kept = anonymizing.anonymize(search)
    if anonymize and kept is None:
        return [*remarks, "Interrupted: it is NOT anonymous."], 130
    if anonymize:
        remarks += [f"Anonymized, but had to keep {', '.join(kept)}." if kept else "Anonymized."]
    return remarks, status
