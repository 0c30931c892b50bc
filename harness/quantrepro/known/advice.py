"""What a known case tells a reporter: what is wrong, on which releases, and what to do now."""

import inspect
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from quantrepro.cases.code import shown_code
from quantrepro.core.columns import Column, grouped, held_on, in_order, is_release
from quantrepro.core.text import first_sentence
from quantrepro.guest.case import Scenario
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.symptoms import Raises
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import Known
from quantrepro.stacks.runtimes import after_runtime, install_command, releases_of

FOR_THE_CASE = "for the case's models"


class Step(NamedTuple):
    """What to do now."""

    sentence: str
    code: str = ""


class Advice(NamedTuple):
    """A workaround or an upgrade, before it is put in a sentence."""

    action: str
    """It has no full stop."""
    code: str = ""
    held_on: str = ""
    """For a workaround, the releases on which it held, in words."""

    def worded(self, wording: "Wording") -> Step:
        template = wording.workaround if self.held_on else wording.upgrade
        return Step(template.format(action=self.action, held_on=self.held_on), self.code)


class Wording(NamedTuple):
    workaround: str
    upgrade: str


IN_FULL = Wording(
    "{action} (this held on {held_on} for the case's model, and was not run on yours).",
    "{action} (this was not run on your model).",
)
IN_BRIEF = Wording("{action} (this held on {held_on}).", "{action}.")


def is_same_cause(one: Known, other: Known) -> bool:
    """Whether they share a case, unless each says in its own way when it is the cause."""
    whens = {one.symptom.when, other.symptom.when}
    return one.module.path == other.module.path and (len(whens) == 1 or "" in whens)


def distinct_causes(known: Sequence[Known]) -> list[Known]:
    causes: list[Known] = []
    for one in known:
        if not any(is_same_cause(one, cause) for cause in causes):
            causes.append(one)
    return causes


def cause_of(known: Known) -> str:
    return first_sentence(known.symptom.means or known.module.title)


def what_is_wrong(known: Known, *, sure: bool = True) -> str:
    label = "Known" if sure else "Possibly known"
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
    where = on_in_words(known.shown_on, known.module.runtime)
    said = f"It was seen on {where}" + f" ({', '.join(needs)})" * bool(needs)
    if fix := known.fix:
        ending = f"fixed {fix.when}" if known.module.case.bug else f"gone from {fix.clean[0]}"
        return f"{said}, and is {ending} {FOR_THE_CASE}"
    alive = known.module.case.bug and known.releases[-1] in known.shown_on
    return f"{said}, and is not fixed" if alive else said


def status_of(known: Known) -> str:
    """Return a few words on whether it is a bug, and whether that is fixed."""
    if not known.module.case.bug:
        return "no bug"
    if known.fix:
        return f"fixed {known.fix.when}"
    return "not fixed" if known.releases[-1] in known.shown_on else "no fix on record"


def conditions_of(scenario: Scenario) -> list[str]:
    """Return what a scenario's verdicts depend on, besides the release."""
    cpu = [f"{'with' if has else 'without'} {name}" for name, has in scenario.cpu.items()]
    beside = [
        f"beside {name} {version}" if version else f"without {name}"
        for name, version in scenario.dependencies.items()
    ]
    return [*beside, f"only on a CPU {' and '.join(cpu)}"] if cpu else beside


def in_words(columns: Collection[Column], runtime: str = CPU.name) -> str:
    """Return the spans of releases or, for a bug that only a tool has shown, its versions."""
    return ", ".join(spans_in_words(frozenset(columns), runtime))


def on_in_words(columns: Collection[Column], runtime: str) -> str:
    """Return the same after the runtime's name, unless that is the CPU."""
    return after_runtime(runtime, in_words(columns, runtime))


@cache
def spans_in_words(columns: frozenset[Column], runtime: str = CPU.name) -> tuple[str, ...]:
    of_ort = list(filter(is_release, columns))  # a result may be of a release that is unknown here
    everything = in_order({*releases_of(runtime), *of_ort} if of_ort else columns)
    runs = (run for among, run in grouped({c: c in columns for c in everything}) if among)
    return tuple(" to ".join(dict.fromkeys([run[0], run[-1]])) for run in runs)


def what_to_do(
    known: Known, release: Column | None, failing: Collection[Column] = ()
) -> Step | None:
    advice = advice_for(known, release, failing)
    return advice and advice.worded(IN_FULL)


def advice_for(
    known: Known, release: Column | None, failing: Collection[Column] = ()
) -> Advice | None:
    """Return the first workaround that held on the release or, without one, on most.

    `failing` has any other releases on which the reporter has seen it.
    """
    workarounds = _workarounds(known)
    for action, code, held in workarounds:
        if release in held:
            return Advice(action, code, release)
    if release in known.shown_on or not workarounds:
        return _upgrade(known, [*failing, *filter(None, [release])])
    newest, half = in_order(known.shown_on)[-1], len(known.shown_on) / 2
    best = max(workarounds, key=lambda w: (newest in w.held_on, len(w.held_on) > half))
    return Advice(best.action, best.code, in_words(best.held_on, known.module.runtime))


def upgrade_for(known: Known, failing: Collection[Column]) -> Step | None:
    advice = _upgrade(known, failing)
    return advice and advice.worded(IN_FULL)


def upgrade_to(release: Column) -> Step:
    return _upgrade_to(release).worded(IN_BRIEF)


def action_of(workaround: Scenario) -> str:
    """Return the first sentence of a workaround's docstring, without its full stop."""
    said = inspect.getdoc(workaround.body) or f"See `{workaround.name}`"
    return first_sentence(said).removesuffix(".")


class _Workaround(NamedTuple):
    action: str
    code: str
    held_on: list[Column]


@cache
def _workarounds(known: Known) -> list[_Workaround]:
    """Return those that held somewhere, in their case's order."""
    names, found = [scenario.name for scenario in known.scenarios], []
    for cure in (s for s in known.module.case.scenarios.values() if s.cures in names):
        if held := held_on(_verdicts(known, cure.cures), _verdicts(known, cure.name)):
            found.append(_Workaround(action_of(cure), shown_code(cure).strip(), held))
    return found


def _verdicts(known: Known, scenario: str | None) -> dict[Column, Verdict]:
    entries = known.module.history.scenarios.get(scenario or "", {})
    return {column: entry.verdict for column, entry in entries.items()}


def _upgrade(known: Known, failing: Collection[Column]) -> Advice | None:
    """Return the upgrade that fixes the case, unless the reporter's failure outlives that fix."""
    if not known.fix or known.outlived_on(failing):
        return None
    return _upgrade_to(known.fix.clean[0], known.module.runtime)


def _upgrade_to(release: Column, runtime: str = CPU.name) -> Advice:
    return Advice(f"Upgrade with `{install_command(runtime, release, or_later=True)}`")
