"""What `run` and `record` share: running a plan under progress bars, and showing the outcome."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.cases.catalog import Selection, select
from quantrepro.commands import options
from quantrepro.commands.display import complain, progress_bars, say
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.core.text import counted
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.hunt import probe
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.accounts import account, never_started, remarks_on
from quantrepro.reports.picture import picture
from quantrepro.stacks.runtimes import parse_runtimes
from quantrepro.stacks.spec import parse_spec_on
from quantrepro.trials.brief import brief
from quantrepro.trials.needs import Needs
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner

_MOST_ACCOUNTS = 10


@Parameter(name="*", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Choice:
    on: options.On = CPU.name
    quick: bool = False
    """Only scenarios that need no stack besides ORT's, and little memory."""
    opt_in: bool = False
    """Include the scenarios that download pretrained weights."""
    cases: options.Cases = None
    jobs: options.Jobs = None
    no_fork: bool = False
    """Start a fresh interpreter for every trial."""
    repeat: Annotated[int, Parameter(validator=Number(gte=1))] = 1
    """Run each trial this often, to expose unstable verdicts."""

    def select(self, targets: Sequence[str]) -> Selection:
        return select(targets, self.cases, quick=self.quick, opt_in=self.opt_in)


def planned(selection: Selection, ort: str, on: str, *, briefly: bool = False) -> list[Planned]:
    """Return the trials to run, after naming the cases that do not load."""
    spec = parse_spec_on(ort, runtimes := parse_runtimes(on))
    trials = (brief if briefly else plan)(selection.scenarios, spec)
    complain([*selection.broken, *selection.remarks])
    for sentence in [*spec.left_out, *_elsewhere(selection, runtimes)]:
        say(sentence, error=True)
    others = sum(s.needs_other_stacks for chosen in selection.scenarios.values() for s in chosen)
    if others and any(stack.interpreter for stack in spec.stacks):
        say(
            f"Your environment is used as it is, so {counted(others, 'scenario')} that would need "
            "other packages cannot run on it.",
            error=True,
        )
    if not trials:
        why = (
            f" --ort {ort} or --quick leaves out every scenario chosen; one that is tied to a"
            " tool's stack runs under `edges`, `all` or that stack's name."
        )
        if CPU.name not in runtimes:
            why = " Other runtimes than the CPU run only quick scenarios that load a model."
        raise BadInput(f"There is nothing to run.{'' if selection.broken else why}")
    return trials


def _elsewhere(selection: Selection, runtimes: Sequence[str]) -> Iterator[str]:
    """Where a few cases are named, say of each that belongs to another runtime how to see it."""
    for module in selection.cases if len(selection.cases) <= _MOST_ACCOUNTS else ():
        if not any(map(module.case.can_show_on, runtimes)):
            yield f"{module.name} is another runtime's bug. To see it, add --on {module.runtime}."


def perform(
    trials: Sequence[Planned], chosen: Choice, keep: Callable[[Result], Result] = lambda r: r
) -> tuple[dict[Planned, Result], bool]:
    """Return the results in the plan's order, and whether Ctrl-C cut the run short.

    Each result passes through `keep` as soon as it comes.
    """
    done: dict[Planned, Result] = {}
    interrupted = False
    try:
        with progress_bars() as bars, Engine(fork=not chosen.no_fork, progress=bars) as engine:
            runner = Runner(engine, chosen.repeat, probe)
            needs = Needs(trials, engine, runner.models, chosen.jobs)
            for sentence in needs.sentences():
                say(sentence, error=True)
            for trial, refusal in needs.left_out.items():
                done[trial] = keep(runner.run(trial, refusal))
            rest = [trial for trial in trials if trial not in done]
            with bars(f"Running {counted(len(rest), 'trial')}") as update:
                for trial, result in runner.run_all(rest, chosen.jobs):
                    done[trial] = keep(result)
                    update(len(done) - len(needs.left_out), len(rest))
    except KeyboardInterrupt:
        interrupted = True
        say(f"Interrupted. {len(done)} of {len(trials)} trials finished, and are kept.", error=True)
    return {trial: done[trial] for trial in trials if trial in done}, interrupted


def show_picture(results: Sequence[Result]) -> None:
    """Each runtime has a picture of its own, since each has its own releases."""
    for runtime in (runtimes := dict.fromkeys(result.runtime for result in results)):
        own = [result for result in results if result.runtime == runtime]
        if [*runtimes] != [CPU.name]:
            hardware = next((f" ({result.hardware})" for result in own if result.hardware), "")
            say(f"\nOn {runtime}{hardware}", "bold underline")
        _show_picture(own)


def _show_picture(results: Sequence[Result]) -> None:
    rows: dict[str, dict[Column, Verdict] | None] = {}
    for result in results:
        rows.setdefault(result.case, None)
        row = rows.setdefault(f"{result.case}::{result.scenario}", {})
        assert row is not None
        row[result.column] = result.verdict
    if rows:
        say(picture(rows))


def show_accounts(results: Sequence[Result]) -> None:
    """Print the first few in full, and one for each scenario before a second for any.

    Those that never started are all named, under their reasons.
    """
    for reason, names in never_started(results).items():
        say(f"\nNot run: {reason}", "bold red")
        say(indent("\n".join(names), "  "))
    results = [result for result in results if result.started]
    earlier = Counter[tuple[str, str]]()

    def rank(result: Result) -> int:
        earlier[result.case, result.scenario] += 1
        return earlier[result.case, result.scenario]

    for result in sorted(results, key=rank)[:_MOST_ACCOUNTS]:
        say(f"\n{result.id}", "bold red")
        say(indent(account(result), "  "))
    if len(results) > _MOST_ACCOUNTS:
        say(f"\n… and {len(results) - _MOST_ACCOUNTS} more.")


def show_remarks(results: Sequence[Result]) -> None:
    for remark in remarks_on(results):
        say(f"\n{remark}", "yellow")


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    return f"{len(results)} trial{'' if len(results) == 1 else 's'}: {verdicts or 'none'}."
