"""`quantrepro triage`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from quantrepro.commands import options
from quantrepro.commands.display import announce_downloads, complain, progress_bars, say
from quantrepro.commands.model_options import ModelOptions
from quantrepro.commands.triage_command_line import Again, Word, option_words
from quantrepro.commands.triage_outputs import Outputs
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.core.shell import command_line
from quantrepro.core.text import one_line, plain
from quantrepro.inputs.issue import Issue
from quantrepro.inputs.log import parse_log
from quantrepro.inputs.script import Script
from quantrepro.known.symptoms import Known, load_known
from quantrepro.known.text_answer import read_report
from quantrepro.stacks.declared import declared
from quantrepro.stacks.runtimes import parse_runtimes
from quantrepro.stacks.spec import NoSuchRelease, parse_release
from quantrepro.triage.answer import Answer, for_terminal
from quantrepro.triage.attachments import Attachment, open_attachment
from quantrepro.triage.lines import Line, log_lines, trial_lines
from quantrepro.triage.log_answer import log_answer
from quantrepro.triage.request import Options, Request
from quantrepro.triage.shipping import ShippingOptions
from quantrepro.trials.model_input import ModelInput

if TYPE_CHECKING:
    from quantrepro.search.searching import Search
    from quantrepro.triage.result import Triage
    from quantrepro.triage.trial import TriageTrial

_Options = Annotated[
    Options, Parameter(name="*", group="For a script or a model", show_default=False)
]
_ShippingOptions = Annotated[
    ShippingOptions, Parameter(name="*", group="For a model to ship", show_default=False)
]


def command(
    path: Annotated[
        Path,
        Parameter(
            name="SCRIPT.py|NOTEBOOK.ipynb|ATTACHMENT.zip|MODEL.onnx|TEXT",
            help="What came with the report. A script runs in a sandbox. "
            "A text is a log or a whole issue, and `-` reads one from standard input.",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *arguments: Annotated[str, Parameter(help="After --, the script's own arguments.")],
    reported: Annotated[
        str | None, Parameter(help="The reporter's release. What happens there is the symptom.")
    ] = None,
    run: Annotated[
        bool, Parameter(help="Run the script that a text holds.", show_default=False)
    ] = False,
    member: Annotated[str | None, Parameter(help="The file to take from an archive.")] = None,
    running: _Options = Options(),  # noqa: B008
    model: ModelOptions = ModelOptions(),  # noqa: B008
    shipping: _ShippingOptions = ShippingOptions(),  # noqa: B008
    cases: options.Cases = None,
    json: options.JsonFile = None,
    markdown: Annotated[
        Path | None, Parameter(help="Write the answer to this file, ready for the thread.")
    ] = None,
    verbose: Annotated[
        bool, Parameter(help="Print the evidence under the answer.", show_default=False)
    ] = False,
) -> int:
    column = None if reported is None else _column(reported)
    is_model = model != ModelOptions() or shipping != ShippingOptions()
    with TemporaryDirectory() as scratch:
        sent = open_attachment(
            path, Path(scratch), arguments=arguments, member=member, is_model=is_model, run=run
        )
        _check_options(path, sent, running, is_model, arguments)
        known, broken = load_known(cases)
        complain(broken)
        if sent.release and not column:
            sent.taken.append(f"The reporter's release, {sent.release}, was taken from it.")
        source = Path("/dev/stdin") if str(path) == "-" else path
        column, content = column or sent.release, sent.content
        typed = [
            *(["--member", member] if member else []),
            *(["--reported", column] if column else []),
        ]
        if isinstance(content, Issue):
            again = ["quantrepro", "triage", "FILE" if str(path) == "-" else str(path), *typed]
            outputs = Outputs(json, markdown, [source], verbose)
            outputs.tell(*_text_answer(content, known, column, [*again, "--run"]))
            return 0
        given: Script | ModelInput
        if isinstance(content, Script):
            given = content
        else:
            given = model.read(content, shipping.reference, shipping.eval_data).without_weights()
        words: list[Word] = [Path(path), *typed, *["--run"] * run]
        words += option_words(model, shipping, replace(running, jobs=None))
        words += ["--cases", cases] if cases else []
        again_as = Again(words, arguments)
        make = partial(
            Request, given, reported=column, known=known, shipping=shipping, taken=sent.taken
        )
        requests, left_out = _for_each_runtime(make, running)
        inputs = [source, model.data, shipping.eval_data, *requests[0].files]
        return _experiment(requests, left_out, again_as, Outputs(json, markdown, inputs, verbose))


def _for_each_runtime(
    make: Callable[[Options], Request], running: Options
) -> tuple[list[Request], list[str]]:
    """Return the requests, and why any runtime has none. A table has no remedies."""
    first, *others = runtimes = parse_runtimes(running.on)
    if not others:
        return [make(replace(running, on=first))], []
    requests, left_out = [], []
    for name in runtimes:
        try:
            requests.append(make(replace(running, on=name, spans_only=True)))
        except NoSuchRelease as refusal:
            left_out.append(str(refusal))
    if not requests:
        raise BadInput(left_out[0])
    if requests[0].shipping.options.save and not requests[0].shipping.quantize_on:
        raise BadInput(
            "For several runtimes, --save needs --quantize-on, so that they run one file."
        )
    return requests, left_out


def _text_answer(
    issue: Issue, known: Sequence[Known], reported: Column | None, run_command: Sequence[str]
) -> tuple[Answer, Iterator[Line]]:
    report = read_report(issue, known, reported, command_line(run_command))
    return log_answer(report), log_lines(report.matches, reported)


def _experiment(
    requests: Sequence[Request], left_out: list[str], again: Again, outputs: Outputs
) -> int:
    # A log's answer does without these, and is the quicker for it.
    from quantrepro.engine.engine import Engine
    from quantrepro.stacks.wheels import no_wheel_notice
    from quantrepro.triage import across_runtimes
    from quantrepro.triage.conclusions import exit_status
    from quantrepro.triage.listener import Listener
    from quantrepro.triage.triaging import triage
    from quantrepro.triage.trial_answer import trial_answer

    def tell_verdict(found: "Triage") -> None:
        outputs.tell_verdict(trial_answer(found))

    request, saved, is_table = requests[0], None, bool(requests[1:] or left_out)
    stacks, triages = (
        [s for each in requests for s in each.stacks],
        across_runtimes.RuntimeTriages([], left_out),
    )
    if target := request.shipping.options.save:
        from quantrepro.trials.saved_model import SavedModel  # it imports onnx

        saved = SavedModel(outputs.writer, target)
    if notice := no_wheel_notice([*stacks, *filter(None, [request.shipping.quantize_on])]):
        say(notice, "yellow", error=True)
    try:
        with progress_bars() as progress, Engine(progress=progress) as engine:
            announce_downloads(engine, stacks)
            if is_table:
                across_runtimes.triage_on_each(engine, requests, triages)
            else:
                listener = Listener(_first_news, tell_verdict, _search_news)
                triages.found = [triage(engine, request, listener)]
            made = [found.model_to_save for found in triages.found]
            if saved and made[0] and all(made) and len(made) == len(requests):
                saved.write(made[0].folder)
    except BadInput:
        if isinstance(request.given, Script):
            _answer_what_was_saved(request.given, request, outputs.verbose)
        raise
    answer = across_runtimes.table_answer(triages) if is_table else trial_answer(triages.found[0])
    answer = replace(answer, command=again.here(), shared_command=again.shared())
    outputs.tell(answer, (line for found in triages.found for line in trial_lines(found)))
    return across_runtimes.exit_status(triages) if is_table else exit_status(triages.found[0])


def _answer_what_was_saved(script: Script, request: Request, verbose: bool) -> None:
    """A notebook that cannot run here may still hold the error that its author saw."""
    saved = Issue(script.source + script.printed, parse_log(script.printed))
    answer, lines = _text_answer(saved, request.known, request.reported, [])
    if any(lines):
        say("It cannot run here, so this answer rests on the output that was saved in it.\n")
        say(for_terminal(answer, verbose=verbose))


def _first_news(trial: "TriageTrial") -> None:
    # Through `sys.stderr`, which a progress bar redirects to above itself.
    print(f"{trial.column}: {one_line(trial.gist or 'passes', 120)}", file=sys.stderr)


def _search_news(search: "Search") -> None:
    from quantrepro.search.words import news

    print(plain(news(search)), file=sys.stderr)


def _check_options(
    path: Path, sent: Attachment, running: Options, is_model: bool, arguments: Sequence[str]
) -> None:
    if isinstance(sent.content, Script):
        if is_model:
            raise BadInput(f"{path} is a script, which takes none of the options for a model.")
    elif arguments:
        raise BadInput(f"{path} is not run as a script, so {arguments[0]!r} has no use.")
    elif isinstance(sent.content, Path):
        if running.sandbox or running.file:
            flag = "--sandbox" if running.sandbox else "--file"
            raise BadInput(f"{flag} is for scripts, and cannot go with a model.")
    elif replace(running, jobs=None) != Options():
        hint = " To run the script in it, add --run." if sent.content.script else ""
        raise BadInput(
            f"{path} is taken for a log, since it does not end in .py, .ipynb or .onnx. Nothing is "
            f"run for a log, so it takes only --reported, --cases, --json, --markdown and "
            f"--verbose.{hint}"
        )


def _column(reported: str) -> Column:
    """Return the reported release, or the tool's stack with ORT in it that was named."""
    stack = declared().get(reported)
    return stack.column if stack and stack.ort else parse_release(reported)
