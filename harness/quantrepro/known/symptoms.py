"""The symptoms that cases name, and which of them a trial shows."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from quantrepro.cases.catalog import for_symptoms
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import METHODS, reach_of
from quantrepro.core.columns import Column, Fix, find_fix
from quantrepro.guest.case import Scenario
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.transforms import NBits
from quantrepro.judge.flaws import name_in
from quantrepro.judge.observation import Observation
from quantrepro.judge.symptoms import Raises, Symptom, Warns, WrongNumbers, pattern_of
from quantrepro.judge.verdict import Verdict
from quantrepro.known.setting import ruled_out
from quantrepro.stacks.runtimes import releases_of

_FRAME = re.compile(r'(?m)^ +File "(?!<frozen).*')
OTHER_RELEASE = (
    "that case's models do not show it on {release}, so this is another form of it, or another bug"
)


@dataclass(frozen=True, eq=False)
class Known:
    name: str
    """As in `resnet50_dag.NOT_A_DAG`."""
    module: CaseModule
    symptom: Symptom

    def on(self, runtime: str) -> "Known":
        """Return it with its history on a runtime, if it is on record to show there."""
        other = _on(self, self.module.on(runtime))
        return other if other.module is not self.module and other.shown_on else self

    @property
    def releases(self) -> Sequence[Column]:
        """Those of the runtime whose history it has."""
        return releases_of(self.module.runtime)

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """Those that look for it. There are none if it only blocks others."""
        scenarios = self.module.case.scenarios.values()
        return [s for s in scenarios if self.symptom in s.symptom.parts() and not s.cures]

    @property
    def is_import(self) -> bool:
        """Whether it is a package that ORT or onnx lacks, which any other may lack as well."""
        symptom = self.symptom
        lacks = isinstance(symptom, Raises) and (
            "ModuleNotFoundError" in symptom.types or symptom.inside == ("<module>",)
        )
        return lacks and "onnxruntime" not in str(symptom)

    @property
    def case_is_a_warning(self) -> bool:
        lead = next(iter(self.module.case.scenarios.values()))
        return all(isinstance(part, Warns) for part in lead.symptom.parts())

    @cached_property
    def shown_on(self) -> set[Column]:
        """Where its case recorded it, or another form that the same bug takes."""
        own = [scenario.name for scenario in self.scenarios]
        return {
            column
            for name, entries in self.module.history.scenarios.items()
            for column, entry in entries.items()
            if entry.symptom == self.name or (name in own and entry.verdict == Verdict.REPRODUCED)
        }

    @cached_property
    def clean_on(self) -> set[Column]:
        """Where a scenario that has it elsewhere passes, and none has it.

        That a workaround for it passes says nothing of that.
        """
        own, scenarios = [s.name for s in self.scenarios], self.module.case.scenarios.values()
        cures = [scenario.name for scenario in scenarios if scenario.cures in own]
        return {
            column
            for name, entries in self.module.history.scenarios.items()
            if name not in cures and any(entry.symptom == self.name for entry in entries.values())
            for column, entry in entries.items()
            if entry.verdict == Verdict.CLEAN
        } - self.shown_on

    @cached_property
    def fix(self) -> Fix | None:
        """Set if it is fixed for its case's scenarios. Another model may still have it."""
        outcomes = dict.fromkeys(self.clean_on, Verdict.CLEAN)
        fix = find_fix(outcomes | dict.fromkeys(self.shown_on, Verdict.REPRODUCED), self.releases)
        return fix if fix and fix.is_fixed else None

    def outlived_on(self, columns: Collection[Column]) -> list[Column]:
        """Return those of the releases that have its case's fix."""
        later = self.fix.later[self.fix.later.index(self.fix.clean[0]) :] if self.fix else []
        return [release for release in later if release in columns]

    def contradiction(self, column: Column | None, setting: Iterable[str]) -> str | None:
        """Return why a report from this release, with this setting, cannot be of this bug."""
        if column in self.clean_on:
            return OTHER_RELEASE.format(release=column)
        return ruled_out(self.symptom, setting)

    def same_bug(self, other: "Known") -> bool:
        """Whether a scenario looks for both, as forms that one bug takes on different releases."""
        return self is other or any(scenario in other.scenarios for scenario in self.scenarios)


@cache
def _on(known: Known, module: CaseModule) -> Known:
    return Known(known.name, module, known.symptom)


def load_known(folder: Path | None) -> tuple[list[Known], list[str]]:
    """Return the specific symptoms of a folder's cases, and what is wrong with any case there."""
    selection = for_symptoms(folder)
    return known_in(selection.cases), selection.broken


def known_in(cases: Iterable[CaseModule]) -> list[Known]:
    named = ((module, *pair) for module in cases for pair in module.symptoms.items())
    return [Known(name, module, symptom) for module, name, symptom in named if symptom.specific]


class Recognition(NamedTuple):
    known: list[Known]
    """The symptoms that explain a trial's failure."""
    resembles: list[tuple[Known, str]]
    """Those that it shows but cannot be, each with the reason."""


def recognize(
    known: Iterable[Known], seen: Observation, release: Column | None, setting: Iterable[str] = ()
) -> Recognition:
    """The one matcher of known cases for a trial. `setting` adds to what the trial noted itself."""
    setting, functions = (
        {*setting, *seen.circumstances},
        seen.failure.functions if seen.failure else (),
    )
    possible = (one for one in known if one.module.case.can_show_on(seen.runtime))
    doubts = {
        one: one.contradiction(release, setting)
        or _other_quantizer(one, seen)
        or _other_kernels(one, seen)
        for one in (each.on(seen.runtime) for each in _shown_by(possible, seen))
    }
    fitting = [one for one, doubt in doubts.items() if not doubt]
    best = [one for one in fitting if not any(outdoes(other, one, functions) for other in fitting)]
    return Recognition(best, [(one, doubt) for one, doubt in doubts.items() if doubt])


def _other_quantizer(known: Known, seen: Observation) -> str | None:
    """The same words belong to another bug under a quantizer that shares none of its code."""
    reach, used = reach_of(known.module), set(seen.circumstances[:1]).intersection(METHODS)
    if not (reach and reach.methods and used):
        return None
    only_nbits, never_nbits = reach.methods == {NBits.name}, NBits.name not in reach.methods
    other = never_nbits if NBits.name in used else only_nbits
    return "that case is about another quantizer" if other else None


def _other_kernels(known: Known, seen: Observation) -> str | None:
    """The judge has the same words for a fault of the CPU's kernels and for one of a provider's."""
    is_of_a_kernel = any(flaw.kind.is_native for flaw in seen.diagnosis.flaws[:1])
    is_foreign = known.module.runtime == CPU.name != seen.runtime
    return (
        f"that case is not on record for {seen.runtime}" if is_of_a_kernel and is_foreign else None
    )


def _shown_by(known: Iterable[Known], seen: Observation) -> list[Known]:
    """Return those that a trial's exception or crash shows."""
    message = seen.failure.message if seen.failure else ""
    frames = _FRAME.findall(seen.failure.traceback) if seen.failure else []
    failure_alone = Observation(seen.failure, signal=seen.signal, circumstances=seen.circumstances)

    def quotes(symptom: Symptom) -> bool:
        """An exported reproducer turns the other kinds into exceptions that quote them."""
        if isinstance(symptom, WrongNumbers):
            return message.startswith(f"{symptom}: ") or symptom.is_called(name_in(message))
        return isinstance(symptom, Warns) and symptom.is_in(message)

    def judged(symptom: Symptom) -> bool:
        """Where a tolerance or a check failed, the judge of numbers may still know why."""
        flaws = seen.diagnosis.flaws if seen.failure and seen.failure.wrong_numbers else []
        return bool(
            flaws
            and isinstance(symptom, WrongNumbers)
            and symptom.is_called(flaws[0].name, seen.circumstances)
        )

    def shows(symptom: Symptom) -> bool:
        if isinstance(symptom, Raises) and symptom.has_other_files(frames):
            return False
        return bool(symptom.evidence(failure_alone))

    return [k for k in known if quotes(k.symptom) or judged(k.symptom) or shows(k.symptom)]


def outdoes(one: Known, other: Known, functions: Sequence[str]) -> bool:
    """Of two symptoms that fit one exception, whether the first says all that the other does, and
    more: a function deeper in the traceback, or more of the message.
    """
    if not (isinstance(one.symptom, Raises) and isinstance(other.symptom, Raises)):
        return False

    def depth(symptom: Raises) -> int:
        named = {*symptom.inside, *symptom.via}
        return max((n for n, name in enumerate(functions) if name in named), default=-1)

    def includes(wide: Raises, narrow: Raises) -> bool:
        patterns = (pattern_of([text]) for text in narrow.texts)
        return any(re.search(pattern, text) for pattern in patterns for text in wide.texts)

    ours, theirs = one.symptom, other.symptom
    if (
        not includes(ours, theirs)
        or depth(ours) < depth(theirs)
        or one.module.path == other.module.path
    ):
        return False
    if other.case_is_a_warning and not one.case_is_a_warning:
        return True
    # Where only one of them names a function, the other may be raised there just as well.
    return not includes(theirs, ours) or depth(ours) > depth(theirs) >= 0


def warned(known: Iterable[Known], seen: Observation) -> Sequence[tuple[Known, str]]:
    """Return the known warnings on a trial's file descriptor 2, each with its line."""
    warnings = (one for one in known if isinstance(one.symptom, Warns))
    return [(one, line) for one in warnings if (line := one.symptom.evidence(seen))]
