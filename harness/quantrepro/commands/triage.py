"""`quantrepro triage`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from quantrepro.commands import options
from quantrepro.commands.display import progress_bars, say
from quantrepro.commands.model_options import ModelOptions
from quantrepro.commands.triage_options import Running, chosen_stacks, command_line, match_pattern
from quantrepro.errors import BadInput
from quantrepro.inputs.log import read_log
from quantrepro.inputs.script import Script, read_script
from quantrepro.reports.text import one_line
from quantrepro.stacks.declared import declared
from quantrepro.stacks.spec import parse_release
from quantrepro.stacks.stack import package_of
from quantrepro.triage import document, staging
from quantrepro.triage.answer import answer
from quantrepro.triage.conclusions import answered, where
from quantrepro.triage.dependencies import as_of_today, extra_requirements, with_extra, without
from quantrepro.triage.inquiry import Inquiry
from quantrepro.triage.known import Known, load_known
from quantrepro.triage.lines import Line, encoded, log_lines, trial_lines
from quantrepro.triage.logs import match_log
from quantrepro.triage.outcome import Outcome
from quantrepro.triage.recognition import log_answer
from quantrepro.triage.sandbox import require_sandbox
from quantrepro.trials.engine import Engine


def command(
    path: Annotated[
        Path,
        Parameter(
            name="SCRIPT.py|MODEL.onnx|LOG",
            help="What came with the report. A script is run as it is: read it first, or use "
            "--sandbox. `-` reads a log from standard input.",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *,
    reported: Annotated[
        str | None, Parameter(help="The reporter's release. What happens there is the symptom.")
    ] = None,
    running: Running = Running(),  # noqa: B008
    model: ModelOptions = ModelOptions(),  # noqa: B008
    cases: options.Cases = None,
    json: options.JsonFile = None,
    markdown: Annotated[
        Path | None, Parameter(help="Write the answer to this file, ready for the thread.")
    ] = None,
) -> int:
    column = reported if reported is None or _is_tool(reported) else parse_release(reported)
    kind = _kind(path, running, model)
    _check_outputs([json, markdown], [path, model.data])
    known, broken = load_known(cases)
    for problem in broken:
        say(problem, "red", error=True)
    if kind == "log":
        matches = match_log(read_log(Path("/dev/stdin") if str(path) == "-" else path), known)
        _tell(log_answer(matches, column), log_lines(matches, column), json, markdown)
        return 0
    inquiry, notes, finished = _run(path, kind == "script", column, running, model, known)
    if not finished:
        count = f"{len(inquiry.outcomes)} of {len(inquiry.stacks)}"
        notes.append(f"It was interrupted, after {count} releases.")
    for package in map(package_of, running.without):
        if kept := [outcome.column for outcome in inquiry.outcomes if package in outcome.packages]:
            notes.append(f"{package} stayed on {where(inquiry.survey, kept)}: a package needs it.")
    typed = command_line(path, column, running, model)
    _tell(answer(inquiry, notes, typed), trial_lines(inquiry), json, markdown)
    return 130 if not finished else 0 if answered(inquiry.survey) else 3


def _run(
    path: Path,
    is_script: bool,
    reported: str | None,
    running: Running,
    model: ModelOptions,
    known: Sequence[Known],
) -> tuple[Inquiry, list[str], bool]:
    """What was found, remarks on the input, and whether it got to its end."""
    bases, match = chosen_stacks(running.ort, reported), match_pattern(running.match)
    given = read_script(path) if is_script else model.read(path)
    extra = extra_requirements(running.with_, given.requires if isinstance(given, Script) else ())
    added = [package_of(requirement.name) for requirement in extra]
    stacks, dated = (
        {base.column: with_extra(base, extra) for base in without(bases, running.without)},
        {},
    )
    if running.deps == "today":
        stacks, dated = {column: as_of_today(stack) for column, stack in stacks.items()}, stacks
    if running.sandbox:
        require_sandbox()
    with progress_bars() as progress, Engine(progress=progress) as engine:
        if isinstance(given, Script):
            subject, notes = staging.stage_script(engine, given, sandboxed=running.sandbox)
        else:
            subject, notes = staging.stage_model(engine, *given, generated=not model.data)
        subject = replace(
            subject, known=known, match=match, seconds=running.timeout, memory_gib=running.memory
        )
        inquiry = Inquiry(subject, stacks, reported, running.jobs, added, dated)
        return inquiry, notes, _inquire(inquiry, running)


def _inquire(inquiry: Inquiry, running: Running) -> bool:
    """Whether it got to its end. Ctrl-C keeps what was measured."""

    def first_news(outcome: Outcome) -> None:
        # Through `sys.stderr`, which a progress bar redirects to above itself.
        print(f"{outcome.column}: {one_line(outcome.gist or 'passes', 120)}", file=sys.stderr)

    try:
        inquiry.run_releases(first_news)
        inquiry.locate()
        if not running.spans_only:
            inquiry.follow_up()
    except KeyboardInterrupt:
        if not inquiry.outcomes:
            raise
        return False
    return True


def _kind(path: Path, running: Running, model: ModelOptions) -> Literal["script", "model", "log"]:
    suffix, for_model = path.suffix.lower(), model != ModelOptions()
    if suffix == ".ipynb":
        raise BadInput(f"{path} is a notebook. Save its code as a .py file, or its error as text.")
    if suffix == ".py":
        if for_model:
            raise BadInput(f"{path} is a script, which takes none of the options for a model.")
        return "script"
    if suffix == ".onnx" or for_model:
        if running.sandbox:
            raise BadInput("--sandbox is for scripts, and cannot go with a model.")
        return "model"
    if replace(running, jobs=None) != Running():
        raise BadInput(
            f"{path} is taken for a log, since it does not end in .py or .onnx. Nothing is run "
            "for a log, so it takes only --reported, --cases, --json and --markdown."
        )
    return "log"


def _is_tool(name: str) -> bool:
    return name in declared() and not declared()[name].release and bool(declared()[name].ort)


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before the work, so that a mistyped path costs neither the answer nor the input."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken or path.suffix.lower() in (".py", ".onnx"):
            raise BadInput(f"{path} is an input or another output. Give each a name of its own.")
        taken.append(path.resolve())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from error
        if path.is_dir():
            raise BadInput(f"{path} is a folder. Give a file's name.")


def _tell(
    parts: Iterable[document.Part], lines: Iterator[Line], json: Path | None, markdown: Path | None
) -> None:
    parts = list(parts)
    try:
        if json:
            json.write_bytes(encoded(lines))
        if markdown:
            markdown.write_text(document.markdown(parts), encoding="utf-8", errors="replace")
    finally:
        say(document.terminal(parts))
