"""The steps of triage for a script."""

from dataclasses import replace

from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.inputs.neighbours import Staged
from quantrepro.inputs.script import Script
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.triage.api_changes import ApiChange, changed_statements, find_change, rewritten
from quantrepro.triage.blame import blame_boundaries
from quantrepro.triage.pins import try_without_pins
from quantrepro.triage.release_sweep import FirstNews, release_sweep
from quantrepro.triage.result import Triage
from quantrepro.triage.script_experiment import ScriptExperiment
from quantrepro.triage.trial import TriageTrial

_MOST_SUPPLIED = 8


def triage_script(engine: Engine, script: Script, found: Triage, first_news: FirstNews) -> None:
    experiment = ScriptExperiment.of(engine, found.request, script)
    found.staged = experiment.staged
    with release_sweep(experiment, found) as sweep:
        sweep.run(experiment, sweep.leading)
        while _supply_missing_paths(experiment.staged, found.trials):
            sweep.run(experiment, sweep.leading)
        leading = [found.verdicts.trials[column] for column in sweep.leading]
        if change := _find_api_change(experiment, leading):
            found.api_change, experiment = change, replace(experiment, removed=change)
            for trial in leading:
                found.add(experiment.read(trial.column, trial.as_run or trial))
        sweep.run_the_rest(experiment, first_news)
    if not change:
        found.without_pins = try_without_pins(experiment, found.verdicts)
    if not found.request.options.spans_only:
        if change:
            _test_api_migration(experiment, found.verdicts.trials[change.column], change)
        found.blames += blame_boundaries(experiment, found.verdicts)


def _supply_missing_paths(staged: Staged, trials: list[TriageTrial]) -> bool:
    """Where the script stopped at a path of the reporter's, provide what it expects there."""
    if len(staged.supplied) >= _MOST_SUPPLIED:
        return False
    origins = [trial.failure.origin for trial in trials if trial.failure]
    changed = [staged.supply(origin.place) for origin in origins if origin.place]
    changed += [staged.withdraw(origin.in_the_way) for origin in origins if origin.in_the_way]
    return any(changed)


def _find_api_change(experiment: ScriptExperiment, trials: list[TriageTrial]) -> ApiChange | None:
    """If the first of these trials to stop lacks a part of ORT's API, find who has it."""
    trial = next((trial for trial in trials if trial.seen.trouble), None)
    if not (trial and trial.failure and (missing := trial.failure.origin.missing)):
        return None
    engine, release = experiment.engine, Column(trial.stack.ort or "")
    if trial.stack.is_candidate or release not in releases():
        release = releases()[-1]
    with engine.progress(f"Asking the releases for {missing.word}"):
        change = find_change(engine, missing, trial.column, release, experiment.request.confined)
    # An attribute that `__init__` sets cannot be seen on its class, in any release.
    return change if change.last_with or change.first_with or trial.failure.origin.lacks else None


def _test_api_migration(
    experiment: ScriptExperiment, failed: TriageTrial, change: ApiChange
) -> None:
    """Run the script as it should now read or, if a package makes the call, on an older ORT."""
    if not change.last_with:
        return
    script, column, stack = experiment.script, failed.column, failed.stack
    if change.missing.caller:
        column, stack = change.last_with, experiment.stack_like(stack_named(change.last_with))
    elif (source := rewritten(script.source, change)) != script.source:
        change.changed_lines = changed_statements(script.source, source)
        migrated = replace(script, source=source)
        experiment = ScriptExperiment.of(experiment.engine, experiment.request, migrated)
    else:
        return
    with experiment.engine.progress(f"Trying the change on {column}"):
        trial = experiment.trial(column, stack)
    missing = trial.failure and trial.failure.origin.missing
    change.mended = trial if trial.passed or (trial.failed and not missing) else None
