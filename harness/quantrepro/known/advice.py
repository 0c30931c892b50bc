"""What a known case tells a reporter: what is wrong, on which releases, and what to do now."""

import inspect
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from quantrepro.cases.code import shown_code
from quantrepro.core.columns import Column, held_on, in_order, is_release, spans
from quantrepro.core.text import first_sentence
from quantrepro.guest.case import Scenario
from quantrepro.judge.symptoms import Raises
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import Known
from quantrepro.stacks.declared import releases

SURE, UNSURE = "Known", "Possibly known"
HELD_ON = "{step} (this held on {releases} for the case's model, and was not run on yours)."
FOR_THE_CASE = "for the case's models"


class Step(NamedTuple):
    """What to do now."""

    sentence: str
    code: str = ""

    def filled(self, **values: str) -> "Step":
        """Return it with a value in place of each `{name}`."""
        return Step(self.sentence.format(**values), self.code.format(**values))


def distinct_causes(known: Sequence[Known]) -> list[Known]:
    """Return the first of those that share a case, unless each says when it is the cause."""
    causes: list[Known] = []
    for one in known:
        whens = [cause.symptom.when for cause in causes if cause.module is one.module]
        if not whens or (one.symptom.when not in ("", *whens) and all(whens)):
            causes.append(one)
    return causes


def cause_of(known: Known) -> str:
    return first_sentence(known.symptom.means or known.module.title)


def what_is_wrong(known: Known, *, sure: bool = True) -> str:
    label = SURE if sure else UNSURE
    kind = " bug" if known.module.case.bug else ", and no bug"
    if not (known.scenarios or known.symptom.means):  # the case's own story is about another bug
        return f"{label}, but not explained: this error was met on the way to another bug."
    settled = sure and isinstance(known.symptom, Raises) and known.symptom.names_a_file
    condition = f", if {known.symptom.when}" if known.symptom.when and not settled else ""
    return f"{label}{kind if known.scenarios else ''}{condition}: {cause_of(known)}"


def where_it_shows(known: Known) -> str:
    """Return a sentence without its full stop."""
    if not known.shown_on:
        return "No release is on record for it"
    first = known.scenarios[:1]
    needs = [each for s in first for each in conditions_of(s)]
    said = f"It was seen on {in_words(known.shown_on)}" + f" ({', '.join(needs)})" * bool(needs)
    if fix := known.fix:
        ending = f"fixed {fix.when}" if known.module.case.bug else f"gone from {fix.clean[0]}"
        return f"{said}, and is {ending} {FOR_THE_CASE}"
    alive = known.module.case.bug and releases()[-1] in known.shown_on
    return f"{said}, and is not fixed" if alive else said


def conditions_of(scenario: Scenario) -> list[str]:
    """Return what a scenario's verdicts depend on, besides the release."""
    cpu = [f"{'with' if has else 'without'} {name}" for name, has in scenario.cpu.items()]
    beside = [
        f"beside {name} {version}" if version else f"without {name}"
        for name, version in scenario.dependencies.items()
    ]
    return [*beside, f"only on a CPU {' and '.join(cpu)}"] if cpu else beside


def in_words(columns: Collection[Column]) -> str:
    """Return the spans of releases or, for a bug that only a tool has shown, its versions."""
    return _in_words(frozenset(columns))


@cache
def _in_words(columns: frozenset[Column]) -> str:
    everything = releases() if any(map(is_release, columns)) else in_order(columns)
    marks = {column: "x" * (column in columns) for column in everything}
    return ", ".join(span.replace("–", " to ") for mark, span in spans(marks, releases()) if mark)


def what_to_do(
    known: Known, release: Column | None, failing: Collection[Column] = ()
) -> Step | None:
    """Return the first workaround that held on the release or, without one, on most.

    `failing` has any other releases on which the reporter has seen it.
    """
    if release and (step := workaround_on(known, release)):
        return _held_on(step, release)
    if release in known.shown_on or not workarounds_for(known):
        return upgrade_for(known, [*failing, *filter(None, [release])])
    return _most_reliable(known)


class Workaround(NamedTuple):
    step: Step
    held_on: list[Column]


@cache
def workarounds_for(known: Known) -> list[Workaround]:
    """Return those that held somewhere, in their case's order."""
    names, found = [scenario.name for scenario in known.scenarios], []
    for cure in (s for s in known.module.case.scenarios.values() if s.cures in names):
        if held := held_on(_verdicts(known, cure.cures), _verdicts(known, cure.name)):
            sentence = first_sentence(inspect.getdoc(cure.body) or f"See `{cure.name}`")
            found.append(Workaround(Step(sentence, shown_code(cure)), held))
    return found


def workaround_on(known: Known, release: Column) -> Step | None:
    return next((step for step, held in workarounds_for(known) if release in held), None)


def _verdicts(known: Known, scenario: str | None) -> dict[Column, Verdict]:
    entries = known.module.history.scenarios.get(scenario or "", {})
    return {column: entry.verdict for column, entry in entries.items()}


@cache
def _most_reliable(known: Known) -> Step:
    newest, half = in_order(known.shown_on)[-1], len(known.shown_on) / 2
    best = max(workarounds_for(known), key=lambda w: (newest in w.held_on, len(w.held_on) > half))
    return _held_on(best.step, in_words(best.held_on))


def _held_on(step: Step, where: str) -> Step:
    return step._replace(sentence=HELD_ON.format(step=step.sentence[:-1], releases=where))


def upgrade_for(known: Known, failing: Collection[Column]) -> Step | None:
    """Return the upgrade that fixes the case, unless the reporter's failure outlives that fix."""
    if not known.fix or known.outlived_on(failing):
        return None
    step = upgrade_to(known.fix.clean[0])
    return Step(f"{step.sentence[:-1]} (this was not run on your model).")


def upgrade_to(release: Column) -> Step:
    return Step(f"Upgrade with `pip install 'onnxruntime>={release}'`.")
