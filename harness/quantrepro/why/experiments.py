"""One scenario on one build, with parts of another build's Python."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby

from quantrepro.engine.collecting import lines_of
from quantrepro.engine.job import slowdown
from quantrepro.guest.patching import CALLS_FILE, run_patched
from quantrepro.judge.observation import Observation
from quantrepro.judge.verdict import Verdict, judge
from quantrepro.stacks.overlays import source_in
from quantrepro.trials.plan import Planned
from quantrepro.trials.runner import Runner
from quantrepro.why.difference import Build, Difference, Patch
from quantrepro.why.edits import Edit
from quantrepro.why.minimizing import fewest, very_fewest

FEW_FUNCTIONS = 3
"""A change of more functions is worth a longer search for a smaller one."""
_MOST_SECONDS = 120
"""For making one change smaller. After that, the smallest so far stands."""
_SPARE_SECONDS = 20
"""A patch may loop forever, so it gets this much more than thrice the time of the plain trial."""


class Side:
    """A scenario on one side of a boundary."""

    def __init__(self, runner: Runner, trial: Planned) -> None:
        self.runner, self.trial = runner, trial
        self._seconds = trial.scenario.seconds
        self._verdicts: dict[tuple[tuple[str, str], ...], Verdict] = {}

    @cached_property
    def build(self) -> Build:
        engine, job = self.runner.engine, self.runner.job(self.trial, control=False)
        site = engine.stacks.get(self.trial.stack).site
        assert site
        with engine.cache.folder() as folder:
            arguments = {**job.arguments, "files": {}, "traced": True}
            job = replace(job, call=run_patched, arguments=arguments, outbox=folder / "outbox")
            self._seconds = 3 * engine.observe(self.trial.stack, job).seconds + _SPARE_SECONDS
            calls = (line.rpartition(":") for line in lines_of(folder / "outbox" / CALLS_FILE))
        return Build(source_in(site / "onnxruntime"), {(file, int(n)) for file, _, n in calls})

    def verdict_with(self, patch: Patch) -> Verdict:
        files = {name: self._saved(text) for name, text in patch.texts.items()}
        if (key := tuple(files.items())) not in self._verdicts:
            self._verdicts[key] = self._try(files)
        return self._verdicts[key]

    def _saved(self, text: str) -> str:
        """Most files are the same in many experiments, and are then compiled only once."""
        name = f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.py"
        file = self.runner.engine.cache.scratch / f"source-{threading.get_ident()}" / name
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(text.encode())
        return str(file)

    def _try(self, files: Mapping[str, str]) -> Verdict:
        def observe(*, control: bool) -> Observation:
            job = self.runner.job(self.trial, control=control)
            arguments = {**job.arguments, "files": files, "traced": False}
            job = replace(job, call=run_patched, arguments=arguments, seconds=self._seconds)
            return self.runner.engine.observe(self.trial.stack, job)

        own = self.trial.module.symptoms_of(self.trial.scenario)
        verdict = judge(own, seen := observe(control=False)).verdict
        if self.trial.scenario.control and verdict == Verdict.CLEAN:
            return judge(own, seen, observe(control=True)).verdict
        return verdict


def least_change(
    difference: Difference, choices: Iterable[list[Edit]], turns: Callable[[Patch], bool]
) -> Patch | None:
    """Return the least part of the first of these choices of edits that `turns` a verdict.

    Whole functions are left out first, then single statements, and then what those no longer need.
    """
    deadline = time.monotonic() + _MOST_SECONDS * slowdown()

    def works(edits: Sequence[Edit]) -> bool:
        return bool(edits) and time.monotonic() < deadline and turns(difference.patch(edits))

    def works_with_needs(edits: Sequence[Edit]) -> bool:
        return works(difference.with_needs(edits))

    def reduced(edits: Sequence[Edit]) -> Patch:
        groups = very_fewest(_by_function(edits), lambda some: works_with_needs([*chain(*some)]))
        needed = very_fewest([*chain(*groups)], works_with_needs)
        return difference.patch(fewest(difference.with_needs(needed), works))

    if not (suspects := next(filter(works_with_needs, choices), None)):
        return None
    least = reduced(suspects)
    if len(least.functions) > FEW_FUNCTIONS:  # it may have left out a shorter way to the same end
        alone = chain(_by_function(suspects), ([edit] for edit in suspects))
        if found := next(filter(works_with_needs, alone), None):
            return smallest(least, reduced(found))
    return least


def smallest(*patches: Patch) -> Patch:
    return min(patches, key=lambda patch: (len(patch.functions), patch.lines))


def _by_function(edits: Sequence[Edit]) -> list[list[Edit]]:
    return [list(group) for _, group in groupby(edits, lambda e: (e.file, e.scope.name))]


def least_files(difference: Difference, turns: Callable[[Patch], bool]) -> Patch | None:
    """The same for whole files, for a reorganization that single edits cannot follow."""

    def works(edits: Sequence[Edit]) -> bool:
        return bool(edits) and turns(difference.patch(edits))

    files = difference.whole_files
    return difference.patch(fewest(files, works)) if works(files) else None
