"""A user's script or model, copied aside and ready to be tried on any stack."""

import shutil
import tempfile
from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from quantrepro.core.columns import Column
from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.engine.sweep import by_stack, sweep
from quantrepro.guest.asked import Asked
from quantrepro.guest.files import OUTPUTS_FILE, QUANTIZED_FOLDER
from quantrepro.guest.observing import UnfitReference
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.timing import time_model
from quantrepro.inputs.neighbours import Staged, stage_script
from quantrepro.inputs.script import Script
from quantrepro.judge.observation import Observation
from quantrepro.judge.verdict import Verdict, judge, with_allocation_named
from quantrepro.known.setting import setting_in
from quantrepro.known.symptoms import Known, explaining, outdoes, warned
from quantrepro.reports.local_paths import without_local_paths
from quantrepro.stacks.stack import Stack
from quantrepro.triage.dependencies import (
    as_of_today,
    at_any_version,
    extra_requirements,
    with_extra,
    without,
)
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.recipes import recipe_job, sized_job
from quantrepro.trials.scripts import TOO_NEW, as_script, script_job, without_its_files


class Experiment:
    def __init__(self, engine: Engine, request: Request) -> None:
        self.engine, self.request = engine, request
        if request.confined:
            engine.sandbox()  # it refuses before anything is installed
        self.staged: Staged | None = None
        """For a script: what its trials start from."""
        self.removed: tuple[str, Column] | None = None
        """A name that a script needs and that ORT removed, with the last release that has it."""
        self.keeping: dict[Stack, Path] = {}
        """The stacks whose next trial hands its quantized model back, each with where."""
        self.allow_saturation = False
        """Set once it is known that the symptom is not wrong numbers."""
        self._baseline: TriageTrial | None = None
        script = request.given if isinstance(request.given, Script) else None
        declared = [*script.requires, *["pytest"] * script.is_tests] if script else []
        self.extra = extra_requirements(request.options.with_, declared)
        self._setting = setting_in(script.source) if script else frozenset()
        self._files = Path(tempfile.mkdtemp(dir=engine.cache.scratch))
        if isinstance(request.given, Script):
            self.staged = stage_script(request.given, self._files, confined=request.confined)
            self._size = self.staged.size
        else:
            self._size = request.given.link_into(self._files)

    def dated(self, stacks: Sequence[Stack]) -> list[Stack]:
        """Return the stacks with the packages that were asked for, and without the others."""
        return [with_extra(s, self.extra) for s in without(stacks, self.request.options.without)]

    def stack_like(self, base: Stack, unpinned: Collection[str] = ()) -> Stack:
        """Return a release's stack as the request's own are made, with any `unpinned` version."""
        [stack] = without([base], self.request.options.without)
        stack = with_extra(stack, at_any_version(self.extra, unpinned))
        return as_of_today(stack) if self.request.options.deps == "today" else stack

    def trials(self, stacks: Iterable[tuple[Column, Stack]]) -> Generator[TriageTrial]:
        """Yield a trial for each, as it ends."""
        tasks = by_stack((stack, partial(self.trial, column, stack)) for column, stack in stacks)
        return sweep(self.engine, tasks, self.request.options.jobs)

    def trial(
        self,
        column: Column,
        stack: Stack,
        recipe: Recipe | None = None,
        *,
        brief: bool = False,
        quantize_on: Stack | None = None,
    ) -> TriageTrial:
        """`recipe` and `quantize_on` stand in for the request's. `Asked` explains `brief`."""
        if recipe and (quantizer := quantize_on or self.request.shipping.quantize_on):
            with self.engine.cache.folder() as files:
                made = self._quantize_into(files, self.stack_like(quantizer), recipe)
                return made or self._trial(column, stack, recipe, files, self._asked(brief=brief))
        keeps = not recipe and stack in self.keeping
        asked = self._asked(brief=brief, hand_back_model=keeps)
        outbox = self.keeping.pop(stack) if keeps else None
        return self._trial(column, stack, recipe or self.request.recipe, self._files, asked, outbox)

    def quantize_once(self, stack: Stack) -> TriageTrial | None:
        """Make the model that every later trial runs. Return the trial if it made none."""
        assert self.request.recipe
        with self.engine.progress(f"Quantizing on {stack.column}"):
            return self._quantize_into(self._files, stack, self.request.recipe)

    @property
    def quantized_once(self) -> Path:
        return self._files / QUANTIZED_FOLDER

    def take_baseline(self, stack: Stack) -> TriageTrial | None:
        """Get the outputs that every later trial is compared with. Return the trial if it fails."""
        asked = self._asked(hand_back_outputs=True, judges=False)
        with self.engine.cache.folder() as folder, self.engine.progress(f"Running {stack.column}"):
            trial = self._trial(
                stack.column, stack, self.request.recipe, self._files, asked, folder / "o"
            )
            if trial.seen.trouble:
                return trial
            shutil.move(folder / "o" / OUTPUTS_FILE, self._files)
        self._baseline = trial
        return None

    def timed(self, stack: Stack, recipe: Recipe | None = None) -> dict[str, float]:
        """Return the figures of `--speed`, if they can be had. No other trial may be running."""
        chosen, quantizer = recipe or self.request.recipe, self.request.shipping.quantize_on
        assert chosen
        with self.engine.cache.folder() as files, self.engine.progress(f"Timing {stack.column}"):
            if not (recipe and quantizer):
                files = self._files
            elif self._quantize_into(files, self.stack_like(quantizer), recipe):
                return {}
            job = sized_job(time_model, {"recipe": asdict(chosen)}, files, self._size)
            return dict(self.engine.observe(stack, self._limited(job)).returned or {})

    def _asked(self, **more: Any) -> Asked:
        shipping, given, baseline = self.request.shipping, self.request.given, self._baseline
        if isinstance(given, Script):
            return Asked()
        return Asked(
            allow_saturation=self.allow_saturation,
            generated=given.generated,
            check=shipping.check,
            must_load=shipping.must_load,
            baseline=baseline.column if baseline else None,
            baseline_decides=bool(baseline and shipping.baseline),
            baseline_error=baseline.error if baseline and given.has_float_model else None,
            **more,
        )

    def _quantize_into(self, files: Path, stack: Stack, recipe: Recipe) -> TriageTrial | None:
        """Leave `files` as a job's folder with the quantized model in it, or return the failure."""
        if files != self._files:
            theirs = shutil.ignore_patterns(QUANTIZED_FOLDER)
            shutil.copytree(self._files, files, symlinks=True, ignore=theirs, dirs_exist_ok=True)
        asked = replace(self._asked(hand_back_model=True, judges=False), must_load=False)
        with self.engine.cache.folder() as folder:
            trial = self._trial(stack.column, stack, recipe, files, asked, folder / "o")
            if trial.seen.trouble:
                return trial
            shutil.move(folder / "o" / QUANTIZED_FOLDER, files)
        return None

    def _trial(
        self,
        column: Column,
        stack: Stack,
        recipe: Recipe | None,
        files: Path,
        asked: Asked,
        outbox: Path | None = None,
    ) -> TriageTrial:
        request = self.request
        try:
            environment = self.engine.stacks.get(stack)
            job = replace(self._job(recipe, files, asked), outbox=outbox)
            seen = self.engine.observe(stack, self._limited(job))
        except NotInstallable as error:
            seen = Observation(unsupported=str(error))
            return TriageTrial(column, stack, seen, no_wheel=isinstance(error, NoWheel))
        except NoAnswer as error:
            return TriageTrial(column, stack, Observation(limit=str(error)))
        seen = self._shareable(seen)
        (known, resembles), matched = self._recognized(column, seen), None
        named = [request.match, *(one.symptom for one in known)]
        seen = with_allocation_named(seen, lambda: [("", symptom) for symptom in named if symptom])
        unfit = (seen.ending or "").startswith(UnfitReference.__name__)
        if isinstance(request.given, Script):
            seen = as_script(seen, request.given, explained=self._explains(known, stack, seen))
            if self.staged and self.staged.unmet:
                seen = without_its_files(seen, self.staged.unmet[0])
            known = [] if seen.failure and seen.failure.origin.needs else known
        elif request.lacks_float_model and not unfit:
            seen.in_reference = False  # that a quantized model does not load is a report in itself
        if match := request.match:
            verdict, line, *_ = judge([("match", match)], seen)
            matched = line if verdict == Verdict.REPRODUCED else None
            if matched is not None and match.in_failure(seen) is None:
                # The symptom is that line, and not whatever went wrong after it.
                known = [k for k, line in warned(request.known, seen) if match.regex.search(line)]
        packages, site = environment.packages, environment.site
        return TriageTrial(column, stack, seen, packages, known, matched, resembles, site)

    def _recognized(
        self, column: Column, seen: Observation
    ) -> tuple[list[Known], list[tuple[Known, str]]]:
        """Return the known symptoms that explain a failure, and those that only resemble it."""
        functions = seen.failure.functions if seen.failure else ()
        shown = setting_in(seen.failure.traceback) if self._setting and seen.failure else ()
        setting = {*self._setting, *shown, *seen.circumstances}
        own_import = self.staged and seen.failure and not seen.failure.origin.in_stack
        alike = (
            k for k in explaining(self.request.known, seen) if not (own_import and k.is_import)
        )
        doubts = {one: one.contradiction(column, setting) for one in alike}
        fitting = [one for one, doubt in doubts.items() if not doubt]
        known = [one for one in fitting if not any(outdoes(k, one, functions) for k in fitting)]
        return known, [(one, doubt) for one, doubt in doubts.items() if doubt]

    def _explains(self, known: Sequence[Known], stack: Stack, seen: Observation) -> bool:
        """Whether a script's failure counts as one, even if the release lacks what it asks for."""
        if not (failure := seen.failure):
            return False
        if missing := failure.origin.missing:
            if not (self.removed and self.removed[0] == missing.word and stack.ort):
                return False
            return Version(stack.ort) > Version(self.removed[1]) or bool(stack.wheel)
        # That a release is too old for a model is the report only where it was reported.
        too_old = TOO_NEW.search(failure.message) and stack.column != self.request.reported
        return any(one.module.case.bug or not too_old for one in known)

    def _job(self, recipe: Recipe | None, files: Path, asked: Asked) -> Job:
        if recipe:
            return recipe_job(recipe, files, self._size, asked)
        script, staged = self.request.given, self.staged
        assert isinstance(script, Script)
        assert staged
        hubs = None if self.request.confined else self.engine.cache.scratch / "hubs"
        return script_job(script, staged, files, hubs)

    def _limited(self, job: Job) -> Job:
        request = self.request
        return replace(
            job,
            seconds=request.options.timeout or job.seconds,
            memory_gib=request.options.memory or job.memory_gib,
            watch=request.match.regex.pattern if request.match else "",
        )

    def _shareable(self, seen: Observation) -> Observation:
        """Remove our own frames and this machine's paths, since the answer goes into a thread."""
        clean = partial(without_local_paths, cache=self.engine.cache.root, home=Path.home())
        if failure := seen.failure:
            needs = failure.origin.needs and clean(failure.origin.needs)
            lacks = failure.origin.lacks and clean(failure.origin.lacks)
            origin = replace(failure.origin, needs=needs, lacks=lacks)
            message, traceback = clean(failure.message), clean(failure.traceback)
            failure = replace(failure, message=message, traceback=traceback, origin=origin)
        stderr, before = clean(seen.stderr), clean(seen.reference_stderr)
        seen.remarks, seen.inconclusive = (
            list(map(clean, seen.remarks)),
            seen.inconclusive and clean(seen.inconclusive),
        )
        seen.stdout = clean(seen.stdout)
        seen.limit = seen.limit and clean(seen.limit)
        seen.unsupported = seen.unsupported and clean(seen.unsupported)
        return replace(seen, failure=failure, stderr=stderr, reference_stderr=before)
