"""From every release's outcome to the distinct failures, and to which of them is the symptom."""

from collections.abc import Iterable
from dataclasses import dataclass

from quantrepro.cases.history import in_order
from quantrepro.triage.known import Known
from quantrepro.triage.outcome import Kind, Outcome
from quantrepro.trials.verdict import Verdict

_VERDICTS = {
    Kind.PASSED: Verdict.CLEAN,
    Kind.UNSUPPORTED: Verdict.UNSUPPORTED,
    Kind.ERROR: Verdict.ERROR,
    Kind.UNFIT: Verdict.UNEXPLAINED,
}


@dataclass(eq=False)
class Failure:
    """One distinct failure, with every trial that ended in it, oldest first."""

    outcomes: list[Outcome]
    label: str = ""
    is_symptom: bool = False

    @property
    def known(self) -> list[Known]:
        return list(dict.fromkeys(one for outcome in self.outcomes for one in outcome.known))

    @property
    def columns(self) -> list[str]:
        return [outcome.column for outcome in self.outcomes]


class Survey:
    """`matching` says that `--match` chose the symptom. Otherwise `reported` does, if given."""

    def __init__(self, outcomes: Iterable[Outcome], reported: str | None, matching: bool) -> None:
        by_column = {outcome.column: outcome for outcome in outcomes}
        self.outcomes = {column: by_column[column] for column in in_order(by_column)}
        self.reported = reported if reported in by_column else None
        self.passes = any(outcome.kind == Kind.PASSED for outcome in by_column.values())
        self.failures = _distinct(o for o in self.outcomes.values() if o.failed)
        for failure in self.failures:
            if matching:
                failure.is_symptom = failure.outcomes[0].matched is not None
            elif not self.own_fault(failure):
                failure.is_symptom = reported is None or reported in failure.columns
        self.failures.sort(key=lambda failure: not failure.is_symptom)
        for number, failure in enumerate(self.failures):
            failure.label = chr(ord("A") + number % 26) * (1 + number // 26)

    @property
    def symptoms(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.is_symptom]

    def own_fault(self, failure: Failure) -> bool:
        """Only a release that passes can show that a suspect failure is not the input's own."""
        suspect = all(outcome.kind == Kind.SUSPECT for outcome in failure.outcomes)
        return suspect and not (self.passes or failure.known)

    def failure_on(self, column: str) -> Failure | None:
        return next((failure for failure in self.failures if column in failure.columns), None)

    def example(self, failure: Failure) -> Outcome:
        """The trial that speaks for a failure: the reported release's, or else the newest."""
        reported = [outcome for outcome in failure.outcomes if outcome.column == self.reported]
        return (reported or failure.outcomes)[-1]

    def verdict(self, column: str) -> Verdict:
        failure = self.failure_on(column)
        if not failure:
            return _VERDICTS[self.outcomes[column].kind]
        if failure.is_symptom:
            return Verdict.REPRODUCED
        return Verdict.BLOCKED if failure.known else Verdict.UNEXPLAINED


def _distinct(outcomes: Iterable[Outcome]) -> list[Failure]:
    failures: list[Failure] = []
    for outcome in outcomes:
        same = next((f for f in failures if any(map(outcome.same_as, f.outcomes))), None)
        if same:
            same.outcomes.append(outcome)
        else:
            failures.append(Failure([outcome]))
    return failures
