"""`quantrepro run`."""

import re
import time
from collections.abc import Iterable
from contextlib import ExitStack
from io import BufferedWriter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from quantrepro.commands import options, running
from quantrepro.commands.display import say
from quantrepro.core.errors import BadInput, writing
from quantrepro.reports.contents import measured
from quantrepro.reports.writing import write_pages
from quantrepro.trials import plan
from quantrepro.trials.result import Result, exit_status


def command(
    *targets: options.Target,
    ort: options.Ort = "edges",
    chosen: running.Choice = running.Choice(),  # noqa: B008 (it is frozen)
    shard: Annotated[str | None, Parameter(help="I/N: the Ith of N parts, split by stack.")] = None,
    json: options.JsonFile = None,
    out: options.Out = options.DEFAULT_OUT,
) -> int:
    began = time.monotonic()
    selection = chosen.select(targets)
    trials, part = plan.shard(running.planned(selection, ort), *_parse_shard(shard or "1/1"))
    with ExitStack() as stack:
        files = _open_all([out / "results.jsonl", *([json] if json else [])], stack)

        def keep(result: Result) -> Result:
            result = replace(result, shard=part)
            for file in files:
                file.write(result.line())
                file.flush()
            return result

        done, interrupted = running.perform(trials, chosen, keep)
    results = list(done.values())
    written = write_pages(out, measured(selection.cases, results))
    running.show_picture(results)
    wrong = [result for result in results if result.status in ("differs", "no answer")]
    running.show_accounts(wrong)
    running.show_remarks(results)
    summary = f"{len(wrong)} not as recorded" if wrong else "All as recorded"
    if all(result.no_wheel for result in results):
        summary = "No trial ran"
    say(f"\n{running.tally(results)} {summary}, in {time.monotonic() - began:.1f} s.")
    say(f"Report: {', '.join(map(str, written))}")
    if interrupted:
        return 130
    return exit_status(results) or (2 if selection.broken else 0)


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= 256):
        raise BadInput(f"--shard takes I/N with 1 <= I <= N <= 256, such as 1/4, not {text!r}.")
    return int(found[1]), int(found[2])


def _open_all(paths: Iterable[Path], stack: ExitStack) -> list[BufferedWriter]:
    """Empty the files only once all of them can be written."""
    files = {}
    for path in {path.resolve(): path for path in paths}.values():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            files[path] = stack.enter_context(path.open("ab"))
    for path in filter(Path.is_file, files):
        files[path].truncate(0)
    return list(files.values())
