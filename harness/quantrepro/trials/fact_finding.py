"""Finding out what a scenario does, in runs of their own from which no verdict is recorded."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace as changed

from quantrepro.cases.facts import Facts, Method
from quantrepro.core.columns import Column, in_order, is_release
from quantrepro.core.errors import NoAnswer, NotInstallable
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.guest.case import LITTLE_MEMORY_GIB
from quantrepro.guest.observing import Mismatch
from quantrepro.guest.watching import NOTES_FILE, watch_scenario
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.symptoms import IgnoresOption
from quantrepro.judge.verdict import Verdict
from quantrepro.trials.forms import Form
from quantrepro.trials.plan import Planned
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner, judge_trial

_VARIANTS: Mapping[Method, Sequence[Mapping[str, str]]] = {
    "static": [
        {"quant_format": form, "activation_type": "QUInt8"} for form in ("QOperator", "QDQ")
    ],
    "dynamic": [{}, {"weight_type": "QUInt8"}],
    "nbits": [{}],
    "float16": [{}],
}
"""The options under which each method is put in place of a scenario's own."""
_TYPES = ("activation_type", "weight_type")
_OTHER_VALUES = {"quant_format": ("QDQ", "QOperator"), **dict.fromkeys(_TYPES, ("QUInt8", "QInt8"))}
"""These options cannot be left out, so the first value that is not the scenario's is tried."""
_SLOWDOWN = 3
"""How many times its own limit a watched scenario may take."""


def worth_watching(done: Mapping[Planned, Result]) -> list[Planned]:
    """Return, for each scenario but workarounds, the trial that is to give its facts.

    That is on the newest release that shows the bug, or else on a tool's stack. Facts from a newer
    release than any of those run are kept, so that it does not matter which releases were chosen.
    """
    own: dict[tuple[Path, str], dict[Column, Planned]] = {}
    for trial in (trial for trial in done if _has_facts(trial)):
        own.setdefault((trial.module.path, trial.scenario.name), {})[trial.base.column] = trial
    chosen = []
    for (_, name), trials in own.items():
        history = next(iter(trials.values())).module.history
        showing = [t.base.column for t in trials.values() if done[t].verdict == Verdict.REPRODUCED]
        if name in history.facts and history.facts[name].on not in trials:
            showing.append(history.facts[name].on)
        newest = sorted(in_order(showing), key=is_release)[-1:]
        chosen += [trials[column] for column in newest if column in trials]
    return chosen


def _has_facts(trial: Planned) -> bool:
    module = trial.module
    return module.is_on_its_own_runtime and not (trial.scenario.cures or module.case.survey)


def find_facts(
    runner: Runner, trials: Sequence[Planned], jobs: int | None = None
) -> dict[Planned, Facts | None]:
    """Return `None` for a trial that did not show its bug again while it was watched."""

    def task(trial: Planned) -> tuple[Planned, Facts | None]:
        with suppress(NoAnswer, NotInstallable, OSError):
            return trial, _facts_of(runner, trial)
        return trial, None

    tasks = by_stack((trial.stack, partial(task, trial)) for trial in trials)
    found: dict[Planned, Facts | None] = {}
    with runner.engine.progress("Noting what each scenario does") as update:
        for trial, facts in sweep(runner.engine, tasks, jobs):
            found[trial] = facts
            update(len(found), len(trials))
    return found


def _facts_of(runner: Runner, trial: Planned) -> Facts | None:
    facts, seen = _watch(runner, trial, control=False)
    if not facts or judge_trial(trial, seen).verdict != Verdict.REPRODUCED:
        return None
    control = _watch(runner, trial, control=True)[0] if trial.scenario.control else None
    triggers = {*(facts.traits - control.traits if control and control.steps else ())}
    also: list[Method] = []
    if facts.calls_8_bit_quantizer and not facts.invalid_model:
        also += _other_methods(runner, trial, facts, seen)
        triggers.update(_needed_options(runner, trial, facts))
    return changed(facts, also=tuple(also), triggers=tuple(sorted(triggers)))


def _other_methods(
    runner: Runner, trial: Planned, facts: Facts, own: Observation
) -> Iterator[Method]:
    for method, variants in _VARIANTS.items():
        # Static quantization has every option of dynamic. Any other method would ignore any option.
        if method in facts.steps or (method != "static" and _seeks_ignored_option(trial)):
            continue
        # A scenario's tolerance is set for 8 bits, so 4 bits would exceed it without any bug.
        is_coarser = method == "nbits" and "pre-process" not in facts.steps
        for options in variants:
            judgement, seen = runner.try_form(trial, Form(method, options))
            # Any symptom of its case will do, and so will the same exception from another place.
            is_own = judgement.symptom in trial.module.symptoms and not judgement.in_control
            is_same = _exception(own) is not None and _exception(seen) == _exception(own)
            shows = is_own or is_same or bool(seen.limit)  # a run cut short rules nothing out
            # Nor does static quantization that stops early, since it goes on into dynamic's code.
            shows = shows or (method == "static" and _quantizer_failed(seen))
            if shows and not (is_coarser and _has_wrong_numbers(seen)):
                yield method
                break


def _needed_options(runner: Runner, trial: Planned, facts: Facts) -> Iterator[str]:
    """Yield each option without which the bug is gone, and not just hidden by another."""
    method: Method = "static" if "static" in facts.steps else "dynamic"
    given = dict(option.partition("=")[::2] for option in facts.options)
    for option in facts.options:
        key = option.partition("=")[0]
        if _seeks_ignored_option(trial) and key not in _OTHER_VALUES:
            yield option  # one that is not given would seem ignored too
        elif trial.scenario.most_memory_gib <= LITTLE_MEMORY_GIB:
            (verdict, *_), seen = runner.try_form(trial, Form(method, _without(key, given)))
            # Other wrong numbers may hide it too, and on some CPUs only, as int8 weights do.
            if verdict in (Verdict.CLEAN, Verdict.UNEXPLAINED) and not _has_wrong_numbers(seen):
                yield option


def _without(key: str, given: Mapping[str, str]) -> Mapping[str, str | None]:
    """Return the change of options that does without one. ORT refuses most mixes of types."""
    other = next((value for value in _OTHER_VALUES.get(key, ()) if value != given[key]), None)
    types = {name: other if name == key else given[name] for name in _TYPES if name in given}
    is_refused = (
        key in types and len({*types.values()}) > 1 and [*types.values()] != ["QUInt8", "QInt8"]
    )
    return dict.fromkeys(types if is_refused else [key], other)


def _exception(seen: Observation) -> tuple[str, str] | None:
    return (seen.failure.type, seen.failure.message) if seen.failure else None


def _quantizer_failed(seen: Observation) -> bool:
    return bool(seen.failure and seen.stage == Stage.QUANTIZE and not seen.quantized_nothing)


def _has_wrong_numbers(seen: Observation) -> bool:
    return bool(seen.failure and seen.failure.type == Mismatch.__name__)


def _seeks_ignored_option(trial: Planned) -> bool:
    return any(isinstance(part, IgnoresOption) for part in trial.scenario.symptom.parts())


def _watch(runner: Runner, trial: Planned, *, control: bool) -> tuple[Facts | None, Observation]:
    with runner.engine.cache.folder() as folder:
        notes = folder / "outbox" / NOTES_FILE
        job = runner.job(trial, control=control)
        watched = replace(
            job, call=watch_scenario, outbox=notes.parent, seconds=job.seconds * _SLOWDOWN
        )
        seen = runner.attributed(trial, job, runner.engine.observe(trial.stack, watched))
        with suppress(OSError, msgspec.DecodeError):
            noted = msgspec.json.decode(notes.read_bytes())
            return msgspec.convert({"on": trial.base.column, **noted}, Facts), seen
    return None, seen
