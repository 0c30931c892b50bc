"""Triaging a script or a model: every release, and then what their outcomes call for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from quantrepro.errors import BadInput, NoAnswer
from quantrepro.stacks.stack import Stack
from quantrepro.triage.blame import SUSPECTS, Blame, blame, boundaries
from quantrepro.triage.outcome import Kind, Outcome
from quantrepro.triage.remedies import Remedies, try_remedies
from quantrepro.triage.subject import Subject
from quantrepro.triage.survey import Survey
from quantrepro.trials.sweep import sweep

MOST_BOUNDARIES = 8


@dataclass
class Inquiry:
    """Each step adds to it, so that whatever is there can be told after a Ctrl-C."""

    subject: Subject
    stacks: Mapping[str, Stack]
    """By column, oldest first."""
    reported: str | None
    jobs: int | None = None
    added: Sequence[str] = ()
    """The packages that the user added."""
    dated: Mapping[str, Stack] = field(default_factory=dict)
    """Under `--deps today`, the stacks as they would otherwise be."""
    outcomes: list[Outcome] = field(default_factory=list)
    blames: list[Blame] = field(default_factory=list)
    remedies: Remedies | None = None
    diverges: dict[str, str | None] = field(default_factory=dict)

    @property
    def survey(self) -> Survey:
        return Survey(self.outcomes, self.reported, self.subject.match is not None)

    def run_releases(self, first_news: Callable[[Outcome], None]) -> None:
        """The reported and the newest release go first, and may show that there is no point."""
        leading = list(dict.fromkeys(filter(None, [self.reported, list(self.stacks)[-1]])))
        rest = [column for column in self.stacks if column not in leading]
        with self.subject.engine.progress(f"Running {len(self.stacks)} trials") as update:
            for columns in (leading, rest):
                stacks = ((column, self.stacks[column]) for column in columns)
                tasks = [(s, partial(self.subject.trial, column, s)) for column, s in stacks]
                for outcome in sweep(self.subject.engine, tasks, self.jobs):
                    self.outcomes.append(outcome)
                    update(len(self.outcomes), len(self.stacks))
                if columns is leading:
                    self.outcomes.sort(key=lambda outcome: leading.index(outcome.column))
                    self._refuse_if_unfit()
                    for outcome in self.outcomes if rest else ():
                        first_news(outcome)

    def follow_up(self) -> None:
        survey = self.survey
        if not survey.symptoms:
            return
        # With no one symptom chosen, what matters most is the newest.
        newest = max(survey.symptoms, key=lambda s: list(self.stacks).index(s.columns[-1]))
        example = survey.example(newest)
        self._blame([*self._drift(example), *boundaries(survey)[-MOST_BOUNDARIES:]])
        if self.subject.check and self.subject.check.mode != "optimizer":
            self.remedies = try_remedies(self.subject, example, self.jobs)

    def locate(self) -> None:
        """Run the example of wrong numbers again, to find the first tensor that diverges."""
        survey = self.survey
        for outcome in map(survey.example, survey.failures):
            if outcome.wrong_numbers:
                located = replace(self.subject, locate=True).trial(outcome.column, outcome.stack)
                self.diverges[outcome.column] = located.seen.notes.get("diverges")

    def _refuse_if_unfit(self) -> None:
        kinds = {outcome.kind for outcome in self.outcomes}
        if Kind.UNFIT in kinds and kinds <= {Kind.UNFIT, Kind.UNSUPPORTED}:
            unfit = [outcome for outcome in self.outcomes if outcome.kind == Kind.UNFIT][-1]
            hint = " Give data that suits it with --data or --shape." if self.subject.check else ""
            raise BadInput(f"On {unfit.column}, {unfit.detail.rstrip('.')}.{hint}")
        if self.added and kinds == {Kind.ERROR} and not any(o.packages for o in self.outcomes):
            raise NoAnswer(self.outcomes[-1].detail)

    def _drift(self, example: Outcome) -> list[tuple[Outcome, Outcome]]:
        """The same release with the dependencies of its day, if it then does something else."""
        if example.column not in self.dated:
            return []
        dated = self.subject.trial(f"{example.column} as of its day", self.dated[example.column])
        answered = dated.failed or dated.kind == Kind.PASSED
        today = replace(example, column=f"{example.column} today")
        return [(dated, today)] if answered and not dated.same_as(example) else []

    def _blame(self, pairs: Sequence[tuple[Outcome, Outcome]]) -> None:
        suspects = list(dict.fromkeys([*SUSPECTS, *self.added]))
        for before, after in pairs:
            with self.subject.engine.progress(f"Comparing {before.column} with {after.column}"):
                self.blames.append(blame(self.subject, before, after, suspects, self.jobs))
