"""What a trial is held to, and how its verdict stands against that."""

from dataclasses import replace
from typing import NamedTuple

from quantrepro.cases.history import Entry
from quantrepro.core.cpu import Cpu
from quantrepro.core.shell import command_line
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.observation import Observation
from quantrepro.judge.obstacles import Obstacle
from quantrepro.judge.symptoms import Raises
from quantrepro.judge.verdict import Judgement, Verdict
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.runtimes import PROVIDER, family_of, on_option
from quantrepro.stacks.wheels import this_platform
from quantrepro.trials.plan import Planned
from quantrepro.trials.result import Status

RECORDED_ON = "Linux x86-64"
"""The platform of the shipped histories."""


class Standing(NamedTuple):
    status: Status
    expected: Verdict | None
    problem: str = ""
    remarks: tuple[str, ...] = ()


def cpu_fits(trial: Planned, cpu: Cpu | None) -> bool:
    """Whether this is the kind of CPU on which the scenario's history is recorded."""
    return (
        cpu.fits(trial.scenario.cpu) if cpu else bool(trial.base.runs_on or not trial.scenario.cpu)
    )


def recorded_elsewhere(trial: Planned) -> str | None:
    """Return both platforms in a clause, if the history is from another than this one."""
    if trial.module.shipped and (platform := this_platform()) != RECORDED_ON:
        return f"that of {RECORDED_ON}, and this is {platform}"
    return None


def recorded_entry(trial: Planned) -> Entry | None:
    column = release_behind(trial.base) if trial.base.is_candidate else trial.base.column
    return trial.module.history.held_to(trial.scenario.name, column)


def accepted_refusal(trial: Planned, seen: Observation) -> str | None:
    """Return how the quantizer declined a scenario's work, if that would count as the fix.

    A misuse that ends in an error may always end in a clearer one. And where a control shows that
    the model is what sets off an error, its node may stay in float.
    """
    case, scenario = trial.module.case, trial.scenario
    raises = all(isinstance(part, Raises) for part in scenario.symptom.parts())
    if seen.refusal and (case.may_refuse or (raises and not case.bug)) and not scenario.cures:
        return Obstacle.REFUSAL.named(seen.refusal)
    stays_float = seen.quantized_nothing and raises and scenario.models[1:]
    return "this release leaves such a node in float" if stays_float else None


def _is_repair(trial: Planned, recorded: Verdict | None, judgement: Judgement) -> bool:
    """Whether a candidate passes where its release did not. A release's news is to be recorded."""
    passes = judgement.verdict == Verdict.CLEAN
    refuses = judgement.is_refusal and recorded in (Verdict.REPRODUCED, Verdict.BLOCKED)
    return trial.base.is_candidate and recorded not in (None, Verdict.CLEAN) and (passes or refuses)


def standing(trial: Planned, judgement: Judgement, cpu: Cpu | None, *, no_wheel: bool) -> Standing:
    verdict, entry = judgement.verdict, recorded_entry(trial)
    recorded = entry.verdict if entry else None
    # What the case itself asserts here, no history can overrule.
    documented = {stack_named(n).column: Verdict(v) for n, v in trial.scenario.documents.items()}
    asserted = documented.get(trial.base.column) if trial.module.is_on_its_own_runtime else None
    # A runtime that leaves the work to the CPU is `unsupported` where the CPU is `clean`.
    passes = verdict == Verdict.CLEAN or (verdict == Verdict.UNSUPPORTED and trial.base.runs_on)
    if passes and not cpu_fits(trial, cpu):
        recorded, asserted = (
            verdict if v == Verdict.REPRODUCED else v for v in (recorded, asserted)
        )
    if verdict == Verdict.ERROR:
        return Standing("no answer", recorded)
    if judgement.other_platform:
        return Standing("skipped", recorded, remarks=(f"It did not run: {judgement.detail}.",))
    if no_wheel:
        if recorded == Verdict.UNSUPPORTED:
            return Standing("skipped", recorded)
        return Standing("no answer", recorded, "It did not run. --ort can leave this release out.")
    on_cpu = recorded_entry(replace(trial, module=trial.module.on(CPU.name)))
    if family_of(trial.base.runtime) == PROVIDER or (on_cpu and not (entry or asserted)):
        return _without_a_history(trial, judgement, on_cpu)
    if _is_repair(trial, recorded, judgement):
        return Standing("repaired", recorded)
    if recorded and verdict != recorded and (elsewhere := recorded_elsewhere(trial)):
        advice = "Run it there to tell whether the platform or the release makes the difference."
        return Standing("differs", recorded, f"The history is {elsewhere}. {advice}")
    if asserted and verdict != asserted:
        problem = f"The case documents `{asserted}` here, so this cannot be recorded."
        return Standing("differs", asserted, problem)
    if verdict != recorded:
        return Standing("differs", recorded, _advice(trial, recorded, verdict))
    if entry and entry.symptom and judgement.symptom and entry.symptom != judgement.symptom:
        stale = f"The history has {entry.symptom} here, but it is {judgement.symptom}."
        advice = f"{stale} If that is right, record it: {_record_command(trial)}"
        # Another form of the scenario's own symptom is the same bug. Another blocker is not.
        if verdict == Verdict.BLOCKED:
            return Standing("differs", recorded, advice)
        return Standing("as recorded", recorded, remarks=(advice,))
    return Standing("skipped" if verdict == Verdict.UNSUPPORTED else "as recorded", recorded)


def _without_a_history(trial: Planned, judgement: Judgement, on_cpu: Entry | None) -> Standing:
    """A runtime that has no verdict on record here may have the CPU's bugs, and no others."""
    recorded = on_cpu.verdict if on_cpu else None
    if judgement.verdict == Verdict.UNSUPPORTED:
        return Standing("skipped", recorded)
    if judgement.verdict in (Verdict.CLEAN, recorded):
        return Standing("as recorded", judgement.verdict)
    problem = f"Nothing is recorded for {trial.base.runtime} here, so it is held to the CPU."
    if family_of(trial.base.runtime) != PROVIDER:
        problem += f" To record it: {_record_command(trial)}"
    return Standing("differs", recorded, problem)


def _record_command(trial: Planned) -> str:
    target = f"{trial.module.target}::{trial.scenario.name}"
    command = command_line(["quantrepro", "record", target, *on_option(trial.base.runtime)])
    if trial.base.is_candidate:
        return f"quantrepro lock, once it is released, and then {command}"
    return f"{command} --ort {trial.base.column}"


def _advice(trial: Planned, recorded: Verdict | None, verdict: Verdict) -> str:
    command = _record_command(trial)
    if recorded is None:
        return f"Nothing is recorded here. To record it: {command}"
    if verdict == Verdict.REPRODUCED:
        return f"The bug shows where the history says that it does not. To record that: {command}"
    if (recorded, verdict) == (Verdict.REPRODUCED, Verdict.CLEAN):
        return f"Good news: this scenario no longer shows the bug. To record that: {command}"
    return f"If the new verdict is right, record it: {command}"
