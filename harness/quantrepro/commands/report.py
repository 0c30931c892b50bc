"""`quantrepro report`."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantrepro.cases.catalog import Selection, case_files, case_named, looks_like_a_case, select
from quantrepro.cases.module import SHIPPED
from quantrepro.commands import options
from quantrepro.commands.display import complain, say, warn
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer
from quantrepro.reports import answers, contents
from quantrepro.reports.writing import claim_pages, write_pages
from quantrepro.trials.result import RESULT_LINES, Result, exit_status, read_results

RESULTS = "results.jsonl"


def command(
    *files: Annotated[
        Path,
        Parameter(
            name="RESULTS.jsonl",
            help="Result files, such as one per shard. Default: the last run's, in --out.",
        ),
    ],
    recorded: Annotated[bool, Parameter(help="Draw the histories, and no results.")] = False,
    cases: options.Cases = None,
    out: options.Out = options.DEFAULT_OUT,
) -> int:
    if recorded and files:
        raise BadInput("--recorded draws the histories, so it takes no result files.")
    if not (recorded or files) and (out / RESULTS).exists():
        files = (out / RESULTS,)
    results = _read_all(files)
    writer, merged = Writer(files, warn), _place_to_merge(files, out)
    claim_pages(writer, out)
    writer.claim([merged], RESULT_LINES, "--out")
    selection = _cases_of(results, cases) if files else select([], cases)
    complain([*selection.broken, *selection.remarks])
    modules = selection.cases
    report = contents.measured(modules, results) if files else contents.recorded_everywhere(modules)
    written = write_pages(out, report, writer)
    if merged:
        written += writer.write({merged: RESULT_LINES.encoded(results)}, RESULT_LINES)
    for each in report.on_each_runtime[: None if files else 1]:
        say(answers.origin(each))
    for sentence in report.missing:
        say(sentence, "red")
    say(f"Wrote {', '.join(map(str, written))}.")
    status = (
        exit_status([r for each in report.on_each_runtime for r in each.results]) if files else 0
    )
    return status or (3 if report.missing else 2 if selection.broken else 0)


def _read_all(files: Sequence[Path]) -> list[Result]:
    """Return each distinct result once, so that a merged file may be given beside its own parts."""
    found: dict[tuple[str, float], list[Result]] = {}
    for file in files:
        if not file.is_file():
            raise BadInput(f"There is no result file at {file}.")
        if not (results := read_results(file)):
            warn(f"{file} holds no results.")
        for result in results:
            alike = found.setdefault((result.id, result.seconds), [])
            alike += [] if result in alike else [result]
    if files and not found:
        raise BadInput("There is nothing to report. --recorded draws the histories instead.")
    return [result for alike in found.values() for result in alike]


def _cases_of(results: Sequence[Result], folder: Path | None) -> Selection:
    """Return the modules that are at hand.

    Results from another machine may name some that are not.
    """
    places = {result.case: result.module for result in results}
    targets = [
        str(path) for name, module in places.items() if (path := _find(name, module, folder))
    ]
    return select(targets) if targets else Selection()


def _find(name: str, module: str | None, folder: Path | None) -> Path | None:
    places = [path for path in case_files(folder) if path.stem == name] if folder else []
    places += filter(None, [Path(module) if module else case_named(name, SHIPPED)])
    return next(
        (p for p in places if p.stem == name and os.path.isfile(p) and looks_like_a_case(p)), None
    )


def _place_to_merge(files: Sequence[Path], out: Path) -> Path | None:
    """Return results.jsonl or, where that is one of the inputs, the first free merged-N.jsonl."""
    target = out / RESULTS
    inputs = [file for file in files if target.exists() and file.samefile(target)]
    if len(inputs) == len(files):
        return None
    free = (path for n in count(1) if not (path := out / f"merged-{n}.jsonl").exists())
    return next(free) if inputs else target
