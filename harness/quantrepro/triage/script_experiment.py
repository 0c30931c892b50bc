"""Trying a user's script on a stack, and reading its ending by a script's conventions."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.inputs.neighbours import Staged, stage_script
from quantrepro.inputs.script import Script
from quantrepro.judge.observation import Observation
from quantrepro.known.setting import Setting, setting_in
from quantrepro.known.symptoms import Known, Recognition, recognize
from quantrepro.stacks.stack import Stack
from quantrepro.triage.api_changes import ApiChange
from quantrepro.triage.dependencies import extra_requirements
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.outcome import Outcome, outcome_of
from quantrepro.trials.scripts import TOO_NEW, as_script, script_job, without_its_files


@dataclass(frozen=True)
class ScriptExperiment(Experiment):
    script: Script
    staged: Staged
    folder: Path
    removed: ApiChange | None = None
    """A name that the script needs and that ORT removed. To lack it is then a failure."""

    @classmethod
    def of(cls, engine: Engine, request: Request, script: Script) -> "ScriptExperiment":
        if request.confined:
            engine.sandbox()  # it refuses before anything is installed
        declared = [*script.requires, *["pytest"] * script.is_tests]
        extra = extra_requirements(request.options.with_, declared)
        folder = Path(tempfile.mkdtemp(dir=engine.cache.scratch))
        staged = stage_script(script, folder, confined=request.confined)
        return cls(engine, request, extra, script, staged, folder)

    def trial(self, column: Column, stack: Stack) -> TriageTrial:
        hubs = None if self.request.confined else self.engine.cache.scratch / "hubs"
        job = script_job(self.script, self.staged, self.folder, hubs)
        return self.read(column, outcome_of(self.engine, stack, job, self.settings))

    def read(self, column: Column, outcome: Outcome) -> TriageTrial:
        if not outcome.packages:  # it never started
            return TriageTrial(
                outcome.stack, outcome.seen, no_wheel=outcome.no_wheel, column=column
            )
        seen = self.shareable(outcome.seen)
        recognized = self._recognize(column, seen)
        seen = self.with_allocation_named(seen, recognized)
        explained = self._explains(recognized.known, outcome.stack, seen)
        seen = as_script(seen, self.script, explained=explained)
        if self.staged.unmet:
            seen = without_its_files(seen, self.staged.unmet[0])
        if seen.failure and seen.failure.origin.needs:
            recognized = recognized._replace(known=[])
        return self.finished(column, outcome, seen, recognized)

    @cached_property
    def _setting(self) -> Setting:
        return setting_in(self.script.source)

    def _recognize(self, column: Column, seen: Observation) -> Recognition:
        setting, failure = self._setting, seen.failure
        if setting and failure:
            setting = setting | setting_in(failure.traceback)
        own_import = failure and not failure.origin.in_stack
        known = [one for one in self.request.known if not (own_import and one.is_import)]
        return recognize(known, seen, column, setting)

    def _explains(self, known: Sequence[Known], stack: Stack, seen: Observation) -> bool:
        """Whether its failure counts as one, even if the release lacks what it asks for."""
        if not (failure := seen.failure):
            return False
        if missing := failure.origin.missing:
            removed = self.removed
            if not (removed and removed.last_with and removed.missing.word == missing.word):
                return False
            newer = bool(stack.ort and Version(stack.ort) > Version(removed.last_with))
            return newer or stack.is_candidate
        # That a release is too old for a model is the report only where it was reported.
        too_old = TOO_NEW.search(failure.message) and stack.column != self.request.reported
        return any(one.module.case.bug or not too_old for one in known)
