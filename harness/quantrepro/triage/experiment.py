"""What trying a script and trying a model share: their stacks, and reading an outcome."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.requirements import Requirement

from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.judge.observation import Observation
from quantrepro.judge.verdict import Verdict, judge, with_allocation_named
from quantrepro.known.symptoms import Recognition, warned
from quantrepro.reports.local_paths import without_local_paths
from quantrepro.stacks.stack import Stack, package_of
from quantrepro.triage.dependencies import as_of_today, at_any_version, with_extra, without
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.outcome import JobSettings, Outcome


@dataclass(frozen=True)
class Experiment(ABC):
    """A user's script or model, copied aside and ready to be tried on any stack."""

    engine: Engine
    request: Request
    extra: list[Requirement]
    """The packages that the user asked for."""

    @abstractmethod
    def trial(self, column: Column, stack: Stack) -> TriageTrial: ...

    def trials(self, stacks: Iterable[tuple[Column, Stack]]) -> Generator[TriageTrial]:
        """Yield a trial for each, as it ends."""
        tasks = by_stack((stack, partial(self.trial, column, stack)) for column, stack in stacks)
        return sweep(self.engine, tasks, self.request.options.jobs)

    @property
    def added_packages(self) -> list[str]:
        return [package_of(requirement.name) for requirement in self.extra]

    @cached_property
    def stacks(self) -> dict[Column, Stack]:
        """The request's stacks, each with the packages that were asked for."""
        return {base.column: self.stack_like(base) for base in self.request.stacks}

    def stack_like(self, base: Stack, unpinned: Collection[str] = ()) -> Stack:
        """Return a release's stack as the request's own are made, with any `unpinned` version."""
        stack = self.stack_of_its_day(base, unpinned)
        return as_of_today(stack) if self.request.options.deps == "today" else stack

    def stack_of_its_day(self, base: Stack, unpinned: Collection[str] = ()) -> Stack:
        stack = without(base, self.request.options.without)
        return with_extra(stack, at_any_version(self.extra, unpinned))

    @property
    def settings(self) -> JobSettings:
        options, match = self.request.options, self.request.match
        return JobSettings(options.timeout, options.memory, match.regex.pattern if match else "")

    def shareable(self, seen: Observation) -> Observation:
        """Remove our own frames and this machine's paths, since the answer goes into a thread."""
        clean = partial(without_local_paths, cache=self.engine.cache.root, home=Path.home())
        if failure := seen.failure:
            needs = failure.origin.needs and clean(failure.origin.needs)
            lacks = failure.origin.lacks and clean(failure.origin.lacks)
            origin = replace(failure.origin, needs=needs, lacks=lacks)
            message, traceback = clean(failure.message), clean(failure.traceback)
            failure = replace(failure, message=message, traceback=traceback, origin=origin)
        return replace(
            seen,
            failure=failure,
            stdout=clean(seen.stdout),
            stderr=clean(seen.stderr),
            reference_stderr=clean(seen.reference_stderr),
            remarks=list(map(clean, seen.remarks)),
            inconclusive=seen.inconclusive and clean(seen.inconclusive),
            limit=seen.limit and clean(seen.limit),
            unsupported=seen.unsupported and clean(seen.unsupported),
        )

    def with_allocation_named(self, seen: Observation, recognized: Recognition) -> Observation:
        symptoms = [self.request.match, *(one.symptom for one in recognized.known)]
        return with_allocation_named(seen, lambda: [("", each) for each in symptoms if each])

    def finished(
        self, column: Column, outcome: Outcome, seen: Observation, recognized: Recognition
    ) -> TriageTrial:
        """Return the trial for an outcome, which was read as `seen`, with what `--match` finds."""
        known, matched = recognized.known, None
        if match := self.request.match:
            verdict, line, *_ = judge([("match", match)], seen)
            matched = line if verdict == Verdict.REPRODUCED else None
            if matched is not None and match.in_failure(seen) is None:
                # The symptom is that line, and not whatever went wrong after it.
                warnings = warned(self.request.known, seen)
                known = [one for one, line in warnings if match.regex.search(line)]
        return TriageTrial(
            *(outcome.stack, seen, outcome.packages, outcome.site, outcome.no_wheel),
            column=column,
            known=known,
            matched=matched,
            resembles=recognized.resembles,
            as_run=outcome,
        )
