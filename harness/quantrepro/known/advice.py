"""What a known case tells a reporter: what is wrong, on which releases, and what to do now."""

import inspect
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from quantrepro.cases.code import shown_code
from quantrepro.core.columns import Column, find_fix, in_order, is_release, spans
from quantrepro.core.text import first_sentence
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import Known
from quantrepro.stacks.declared import releases

SURE, UNSURE = "Known", "Possibly known"
WORKED_ON = "{step} (this worked on {releases})."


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
    condition = f", if {known.symptom.when}" if known.symptom.when else ""
    return f"{label}{kind if known.scenarios else ''}{condition}: {cause_of(known)}"


def where_it_shows(known: Known) -> str:
    """Return a sentence without its full stop."""
    if not known.shown_on:
        return "No release is on record for it"
    first = known.scenarios[:1]
    needs = [each for s in first for each in conditions_of(s)]
    said = f"It was seen on {in_words(known.shown_on)}" + f" ({', '.join(needs)})" * bool(needs)
    if fix := fixed_in(known):
        return f"{said}, and is {'fixed in' if known.module.case.bug else 'gone from'} {fix}"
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


def fixed_in(known: Known) -> Column | None:
    """Return the first clean release after the last that shows it, if the latest is clean too."""
    outcomes = dict.fromkeys(known.clean_on, Verdict.CLEAN)
    fix = find_fix(outcomes | dict.fromkeys(known.shown_on, Verdict.REPRODUCED), releases())
    return fix.clean[0] if fix and releases()[-1] in fix.clean else None


def in_words(columns: Collection[Column]) -> str:
    """Return the spans of releases or, for a bug that only a tool has shown, its versions."""
    return _in_words(frozenset(columns))


@cache
def _in_words(columns: frozenset[Column]) -> str:
    everything = releases() if any(map(is_release, columns)) else in_order(columns)
    marks = {column: "x" * (column in columns) for column in everything}
    return ", ".join(span.replace("–", " to ") for mark, span in spans(marks, releases()) if mark)


def what_to_do(known: Known, release: Column | None) -> Step | None:
    """Return the first workaround that held on the release or, without one, on most."""
    workarounds = workarounds_for(known)
    if release in known.shown_on:
        step = next((step for step, held_on in workarounds if release in held_on), None)
        return _worked_on(step, release) if step else upgrade_for(known)
    if not workarounds:
        return upgrade_for(known)
    step, held_on = _most_reliable(known) if workarounds[1:] else workarounds[0]
    if release or held_on != known.shown_on:
        return _worked_on(step, in_words(held_on))
    return step._replace(sentence=f"{step.sentence[:-1]}.")


class Workaround(NamedTuple):
    step: Step
    held_on: set[Column]
    """Of the releases that show the symptom."""


@cache
def workarounds_for(known: Known) -> list[Workaround]:
    """Return those that held somewhere, in their case's order."""
    names, found = [scenario.name for scenario in known.scenarios], []
    for cure in (s for s in known.module.case.scenarios.values() if s.cures in names):
        entries = known.module.history.scenarios.get(cure.name, {})
        clean = {column for column, entry in entries.items() if entry.verdict == Verdict.CLEAN}
        if held_on := clean & known.shown_on:
            sentence = first_sentence(inspect.getdoc(cure.body) or f"See `{cure.name}`")
            found.append(Workaround(Step(sentence, shown_code(cure)), held_on))
    return found


def _most_reliable(known: Known) -> Workaround:
    newest, half = in_order(known.shown_on)[-1], len(known.shown_on) / 2
    return max(workarounds_for(known), key=lambda w: (newest in w.held_on, len(w.held_on) > half))


def _worked_on(step: Step, where: str) -> Step:
    return step._replace(sentence=WORKED_ON.format(step=step.sentence[:-1], releases=where))


def upgrade_for(known: Known) -> Step | None:
    return upgrade_to(fix) if (fix := fixed_in(known)) else None


def upgrade_to(release: Column) -> Step:
    return Step(f"Upgrade with `pip install 'onnxruntime>={release}'`.")
