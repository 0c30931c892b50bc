"""The options of `triage` that say what to run, and the command line that they amount to."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.commands import options
from quantrepro.commands.model_options import ModelOptions, parse_match
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.judge.symptoms import Matches
from quantrepro.stacks.declared import declared
from quantrepro.stacks.spec import parse_spec
from quantrepro.stacks.stack import Stack

_POSITIVE = Number(gt=0)


@Parameter(name="*", group="For a script or a model")
@dataclass(frozen=True, kw_only=True)
class Running:
    match: Annotated[
        str | None,
        Parameter(help="The symptom: a regular expression for the exception or standard error."),
    ] = None
    ort: Annotated[
        str, Parameter(help="all, latest, a list (1.11.0,1.12.0), a range ('>=1.10') or a wheel.")
    ] = "all"
    with_: Annotated[
        tuple[str, ...],
        Parameter(
            name="--with",
            help="A package to add, as of each release's day. Repeat it for more.",
            json_list=False,
            show_default=False,
        ),
    ] = ()
    without: Annotated[
        tuple[str, ...],
        Parameter(
            help="Leave out scipy, sympy or onnx-ir, which stacks hold though ORT may not ask.",
            json_list=False,
            show_default=False,
        ),
    ] = ()
    deps: Annotated[
        Literal["dated", "today"],
        Parameter(help="Resolve dependencies as of each release's day, or of today."),
    ] = "dated"
    sandbox: Annotated[
        bool, Parameter(help="Run a script under bubblewrap, with no network or home folder.")
    ] = False
    spans_only: Annotated[bool, Parameter(help="Leave out blame and remedies.")] = False
    timeout: Annotated[
        float | None, Parameter(help="Seconds for each trial.", validator=_POSITIVE)
    ] = None
    memory: Annotated[
        float | None, Parameter(help="GiB of memory for each trial.", validator=_POSITIVE)
    ] = None
    jobs: options.Jobs = None


def chosen_stacks(ort: str, reported: Column | None) -> list[Stack]:
    """Return what `--ort` selects and the reported release, oldest first."""
    spec = parse_spec(ort)
    if spec.edges:
        raise BadInput("--ort edges needs a history, which a new report does not have yet.")
    chosen = [*spec.stacks, *(() if ort.strip().lower() == "all" else spec.tools)]
    columns = {reported, *(stack.column for stack in chosen)}
    listed = [stack for stack in declared().values() if stack.column in columns]
    return list(dict.fromkeys([*listed, *chosen]))


def symptom_of(pattern: str | None) -> Matches | None:
    match = None if pattern is None else parse_match(pattern)
    if match and match.regex.search(""):
        raise BadInput(
            f"--match {pattern!r} matches an empty text, and so would match every trial."
        )
    return match


def command_line(path: Path, reported: Column | None, running: Running, model: ModelOptions) -> str:
    """Return the command again, without this machine's folders."""
    words = ["quantrepro", "triage", path.name, *(["--reported", reported] if reported else [])]
    ort = Path(running.ort).name if running.ort.endswith(".whl") else running.ort
    for given in (model, replace(running, jobs=None, ort=ort)):
        for name, value in vars(given).items():
            if value != getattr(type(given)(), name):
                flag = f"--{name.strip('_').replace('_', '-')}"
                for one in value if isinstance(value, tuple) else [value]:
                    typed = one.name if isinstance(one, Path) else str(one)
                    words += [flag] if one is True else [flag, typed]
    return shlex.join(words)
