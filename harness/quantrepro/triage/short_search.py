"""A few tries of `tune`'s search, for a model that is wrong, slower or no smaller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from quantrepro.guest.models import LARGE
from quantrepro.guest.transforms import Dynamic, NBits, Static
from quantrepro.inputs.samples import Samples
from quantrepro.judge.figures import NOT_SMALLER, RELATIVE_ERROR, RUINED, SIZE_RATIO, SLOWER
from quantrepro.judge.flaws import FlawKind
from quantrepro.judge.observation import BulkCause
from quantrepro.search.attempts import Attempt
from quantrepro.search.changes import (
    Change,
    changes_for,
    faster_if_static,
    smaller_by_pre_processing,
)
from quantrepro.search.searching import Search
from quantrepro.search.targets import Target, default_targets
from quantrepro.search.workbench import Workbench
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.remedies import Remedies
from quantrepro.triage.trial import TriageTrial

Report = Callable[[Search], None]

_ANY_METHOD = (Static.name, Dynamic.name, NBits.name)
_SUGGESTED, _PLANS, _RANKING_RUNS = 3, 3, 8


@dataclass
class ShortSearch:
    """What the search finds is confirmed by a trial like that which it starts from."""

    experiment: ModelExperiment
    start: TriageTrial
    found: Remedies
    report: Report
    _settled: set[Attempt] = field(default_factory=set)

    def for_accuracy(self) -> None:
        given, flaws = self.experiment.given, self.start.flaws
        changes = changes_for(given.recipe, flaws, given.model.operators)
        limits = [] if self.found.limit is None else [Target("error", self.found.limit)]
        # In a large model a try is dear, and one change seldom mends a collapse.
        single_fault = len(flaws) == 1 and flaws[0].kind != FlawKind.COLLAPSE
        count = int(single_fault) if self._is_large else _SUGGESTED
        if not (search := self._search(limits, [given.recipe.mode], changes[:count])):
            return
        failed = self._confirm(search, lambda trial: True)
        if not self.found.worked:  # a remedy may mend one flaw and bare the next
            first = [flaw.name for flaw in flaws[:1]]
            further = [
                change.then(each)
                for change, trial in failed
                if trial.flaws and [trial.flaws[0].name] != first
                for each in changes_for(change.recipe, trial.flaws, given.model.operators)[:2]
                if each.recipe.mode == change.recipe.mode
            ]
            search.suggest([*further[:2], *changes[count:]][:_SUGGESTED])
            self._confirm(search, lambda trial: True)

    def for_size(self) -> None:
        recipe, bulk = self.experiment.given.recipe, self.start.seen.bulk
        folds = bulk and bulk.cause == BulkCause.ROUNDED_CONSTANTS
        changes = smaller_by_pre_processing(recipe)[:1] if folds else []
        modes = [recipe.mode] if recipe.mode in _ANY_METHOD else _ANY_METHOD
        if search := self._search([Target("size", NOT_SMALLER)], modes, changes):
            self._confirm(search, lambda trial: trial.figures[SIZE_RATIO] < NOT_SMALLER)

    def for_speed(self) -> None:
        slow = self.start.seen.timing
        assert slow
        self.experiment = self.experiment.checking(time_from=0)

        def is_faster(trial: TriageTrial) -> bool:
            timing = trial.seen.timing
            return bool(timing and timing.ratio * SLOWER < slow.ratio and timing.high < slow.low)

        changes = faster_if_static(self.experiment.given.recipe)
        if search := self._search([Target("time", 1)], _ANY_METHOD, changes):
            self._settled |= {a for a in search.attempts if a.time * SLOWER >= slow.ratio}
            self._confirm(search, is_faster)

    @property
    def _is_large(self) -> bool:
        return self.experiment.given.model.size >= LARGE

    def _search(
        self, targets: Sequence[Target], modes: Sequence[str], changes: Sequence[Change]
    ) -> Search | None:
        """Try the changes, and then plans until one meets the targets and the default ones."""
        experiment, given = self.experiment, self.experiment.given
        shipping = experiment.request.shipping
        stack = (
            experiment.stack_like(shipping.quantize_on)
            if shipping.quantize_on
            else self.start.stack
        )
        compared = Samples(given.evaluation or given.batches, given.labels)
        data = given.batches, compared, compared.only([0])
        bench = Workbench(
            experiment.engine, [stack], given.model, *data, shipping.check, experiment.settings
        )
        with experiment.engine.progress(f"Trying remedies on {self.start.column}"):
            if not (survey := bench.survey(_RANKING_RUNS)[1]):
                return None
        targets = [*default_targets(survey.quality), *targets]
        search = Search(bench, survey, targets, modes, report=self.report, times=False)
        search.suggest(changes)
        search.explore(_PLANS, until_one_passes=True)
        return search

    def _confirm(
        self, search: Search, helps: Callable[[TriageTrial], bool]
    ) -> list[tuple[Change, TriageTrial]]:
        """Put the best to a trial, and of a small model the rest too. Return those that failed."""
        self.found.tried, failed = len(search.attempts), []
        waiting = [each for each in search.attempts if self._is_worth_a_trial(each)]
        for attempt in sorted(waiting, key=lambda each: (not each.passes, each.shortfall)):
            if self._is_large and self.found.worked:
                break
            with self.experiment.engine.progress("Confirming a remedy"):
                trial = self._trial_of(attempt, search.bench)
            self._settled.add(attempt)
            if not (trial.passed and helps(trial) and self.found.note(attempt.change, trial)):
                failed.append((attempt.change, trial))
        return failed

    def _is_worth_a_trial(self, attempt: Attempt) -> bool:
        """Even a ruined model shows its next flaw, which is worth a trial if that is cheap."""
        ruined = attempt.figures.get(RELATIVE_ERROR, 0) > RUINED or attempt.fails_the_check
        return bool(attempt.quality) and not (
            attempt in self._settled or (ruined and self._is_large)
        )

    def _trial_of(self, attempt: Attempt, bench: Workbench) -> TriageTrial:
        experiment, start = self.experiment, self.start
        if self._is_large and attempt.change.recipe.pre_process is None:
            experiment = experiment.with_model_in(bench.float_folder)
        return experiment.trial_of(
            attempt.change.recipe, start.column, start.stack, made=attempt.folder
        )
