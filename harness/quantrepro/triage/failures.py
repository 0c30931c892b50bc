"""Grouping every release's trial into distinct failures, and choosing which is the symptom."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from quantrepro.core.columns import Column, in_order, spans_of
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.fingerprint import SameFailure
from quantrepro.judge.symptoms import Matches
from quantrepro.judge.verdict import Verdict, judge
from quantrepro.known.symptoms import Known
from quantrepro.stacks.runtimes import releases_of
from quantrepro.triage.trial import TriageTrial


@dataclass(eq=False)
class DistinctFailure:
    trials: list[TriageTrial]
    """Every trial that ended in it, oldest first."""
    label: str = ""
    is_symptom: bool = False

    @property
    def known(self) -> list[Known]:
        return list(dict.fromkeys(one for trial in self.trials for one in trial.known))

    def likeliest(self, example: TriageTrial) -> list[Known]:
        """Return what one of its trials is known as, first what is on record for that release."""
        known = example.known or self.known
        return sorted(known, key=lambda k: (not k.scenarios, example.column not in k.shown_on))

    @property
    def columns(self) -> list[Column]:
        return [trial.column for trial in self.trials]


class Verdicts:
    """The symptom is what `match` finds or else the failure on `reported`, or else every one."""

    def __init__(
        self, trials: Iterable[TriageTrial], reported: Column | None, match: Matches | None
    ) -> None:
        by_column = {trial.column: trial for trial in trials}
        self.trials = {column: by_column[column] for column in in_order(by_column)}
        self.runtime = next((trial.stack.runtime for trial in by_column.values()), CPU.name)
        self.releases = releases_of(self.runtime)
        self.reported = reported if reported in by_column else None
        self.passes = any(trial.passed for trial in by_column.values())
        self.failures = _distinct(trial for trial in self.trials.values() if trial.failed)
        self._match = match
        for failure in self.failures:
            if match:
                failure.is_symptom = failure.trials[0].matched is not None
            elif not self.own_fault(failure):
                failure.is_symptom = reported is None or reported in failure.columns
        self.failures.sort(key=lambda failure: not failure.is_symptom)
        for number, failure in enumerate(self.failures):
            failure.label = chr(ord("A") + number % 26) * (1 + number // 26)

    @property
    def symptoms(self) -> list[DistinctFailure]:
        return [failure for failure in self.failures if failure.is_symptom]

    @property
    def main_symptom(self) -> DistinctFailure | None:
        """With no one symptom chosen, what matters most is the newest."""
        return max(
            self.symptoms, key=lambda s: list(self.trials).index(s.columns[-1]), default=None
        )

    def own_fault(self, failure: DistinctFailure) -> bool:
        """Only a release that passes can show that a suspect failure is not the input's own."""
        return all(trial.suspect for trial in failure.trials) and not (self.passes or failure.known)

    def failure_on(self, column: Column) -> DistinctFailure | None:
        return next((failure for failure in self.failures if column in failure.columns), None)

    def example(self, failure: DistinctFailure) -> TriageTrial:
        """Return the trial that speaks for a failure: the reported one, or else the newest."""
        reported = [trial for trial in failure.trials if trial.column == self.reported]
        return (reported or failure.trials)[-1]

    def on(self, column: Column) -> Verdict:
        """Ask the judge, with this release's failure as the symptom or as a known bug."""
        trial = self.trials[column]
        if not (failure := self.failure_on(column)):
            return trial.judgement.verdict
        same = [(failure.label, SameFailure(trial.fingerprint))]
        if failure.is_symptom:
            return judge([("match", self._match)] if self._match else same, trial.seen).verdict
        return judge((), trial.seen, known=lambda: same if failure.known else ()).verdict

    def columns_with(self, verdict: Verdict) -> list[Column]:
        return [column for column in self.trials if self.on(column) == verdict]

    def where(self, columns: Collection[Column], to: str = "–") -> str:
        """Return some of the releases that were run, as spans in words."""
        return spans_of(columns, self.trials, self.releases, to)


def _distinct(trials: Iterable[TriageTrial]) -> list[DistinctFailure]:
    failures: list[DistinctFailure] = []
    for trial in trials:
        if same := next((f for f in failures if any(map(trial.same_as, f.trials))), None):
            same.trials.append(trial)
        else:
            failures.append(DistinctFailure([trial]))
    return failures
