"""What `run` and `record` share: running a plan under progress bars, and showing the outcome."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from textwrap import indent

from quantrepro.cases.catalog import Selection
from quantrepro.commands.display import progress_bars, say
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.engine.engine import Engine
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.failure import account
from quantrepro.reports.picture import picture
from quantrepro.stacks.spec import parse_spec
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner

_MOST_ACCOUNTS = 10


@dataclass
class Finished:
    results: dict[Planned, Result] = field(default_factory=dict)
    """In the order of the plan."""
    interrupted: bool = False


def planned(selection: Selection, ort: str) -> list[Planned]:
    """The trials to run, after naming the cases that do not load."""
    trials = plan(selection.scenarios, parse_spec(ort))
    for problem in selection.broken:
        say(problem, "red", error=True)
    if not trials:
        why = (
            ""
            if selection.broken
            else (
                f" --ort {ort} or --quick leaves out every scenario chosen; one that is tied to a"
                " tool's stack runs under `edges`, `all` or that stack's name."
            )
        )
        raise BadInput(f"There is nothing to run.{why}")
    return trials


def perform(
    trials: Sequence[Planned],
    *,
    jobs: int | None,
    fork: bool,
    repeat: int,
    keep: Callable[[Result], Result] = lambda result: result,
) -> Finished:
    """Run trials, passing each result through `keep` at once. Ctrl-C keeps those finished."""
    done: dict[Planned, Result] = {}
    interrupted = False
    try:
        with (
            progress_bars() as progress,
            Engine(fork=fork, progress=progress) as engine,
            progress(f"Running {len(trials)} trials") as update,
        ):
            for trial, result in Runner(engine, repeat).run_all(trials, jobs):
                done[trial] = keep(result)
                update(len(done), len(trials))
    except KeyboardInterrupt:
        interrupted = True
        say(f"Interrupted. {len(done)} of {len(trials)} trials finished, and are kept.", error=True)
    return Finished({trial: done[trial] for trial in trials if trial in done}, interrupted)


def show_picture(results: Sequence[Result]) -> None:
    rows: dict[str, dict[Column, Verdict] | None] = {}
    for result in results:
        rows.setdefault(result.case, None)
        row = rows.setdefault(f"{result.case}::{result.scenario}", {})
        assert row is not None
        row[result.column] = result.verdict
    if rows:
        say(picture(rows))


def show_accounts(results: Sequence[Result]) -> None:
    """The first few in full, and one for each scenario before a second for any."""
    earlier = Counter[tuple[str, str]]()

    def rank(result: Result) -> int:
        earlier[result.case, result.scenario] += 1
        return earlier[result.case, result.scenario]

    for result in sorted(results, key=rank)[:_MOST_ACCOUNTS]:
        say(f"\n{result.id}", "bold red")
        say(indent(account(result), "  "))
    if len(results) > _MOST_ACCOUNTS:
        say(f"\n… and {len(results) - _MOST_ACCOUNTS} more.")


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    return f"{len(results)} trial{'' if len(results) == 1 else 's'}: {verdicts or 'none'}."
