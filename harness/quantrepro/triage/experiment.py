"""A user's script or model, copied aside and ready to be tried on any stack."""

import re
import tempfile
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from quantrepro.core.columns import Column
from quantrepro.core.errors import NoAnswer, NotInstallable
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.engine.sandbox import unwrapped
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.guest.observing import UnfitReference
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.script import Script, link_neighbours
from quantrepro.judge.observation import Observation
from quantrepro.judge.verdict import Verdict, judge, with_allocation_named
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.triage.known import explaining, warned
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.recipes import recipe_job
from quantrepro.trials.scripts import as_script, sandboxed_script_job, script_job

#   File "/home/me/quantrepro/guest/trial.py", line 9, in run, with the source lines under it
_OUR_FRAME = re.compile(r'  File ".*quantrepro[/\\]guest[/\\].*\n(?:    .*\n)*')


class Experiment:
    def __init__(self, engine: Engine, request: Request) -> None:
        self.engine, self.request = engine, request
        self.left_out: list[str] = []
        """The entries beside a script that trials go without."""
        self._files = Path(tempfile.mkdtemp(dir=engine.cache.scratch))
        if isinstance(request.given, Script):
            # A stranger's archive can hold a link to any file of yours.
            beside = link_neighbours(
                request.given, self._files, follow_links=not request.options.sandbox
            )
            self._size, self.left_out = beside
        else:
            self._size = request.given.link_into(self._files)

    def trials(self, stacks: Iterable[tuple[Column, Stack]]) -> Generator[TriageTrial]:
        """Yield a trial for each, as it ends."""
        tasks = by_stack((stack, partial(self.trial, column, stack)) for column, stack in stacks)
        return sweep(self.engine, tasks, self.request.options.jobs)

    def trial(
        self, column: Column, stack: Stack, recipe: Recipe | None = None, *, locate: bool = False
    ) -> TriageTrial:
        """`recipe` stands in for the request's. `locate` finds the first tensor that diverges."""
        request, recipe = self.request, recipe or self.request.recipe
        try:
            environment = self.engine.stacks.get(stack)
            seen = self.engine.observe(stack, self._job(environment, recipe, locate))
        except NotInstallable as error:
            return TriageTrial(column, stack, Observation(unsupported=str(error)))
        except NoAnswer as error:
            return TriageTrial(column, stack, Observation(limit=str(error)))
        seen = self._shareable(unwrapped(seen) if request.options.sandbox else seen)
        known, matched = explaining(request.known, seen), None
        named = [request.match, *(one.symptom for one in known)]
        seen = with_allocation_named(seen, lambda: [("", symptom) for symptom in named if symptom])
        if not recipe:
            seen = as_script(seen, explained=bool(known))
        elif not recipe.quantizes and not (seen.ending or "").startswith(UnfitReference.__name__):
            seen.in_reference = False  # that a quantized model does not load is a report in itself
        if match := request.match:
            verdict, line, *_ = judge([("match", match)], seen)
            matched = line if verdict == Verdict.REPRODUCED else None
            if matched is not None and match.in_failure(seen) is None:
                # The symptom is that line, and not whatever went wrong after it.
                known = [k for k, line in warned(request.known, seen) if match.regex.search(line)]
        return TriageTrial(column, stack, seen, environment.packages, known, matched)

    def _job(self, environment: Environment, recipe: Recipe | None, locate: bool) -> Job:
        request, files = self.request, (self._files, self._size)
        if recipe:
            job = recipe_job(recipe, *files, other_shape=True, locate=locate, weigh=False)
        elif request.options.sandbox:
            job = sandboxed_script_job(request.name, *files, environment)
        else:
            job = script_job(request.name, *files, self.engine.cache.scratch / "hubs")
        return replace(
            job,
            seconds=request.options.timeout or job.seconds,
            memory_gib=request.options.memory or job.memory_gib,
            watch=request.match.regex.pattern if request.match else "",
        )

    def _shareable(self, seen: Observation) -> Observation:
        """Remove our own frames and this machine's paths, since the answer goes into a thread."""
        cache = re.escape(str(self.engine.cache.root))
        paths = re.compile(rf"{cache}/(?:runs/[^/]+/[^/]+/(?:work/)?|stacks/[^/]+/lib/[^/]+/)")

        def clean(text: str) -> str:
            return paths.sub("", _OUR_FRAME.sub("", text))

        if failure := seen.failure:
            needs = failure.origin.needs and clean(failure.origin.needs)
            origin = replace(failure.origin, needs=needs)
            message, traceback = clean(failure.message), clean(failure.traceback)
            failure = replace(failure, message=message, traceback=traceback, origin=origin)
        stderr, before = clean(seen.stderr), clean(seen.reference_stderr)
        return replace(seen, failure=failure, stderr=stderr, reference_stderr=before)
