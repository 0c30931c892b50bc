"""`quantrepro record`."""

from collections.abc import Sequence

from quantrepro.cases.history import read_history, write_history
from quantrepro.cases.module import CaseModule, history_path
from quantrepro.commands import options, running
from quantrepro.commands.display import say
from quantrepro.core.errors import BadInput
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.spec import Spec
from quantrepro.trials import recording
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result


def command(
    *targets: options.Target,
    ort: options.Ort = "all",
    chosen: running.Choice = running.Choice(),  # noqa: B008 (it is frozen)
) -> int:
    selection = chosen.select(targets)
    trials = running.planned(selection, ort)
    if trials[0].base.wheel:
        raise BadInput("A history holds releases. To gate a wheel: quantrepro run --ort WHEEL")
    trials += _documented_but_unrecorded(trials)
    done, interrupted = running.perform(trials, chosen)
    results = list(done.values())
    running.show_picture(results)
    running.show_accounts([r for r in results if r.verdict in (Verdict.UNEXPLAINED, Verdict.ERROR)])
    say(f"\n{running.tally(results)}")
    accepted = [
        _record(module, [pair for pair in done.items() if pair[0].module is module])
        for module in dict.fromkeys(trial.module for trial in done)
    ]
    if interrupted:
        return 130
    if not all(accepted):
        return 1
    return 3 if any(r.verdict == Verdict.ERROR for r in results) else 2 if selection.broken else 0


def _documented_but_unrecorded(trials: Sequence[Planned]) -> list[Planned]:
    """The further trials without which these could not be recorded."""
    chosen = {(trial.module, trial.scenario.name, trial.base) for trial in trials}
    wanted = {(module, name) for module, name, _ in chosen}
    wanted |= {(module, next(iter(module.case.scenarios))) for module, _ in wanted}
    return [
        trial
        for module, name in sorted(wanted, key=lambda pair: (pair[0].name, pair[1]))
        for stack in map(stack_named, module.scenario(name).documents)
        if (module, name, stack) not in chosen
        and stack.column not in module.history.scenarios.get(name, {})
        for trial in plan({module: [module.scenario(name)]}, Spec((stack,)))
    ]


def _record(module: CaseModule, pairs: Sequence[tuple[Planned, Result]]) -> bool:
    """Write one case's history, and say whether the results agreed with the case."""
    results = []
    for trial, result in pairs:
        if reason := recording.unrecordable(trial, result):
            say(f"{result.id} is not recorded: {reason}.", "yellow")
        else:
            results.append(result)
    stable = all(len(set(result.repeats) - {Verdict.ERROR}) <= 1 for _, result in pairs)
    if not results:
        return stable
    module.history = read_history(history_path(module.path))  # another run may have added to it
    history = recording.merged(module, results)
    if objections := list(recording.objections(module, history)):
        say(f"{module.name} is not recorded: {'; '.join(objections)}.", "red")
        return False
    if history == module.history:
        say(f"{history_path(module.path)} is unchanged.")
    else:
        write_history(history_path(module.path), history, releases())
        say(f"Wrote {history_path(module.path)}. Review it before you commit it.")
    return stable
