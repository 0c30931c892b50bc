"""`quantrepro record`."""

from collections.abc import Callable, Sequence

from quantrepro.cases.module import CaseModule, history_path
from quantrepro.commands import options, plan_display
from quantrepro.commands.display import progress_bars, say
from quantrepro.core.authorship import kept_in_full
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.judge.verdict import Verdict
from quantrepro.trials.fact_finding import find_facts, worth_watching
from quantrepro.trials.recording import Recording, documented_but_unrecorded, record, recordable
from quantrepro.trials.result import Result, falls_short
from quantrepro.trials.runner import Runner


def command(
    *targets: options.Target,
    ort: options.Ort = "all",
    chosen: plan_display.Choice = plan_display.Choice(),  # noqa: B008 (it is frozen)
) -> int:
    return record_cases(targets, ort, chosen, _show_failures)


def record_cases(
    targets: Sequence[str],
    ort: str,
    chosen: plan_display.Choice,
    comment: Callable[[Sequence[Result]], None],
) -> int:
    """`comment` prints what is to be said of the results, under their picture."""
    selection = chosen.select(targets)
    trials = plan_display.planned(selection, ort, chosen.on)
    if any(trial.base.is_candidate for trial in trials):
        raise BadInput("A history holds releases. To gate your own ORT: quantrepro run --ort PATH")
    histories = {history_path(module.path) for module in selection.cases}
    Writer().claim(histories, kept_in_full, "folder of cases")
    done, interrupted = plan_display.perform(trials + documented_but_unrecorded(trials), chosen)
    results = list(done.values())
    plan_display.show_picture(results)
    comment(results)
    plan_display.show_remarks(results)
    say(f"\n{plan_display.tally(results)}")
    with progress_bars() as progress, Engine(fork=not chosen.no_fork, progress=progress) as engine:
        runner, watched = Runner(engine), {}
        try:
            if not interrupted:
                watched = find_facts(runner, worth_watching(recordable(done)), chosen.jobs)
        except KeyboardInterrupt:
            interrupted = True
            say("Interrupted. The verdicts are kept, but no new facts.", error=True)
        modules = dict.fromkeys(trial.module for trial in done)
        recordings = {module: record(runner, module, done, watched) for module in modules}
    for trial in (trial for trial, facts in watched.items() if not facts):
        say(f"{done[trial].id} has no new facts: its bug did not show a second time.", "yellow")
    for module, recording in recordings.items():
        _tell(module, recording)
    unstable = any(len(set(result.repeats) - {Verdict.ERROR}) > 1 for result in results)
    if interrupted:
        return 130
    if unstable or any(recording.objections for recording in recordings.values()):
        return 1
    return 3 if falls_short(results) else 2 if selection.broken else 0


def _show_failures(results: Sequence[Result]) -> None:
    plan_display.show_accounts(
        [r for r in results if r.verdict in (Verdict.UNEXPLAINED, Verdict.ERROR)]
    )


def _tell(module: CaseModule, recording: Recording) -> None:
    for trial, reason in recording.left_out.items():
        say(f"{trial} is not recorded: {reason}.", "yellow")
    if recording.objections:
        say(f"{module.name} is not recorded: {'; '.join(recording.objections)}.", "red")
    elif recording.changed:
        say(f"Wrote {history_path(module.path)}. Review it before you commit it.")
    elif history_path(module.path).exists():
        say(f"{history_path(module.path)} is unchanged.")
