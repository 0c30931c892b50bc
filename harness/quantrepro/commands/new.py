"""`quantrepro new`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantrepro.commands import options, plan_display, record
from quantrepro.commands.display import progress_bars, say
from quantrepro.core.errors import BadInput
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.log import parse_log
from quantrepro.judge.fingerprint import stable_text
from quantrepro.judge.verdict import Verdict
from quantrepro.known.logs import match_log
from quantrepro.known.setting import Setting, setting_in
from quantrepro.known.symptoms import Known, load_known
from quantrepro.reduce.new_case import write_case
from quantrepro.reduce.outputs import read_description
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.spec import parse_spec_on
from quantrepro.trials.result import Result


def command(
    name: Annotated[str, Parameter(help="The case's name, such as concat_relu.")],
    /,
    *,
    source: Annotated[
        Path, Parameter(name="--from", help="A model that `quantrepro reduce` wrote.")
    ],
    url: Annotated[str | None, Parameter(help="The report's address.")] = None,
    cases: Annotated[
        Path, Parameter(help="The folder to put it in.", env_var="QUANTREPRO_CASES")
    ] = Path("cases"),
    ort: options.Ort = "all",
    jobs: options.Jobs = None,
) -> int:
    runtime = read_description(source).runtime if source.exists() else CPU.name
    stacks = parse_spec_on(ort, [runtime]).stacks
    if not stacks:
        raise BadInput("This case's history holds releases, so --ort takes no tool here.")
    with progress_bars() as progress, Engine(progress=progress) as engine:
        written = write_case(engine, name, source, cases, url=url, stacks=stacks, jobs=jobs)
    say(f"Wrote {', '.join(map(str, written))}. Describe the cause in it.\n")
    known = [*load_known(cases)[0], *load_known(None)[0]]
    others = list(
        {one.name: one for one in known if one.module.path != written[0].resolve()}.values()
    )
    comment = partial(_comment, others, setting_in(written[0].read_text(encoding="utf-8")))
    # A history holds only releases.
    releases = release_behind(stacks[-1]) if stacks[-1].is_candidate else ort
    return record.record_cases(
        [str(written[0])], releases, plan_display.Choice(on=runtime, jobs=jobs), comment
    )


def _comment(known: Sequence[Known], setting: Setting, results: Sequence[Result]) -> None:
    """Name the cases that have the bug already, and give a line to each other failure."""
    matches = (
        match
        for result in [r for r in results if r.verdict == Verdict.REPRODUCED][-1:]
        for log in [parse_log(result.traceback or result.detail)]
        for match in match_log(log, known, result.column, setting)
    )
    for module in dict.fromkeys(match.known.module for match in matches if match.counts):
        say(f"\nThe case {module.name} has this symptom already: {module.title}", "yellow")
    others: dict[str, list[Result]] = {}
    for result in (r for r in results if r.verdict == Verdict.UNEXPLAINED):
        others.setdefault(stable_text(result.detail), []).append(result)
    for *earlier, last in others.values():
        more = f" and {len(earlier)} more" if earlier else ""
        say(f"\nIt fails in another way on {last.column}{more}: {one_line(last.detail)}", "yellow")
    plan_display.show_accounts([result for result in results if result.verdict == Verdict.ERROR])
