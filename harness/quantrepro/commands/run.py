"""`quantrepro run`."""

import re
import time
from collections.abc import Iterable
from contextlib import ExitStack
from io import FileIO
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from quantrepro.cases.catalog import select
from quantrepro.commands import options, running
from quantrepro.commands.display import say
from quantrepro.core.errors import BadInput
from quantrepro.reports.writing import write_report
from quantrepro.trials import plan
from quantrepro.trials.result import Result, exit_status


def command(
    *targets: options.Target,
    ort: options.Ort = "edges",
    quick: options.Quick = False,
    opt_in: options.OptIn = False,
    cases: options.Cases = None,
    jobs: options.Jobs = None,
    no_fork: options.NoFork = False,
    repeat: options.Repeat = 1,
    shard: Annotated[str | None, Parameter(help="I/N: the Ith of N parts, split by stack.")] = None,
    json: options.JsonFile = None,
    out: options.Out = options.DEFAULT_OUT,
) -> int:
    began = time.monotonic()
    selection = select(targets, cases, quick=quick, opt_in=opt_in)
    trials, part = plan.shard(running.planned(selection, ort), *_parse_shard(shard or "1/1"))
    with ExitStack() as stack:
        files = _open_all([out / "results.jsonl", *([json] if json else [])], stack)

        def keep(result: Result) -> Result:
            result = replace(result, shard=part)
            for file in files:
                _append(file, result.line())
            return result

        outcome = running.perform(trials, jobs=jobs, fork=not no_fork, repeat=repeat, keep=keep)
    results = list(outcome.results.values())
    running.show_picture(results)
    wrong = [result for result in results if result.status in ("differs", "no answer")]
    running.show_accounts(wrong)
    summary = f"{len(wrong)} not as recorded" if wrong else "All as recorded"
    say(f"\n{running.tally(results)} {summary}, in {time.monotonic() - began:.1f} s.")
    say(f"Report: {', '.join(map(str, write_report(out, selection.cases, results)))}")
    if outcome.interrupted:
        return 130
    return exit_status(result.status for result in results) or (2 if selection.broken else 0)


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= 256):
        raise BadInput(f"--shard takes I/N with 1 <= I <= N <= 256, such as 1/4, not {text!r}.")
    return int(found[1]), int(found[2])


def _open_all(paths: Iterable[Path], stack: ExitStack) -> list[FileIO]:
    """Empty the files only once all of them can be written."""
    files = {}
    for path in {path.resolve(): path for path in paths}.values():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            files[path] = stack.enter_context(path.open("ab", buffering=0))
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from error
    for path in filter(Path.is_file, files):
        files[path].truncate(0)
    return list(files.values())


def _append(file: FileIO, line: bytes) -> None:
    while line:
        line = line[file.write(line) :]
