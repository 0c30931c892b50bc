"""`quantrepro triage`."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter

from quantrepro.commands import options
from quantrepro.commands.display import complain, progress_bars, say
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, writing
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.inputs.log import read_log
from quantrepro.inputs.script import Script, read_script
from quantrepro.reports import document
from quantrepro.stacks.declared import declared
from quantrepro.stacks.spec import parse_release
from quantrepro.triage.answer import answer
from quantrepro.triage.conclusions import exit_status
from quantrepro.triage.known import load_known
from quantrepro.triage.lines import Line, log_lines, trial_lines
from quantrepro.triage.logs import match_log
from quantrepro.triage.recognition import log_answer
from quantrepro.triage.request import Options, Request
from quantrepro.triage.running import triage
from quantrepro.triage.shipping import ShippingOptions
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.recipes import ModelInput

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
    running: _Options = Options(),  # noqa: B008
    model: ModelOptions = ModelOptions(),  # noqa: B008
    shipping: _ShippingOptions = ShippingOptions(),  # noqa: B008
    cases: options.Cases = None,
    json: options.JsonFile = None,
    markdown: Annotated[
        Path | None, Parameter(help="Write the answer to this file, ready for the thread.")
    ] = None,
) -> int:
    column = None if reported is None else _column(reported)
    kind = _kind(path, running, model != ModelOptions() or shipping != ShippingOptions())
    inputs = [path, model.data, shipping.eval_data, shipping.reference]
    _check_outputs([json, markdown], inputs, (".py", ".onnx"))
    known, broken = load_known(cases)
    complain(broken)
    if kind == "log":
        matches = match_log(read_log(Path("/dev/stdin") if str(path) == "-" else path), known)
        _tell(log_answer(matches, column), log_lines(matches, column), json, markdown)
        return 0
    given: Script | ModelInput
    if kind == "script":
        given = read_script(path)
    else:
        given = model.read(path, shipping.reference, shipping.eval_data)
        inputs += [json, markdown, *(path.parent / name for name in given.model.external)]
        beside = shipping.save and shipping.save.with_name(f"{shipping.save.name}.data")
        _check_outputs([shipping.save, beside], inputs, (".py", ".npz", ".npy"))
    request = Request(given, running, column, known, shipping)
    with progress_bars() as progress, Engine(progress=progress) as engine:
        found = triage(engine, request, _first_news)
    typed = _as_typed(path, column, running, model, shipping)
    _tell(answer(found, typed), trial_lines(found), json, markdown)
    return exit_status(found)


def _first_news(trial: TriageTrial) -> None:
    # Through `sys.stderr`, which a progress bar redirects to above itself.
    print(f"{trial.column}: {one_line(trial.gist or 'passes', 120)}", file=sys.stderr)


def _as_typed(
    path: Path, reported: Column | None, running: Options, *others: ModelOptions | ShippingOptions
) -> str:
    """Return the command again, without this machine's folders."""
    words = ["quantrepro", "triage", path.name, *(["--reported", reported] if reported else [])]
    for given in (*others, replace(running, jobs=None)):
        for name, value in vars(given).items():
            if value != getattr(type(given)(), name):
                flag = f"--{name.strip('_').replace('_', '-')}"
                for one in value if isinstance(value, tuple) else [value]:
                    is_path = isinstance(one, Path) or name == "check" or str(one).endswith(".whl")
                    typed = Path(one).name if is_path else str(one)
                    words += [flag] if one is True else [flag, typed]
    return shlex.join(words)


def _kind(path: Path, running: Options, for_model: bool) -> Literal["script", "model", "log"]:
    suffix = path.suffix.lower()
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
    if replace(running, jobs=None) != Options():
        raise BadInput(
            f"{path} is taken for a log, since it does not end in .py or .onnx. Nothing is run "
            "for a log, so it takes only --reported, --cases, --json and --markdown."
        )
    return "log"


def _column(reported: str) -> Column:
    """Return the reported release, or the tool's stack with ORT in it that was named."""
    stack = declared().get(reported)
    return stack.column if stack and stack.ort else parse_release(reported)


def _check_outputs(
    outputs: Sequence[Path | None], inputs: Sequence[Path | None], refused: Sequence[str]
) -> None:
    """Before the work, so that a mistyped path costs neither the answer nor the input."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken or path.suffix.lower() in refused:
            raise BadInput(f"{path} is an input or another output. Give each a name of its own.")
        taken.append(path.resolve())
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise BadInput(f"{path} is a folder. Give a file's name.")


def _tell(
    parts: Iterable[document.Part], lines: Iterator[Line], json: Path | None, markdown: Path | None
) -> None:
    parts = list(parts)
    try:
        if json:
            json.write_bytes(msgspec.json.Encoder().encode_lines(lines))
        if markdown:
            markdown.write_text(document.markdown(parts), encoding="utf-8", errors="replace")
    finally:
        say(document.terminal(parts))
