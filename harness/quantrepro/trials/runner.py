"""Running planned trials to their results."""

import shlex
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from quantrepro.cases.catalog import broken_neighbours, known_symptoms
from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import scenarios_showing
from quantrepro.core.cpu import Cpu, cpu_of, native_cpu
from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job, emulator
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.guest.case import Model
from quantrepro.guest.jobs import cpu_flags, run_scenario
from quantrepro.guest.varying import run_varied
from quantrepro.judge.observation import Observation
from quantrepro.judge.symptoms import warnings_pattern
from quantrepro.judge.verdict import Judgement, Named, Verdict, judge
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.stack import Stack
from quantrepro.trials.attribution import as_the_runtimes
from quantrepro.trials.expectation import accepted_refusal, recorded_entry, standing
from quantrepro.trials.forms import Form, other_forms
from quantrepro.trials.models import Models, builder_of
from quantrepro.trials.plan import Planned
from quantrepro.trials.result import Result, runtime_fields

Probe = Callable[[Engine, Stack, CaseModule, Facts], list[str]]
"""It tries a repaired scenario's operators in other graphs, and describes any that fail."""


class _Attempt(NamedTuple):
    judgement: Judgement
    seen: Observation
    control: str | None = None
    """`passed`, or how the control failed. There is none if it was not run."""


class Runner:
    def __init__(self, engine: Engine, repeat: int = 1, probe: Probe | None = None) -> None:
        self.engine, self._repeat, self._probe = engine, repeat, probe
        self.models = Models(engine)

    def run_all(
        self, trials: Sequence[Planned], jobs: int | None = None
    ) -> Generator[tuple[Planned, Result]]:
        """Yield results as they come. No trial is ever skipped for an earlier result."""
        needed = {model: trial.module for trial in trials for model in trial.scenario.models}
        tasks: list[tuple[Stack, Callable[[], tuple[Planned, Result] | None]]] = [
            (builder_of(model), partial(self._build, module, model))
            for model, module in needed.items()
            if not self.models.is_built(module, model)
        ]
        # Quick trials go first, so that the first results do not wait for an exporter.
        for trial in sorted(trials, key=lambda trial: not trial.scenario.quick):
            tasks.append((trial.stack, partial(lambda t: (t, self.run(t)), trial)))
        forking = {trial.stack for trial in trials if not trial.scenario.fresh}
        yield from filter(None, sweep(self.engine, by_stack(tasks), jobs, forking))

    def run(self, trial: Planned, refusal: Exception | None = None) -> Result:
        """With a `refusal`, nothing is run, and the result gives that as the reason."""
        packages: dict[str, str] = {}
        cpu, no_wheel = None, False
        try:
            if refusal:
                raise refusal
            self._require_candidate(trial.base)
            environment = self.engine.stacks.get(trial.stack)
            packages, launch = environment.packages, environment.launch
            cpu = self._cpu if not launch or launch.uses_this_cpu else None
            # Forks share a hash seed and a memory layout, which would hide some instability.
            attempts = [self._attempt(trial, fresh=n > 0) for n in range(self._repeat)]
        except NotInstallable as error:
            attempts = [_Attempt(judge((), seen := Observation(unsupported=str(error))), seen)]
            no_wheel = isinstance(error, NoWheel)
        except (NoAnswer, OSError) as error:
            self.engine.cache.raise_if_cancelled()
            attempts = [_Attempt(judge((), seen := Observation(limit=str(error))), seen)]
        judgement, seen, control = _settle(attempts)
        status, expected, problem, remarks = standing(trial, judgement, cpu, no_wheel=no_wheel)
        is_mended = status == "repaired" and expected == Verdict.REPRODUCED
        remains = self._what_remains(trial) if is_mended else ()
        if control not in (None, "passed") and not judgement.in_control:
            remarks += (f"The symptom showed, but its control {control}",)
        repeats = tuple(each.judgement.verdict for each in attempts) if attempts[1:] else ()
        if len(set(repeats)) > 1 and judgement.verdict != Verdict.ERROR:
            status, problem = "differs", "The verdict is unstable, so it cannot be recorded."
        return Result(
            case=trial.module.name,
            scenario=trial.scenario.name,
            stack=trial.stack.label,
            ort=trial.stack.running_ort,
            column=trial.base.column,
            verdict=judgement.verdict,
            expected=expected,
            status=status,
            problem=problem,
            symptom=judgement.symptom,
            detail=judgement.detail,
            traceback=seen.failure.traceback if seen.failure else "",
            stderr=seen.stderr,
            signal=seen.signal,
            seconds=round(seen.seconds, 3),
            peak_bytes=seen.peak_bytes,
            measured=seen.measured,
            repeats=repeats,
            no_wheel=no_wheel,
            python=trial.stack.python,
            packages=packages,
            cpu=cpu,
            rerun=trial.rerun,
            module=None if trial.module.shipped else str(trial.module.path),
            control=control,
            remarks=remarks,
            remains=remains,
            **runtime_fields(trial.stack, seen),
        )

    def control_passes(self, trial: Planned) -> bool:
        with suppress(NoAnswer, NotInstallable):
            return judge_trial(trial, self.observe(trial, control=True)).verdict == Verdict.CLEAN
        return False

    def _what_remains(self, trial: Planned) -> tuple[str, ...]:
        remains = list(map(str, self.forms_that_show(trial)))
        facts = trial.module.history.facts.get(trial.scenario.name)
        # A case's other scenarios have much the same operators, so its first speaks for them.
        is_first = [trial.scenario.name] == scenarios_showing(
            trial.module, release_behind(trial.base)
        )[:1]
        if self._probe and facts and is_first and not remains:
            remains = self._probe(self.engine, trial.stack, trial.module, facts)
        return tuple(remains)

    def forms_that_show(self, trial: Planned) -> list[Form]:
        """Return the other forms of a scenario in which its bug shows."""
        facts = trial.module.history.facts.get(trial.scenario.name)
        forms = other_forms(trial.scenario, facts) if facts and trial.scenario.quick else ()
        return [f for f in forms if self.try_form(trial, f)[0].verdict == Verdict.REPRODUCED]

    def try_form(self, trial: Planned, form: Form) -> tuple[Judgement, Observation]:
        def observe(*, control: bool) -> Observation:
            job = self.job(trial, control=control)
            options = form.options_for(control=control and len(trial.scenario.models) == 1)
            arguments = {**job.arguments, "method": form.method, "options": options}
            return self.engine.observe(
                trial.stack, replace(job, call=run_varied, arguments=arguments)
            )

        judgement = judge_trial(trial, seen := observe(control=False))
        if judgement.verdict == Verdict.REPRODUCED and trial.scenario.control:
            judgement = judge_trial(trial, seen, observe(control=True))
        return judgement, seen

    def _attempt(self, trial: Planned, *, fresh: bool) -> _Attempt:
        scenario, entry, outcome = trial.scenario, recorded_entry(trial), None
        seen = self.observe(trial, fresh=fresh)
        own = trial.module.symptoms_of(scenario)

        def known() -> Named:
            """Where two symptoms fit one failure, the recorded one is named."""
            recorded = entry and entry.symptom
            return sorted(known_symptoms(trial.module), key=lambda named: named[0] != recorded)

        judgement = judge(own, seen, None, known)
        # A control can only overturn these two; any other verdict stands whatever it does.
        if scenario.control and judgement.verdict in (Verdict.REPRODUCED, Verdict.CLEAN):
            control = self.observe(trial, control=True, fresh=fresh)
            judgement, alone = judge(own, seen, control, known), judge(own, control)
            outcome = "passed" if alone.verdict == Verdict.CLEAN else f"failed: {alone.detail}"
            seen = control if judgement.in_control else seen
        elif judgement.verdict in (Verdict.UNEXPLAINED, Verdict.UNSUPPORTED):
            # A quantizer that declines the control too declines more than any case allows.
            declined = accepted_refusal(trial, seen)
            if declined and (not scenario.control or self.control_passes(trial)):
                judgement = Judgement(Verdict.UNSUPPORTED, declined, is_refusal=True)
        unexplained = judgement.verdict == Verdict.UNEXPLAINED and seen.ending
        if unexplained and (broken := broken_neighbours(trial.module)):
            doubt = f"A case that does not load may name this. {broken[0]}"
            judgement = Judgement(Verdict.ERROR, f"{judgement.detail}\n{doubt}")
        return _Attempt(judgement, seen, outcome)

    def _require_candidate(self, stack: Stack) -> None:
        """Raise `NoAnswer` for a candidate that cannot be installed, which is no skip."""
        if stack.is_candidate:
            try:
                self.engine.stacks.get(stack)
            except NotInstallable as error:
                raise NoAnswer(str(error)) from error

    def observe(self, trial: Planned, *, control: bool = False, fresh: bool = False) -> Observation:
        """Raises `NoAnswer` or `NotInstallable` if its stack or its model cannot be made."""
        job = self.job(trial, control=control, fresh=fresh)
        return self.attributed(trial, job, self.engine.observe(trial.stack, job))

    def attributed(self, trial: Planned, job: Job, seen: Observation) -> Observation:
        """On another runtime, name a failure for its cause. That may run the job on the CPU."""
        if not trial.stack.runs_on:
            return seen
        return as_the_runtimes(trial, seen, partial(self.engine.observe, trial.stack.on_cpu, job))

    def job(self, trial: Planned, *, control: bool, fresh: bool = False) -> Job:
        scenario = trial.scenario
        return Job(
            run_scenario,
            {"module": str(trial.module.path), "scenario": scenario.name, "control": control},
            files=self.models.get(trial.module, scenario.models[-1 if control else 0]),
            seconds=scenario.seconds,
            memory_gib=trial.room.memory_gib,
            fresh=fresh or scenario.fresh,
            watch=warnings_pattern(scenario.symptom),
        )

    def _build(self, module: CaseModule, model: Model) -> None:
        with suppress(NoAnswer, NotInstallable, OSError):  # each of its trials will say so
            self.models.get(module, model)

    @cached_property
    def _cpu(self) -> Cpu:
        if not emulator():
            return native_cpu()
        job = Job(cpu_flags, fresh=True)
        seen = self.engine.observe(stack_named(releases()[-1]), job)
        if seen.trouble:
            raise NoAnswer(f"QUANTREPRO_EMULATOR does not run Python: {seen.trouble} {seen.stderr}")
        return cpu_of(shlex.join(emulator()), seen.returned)


def judge_trial(trial: Planned, seen: Observation, control: Observation | None = None) -> Judgement:
    own = trial.module.symptoms_of(trial.scenario)
    return judge(own, seen, control, partial(known_symptoms, trial.module))


def _settle(attempts: list[_Attempt]) -> _Attempt:
    """Return the verdict that all attempts share. Where they differ, none is picked."""
    counts = Counter(attempt.judgement.verdict for attempt in attempts)
    if len(counts) == 1:
        return attempts[0]
    tally = ", ".join(f"{verdict} {count} of {len(attempts)}" for verdict, count in counts.items())
    worst = next(attempt for attempt in attempts if attempt.judgement.verdict != Verdict.CLEAN)
    verdict = Verdict.UNEXPLAINED if len(set(counts) - {Verdict.ERROR}) > 1 else Verdict.ERROR
    detail = f"unstable: {tally}. {worst.judgement.detail}"
    return worst._replace(judgement=Judgement(verdict, detail))
