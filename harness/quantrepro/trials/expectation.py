"""What a trial is held to, and how its verdict stands against that."""

import shlex
from typing import NamedTuple

from quantrepro.core.cpu import Cpu
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import stack_named
from quantrepro.trials.plan import Planned
from quantrepro.trials.result import Status


class Standing(NamedTuple):
    status: Status
    expected: Verdict | None
    problem: str = ""


def cpu_fits(trial: Planned, cpu: Cpu | None) -> bool:
    """Whether this is the kind of CPU on which the scenario's history is recorded."""
    return (cpu or Cpu("", ())).fits(trial.scenario.cpu)


def standing(trial: Planned, verdict: Verdict, cpu: Cpu | None, *, no_wheel: bool) -> Standing:
    column = None if trial.base.wheel else trial.base.column
    recorded = trial.module.history.expected(trial.scenario.name, column)
    # What the case itself asserts here, no history can overrule.
    documented = {stack_named(name): Verdict(v) for name, v in trial.scenario.documents.items()}
    asserted = documented.get(trial.base)
    if verdict == Verdict.CLEAN and not cpu_fits(trial, cpu):
        recorded, asserted = (
            Verdict.CLEAN if v == Verdict.REPRODUCED else v for v in (recorded, asserted)
        )
    if verdict == Verdict.ERROR:
        return Standing("no answer", recorded)
    if no_wheel:
        return Standing("skipped", recorded)
    if asserted and verdict != asserted:
        problem = f"The case documents `{asserted}` here, so this cannot be recorded."
        return Standing("differs", asserted, problem)
    if verdict != recorded:
        return Standing("differs", recorded, _advice(trial, recorded, verdict))
    return Standing("skipped" if verdict == Verdict.UNSUPPORTED else "as recorded", recorded)


def _advice(trial: Planned, recorded: Verdict | None, verdict: Verdict) -> str:
    target = f"{trial.module.target}::{trial.scenario.name}"
    command = shlex.join(["quantrepro", "record", target, "--ort", trial.base.column])
    if trial.base.wheel:
        command = f"quantrepro lock, once it is released, and then {command.split(' --ort')[0]}"
    if recorded is None:
        return f"Nothing is recorded here. To record it: {command}"
    if verdict == Verdict.REPRODUCED:
        return f"The bug shows where the history says that it does not. To record that: {command}"
    if (recorded, verdict) == (Verdict.REPRODUCED, Verdict.CLEAN):
        return f"Good news: the bug has gone. To record that: {command}"
    return f"If the new verdict is right, record it: {command}"
