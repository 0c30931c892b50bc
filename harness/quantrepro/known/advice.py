"""What a known case tells a reporter: what is wrong, on which releases, and what to do now."""

import inspect
from collections.abc import Collection
from typing import NamedTuple

from quantrepro.cases.code import shown_code
from quantrepro.core.columns import Column, find_fix, in_order, is_release, spans
from quantrepro.core.text import first_sentence
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import Known
from quantrepro.stacks.declared import releases


class Step(NamedTuple):
    """What to do now."""

    sentence: str
    code: str = ""


def cause_of(known: Known) -> str:
    return first_sentence(known.symptom.means or known.module.title)


def what_is_wrong(known: Known, *, sure: bool = True) -> str:
    label = "Known" if sure else "Possibly known"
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
    outcomes = {r: Verdict.CLEAN for r in releases() if known.is_clean_on(r)}
    fix = find_fix(outcomes | dict.fromkeys(known.shown_on, Verdict.REPRODUCED), releases())
    return fix.clean[0] if fix and releases()[-1] in fix.clean else None


def in_words(columns: Collection[Column]) -> str:
    """Return the spans of releases or, for a bug that only a tool has shown, its versions."""
    everything = releases() if any(map(is_release, columns)) else in_order(columns)
    marks = {column: "x" * (column in columns) for column in everything}
    return ", ".join(span.replace("–", " to ") for mark, span in spans(marks, releases()) if mark)


def what_to_do(known: Known, release: Column | None) -> Step | None:
    """Return the first workaround that held on the release or, without one, on most."""
    history, names = known.module.history, [scenario.name for scenario in known.scenarios]

    def held_on(workaround: Scenario) -> set[Column]:
        entries = history.scenarios.get(workaround.name, {})
        return {c for c in known.shown_on if c in entries and entries[c].verdict == Verdict.CLEAN}

    held = {s.name: held_on(s) for s in known.module.case.scenarios.values() if s.cures in names}
    if release in known.shown_on:
        chosen = next((name for name in held if release in held[name]), None)
        note = f" (this worked on {release})"
    else:
        newest = in_order(known.shown_on)[-1:]
        ranks = {
            n: (on.issuperset(newest), 2 * len(on) > len(known.shown_on))
            for n, on in held.items()
            if on
        }
        chosen = max(ranks, key=ranks.__getitem__, default=None)
        partly = chosen and (release or held[chosen] != known.shown_on)
        note = f" (this worked on {in_words(held[chosen])})" if chosen and partly else ""
    if chosen:
        workaround = known.module.case.scenarios[chosen]
        sentence = first_sentence(inspect.getdoc(workaround.body) or f"See `{chosen}`")
        return Step(f"{sentence[:-1]}{note}.", shown_code(workaround))
    if fix := fixed_in(known):
        return upgrade_to(fix)
    return None


def upgrade_to(release: Column) -> Step:
    return Step(f"Upgrade with `pip install 'onnxruntime>={release}'`.")
