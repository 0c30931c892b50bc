"""Whether a change of verdict lies in ORT's Python, in its native code or in a dependency."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from quantrepro.cases.causes import Cause, Change, Where
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import NoAnswer
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.stack import Stack
from quantrepro.trials.plan import Planned
from quantrepro.trials.runner import Runner
from quantrepro.why.bystanders import bystanders
from quantrepro.why.difference import Build, Difference, Patch
from quantrepro.why.experiments import Side, least_change, least_files
from quantrepro.why.minimizing import fewest

_DEPENDENCIES = ("onnx", "numpy", "protobuf", "ml-dtypes", "onnx-ir", "scipy", "sympy")
_BYSTANDERS = 20
_TELLING = {Verdict.REPRODUCED, Verdict.CLEAN}


class Question(NamedTuple):
    """Why some scenarios of a case do otherwise on one stack than on another."""

    module: CaseModule
    scenarios: Sequence[Scenario]
    before: Stack
    after: Stack
    thorough: bool = False
    """Whether a patch is tried on all the quick scenarios, and not just on the most alike."""


@dataclass(frozen=True)
class Explanation:
    module: CaseModule
    cause: Cause
    faulty: Stack
    patch: Patch | None = None
    """The least change that mends the faulty side."""
    undoing: Patch | None = None
    """Where none does, the least change that brings the bug to the other side."""
    harmed: str | None = None
    """A scenario that the patch breaks, if no patch was found that spares it."""


class Answer(NamedTuple):
    question: Question
    explanations: list[Explanation]
    unturned: dict[str, tuple[Verdict, Verdict]]
    """The scenarios that are not `reproduced` on one side and `clean` on the other."""
    seconds: float


class _Turn(NamedTuple):
    """A scenario on the side that has the bug, and on the side that has not."""

    faulty: Side
    sound: Side


class _Found(NamedTuple):
    where: Where
    patch: Patch | None = None
    undoing: Patch | None = None
    packages: tuple[str, ...] = ()
    harmed: str | None = None


def explain(runner: Runner, question: Question) -> Answer:
    """Both sides are run first, whatever the history says of them."""
    turns: dict[Change, list[_Turn]] = {}
    began, unturned = time.monotonic(), {}
    for scenario in question.scenarios:
        before, after = (
            Planned(question.module, scenario, base, overridden(base, scenario.dependencies))
            for base in (question.before, question.after)
        )
        verdicts = _verdict(runner, before), _verdict(runner, after)
        if {*verdicts} != _TELLING:
            unturned[scenario.name] = verdicts
        elif verdicts[0] == Verdict.REPRODUCED:
            turns.setdefault("fixed", []).append(_Turn(Side(runner, before), Side(runner, after)))
        else:
            turns.setdefault("broke", []).append(_Turn(Side(runner, after), Side(runner, before)))
    explanations = [
        _explanation(question, change, _harmless(found, sharing, question.thorough), sharing)
        for change, some in turns.items()
        for found, sharing in _causes(some)
    ]
    return Answer(question, explanations, unturned, time.monotonic() - began)


def _verdict(runner: Runner, trial: Planned) -> Verdict:
    result = runner.run(trial)
    if result.verdict == Verdict.ERROR or result.no_wheel:
        raise NoAnswer(f"{result.id} gave no answer: {result.detail}")
    return result.verdict


def _causes(turns: Sequence[_Turn]) -> Iterator[tuple[_Found, list[_Turn]]]:
    """Scenarios share a cause if one patch mends them all, or if they lead to the same answer."""
    if turns[1:] and (patch := _mending(turns)):
        yield _Found("python", patch), list(turns)
        return
    found: list[tuple[_Found, list[_Turn]]] = []
    for turn in turns:
        own = _cause_of(turn)
        alike = (sharing for other, sharing in found if _in_brief(other) == _in_brief(own))
        if sharing := next(alike, None):
            sharing.append(turn)
        else:
            found.append((own, [turn]))
    yield from found


def _in_brief(found: _Found) -> tuple[object, ...]:
    return found.where, found.packages, *(p and p.diff for p in (found.patch, found.undoing))


def _mending(turns: Sequence[_Turn], *, or_files: bool = False) -> Patch | None:
    difference = Difference(*(_joined(sides) for sides in zip(*turns, strict=True)))

    def mends(patch: Patch) -> bool:
        return all(turn.faulty.verdict_with(patch) == Verdict.CLEAN for turn in turns)

    patch = least_change(difference, difference.suspects, mends)
    return patch or (least_files(difference, mends) if or_files else None)


def _harmless(found: _Found, turns: Sequence[_Turn], thorough: bool) -> _Found:
    """While the patch breaks another scenario, search again for one that also keeps that clean."""
    faulty, sound = turns[0]
    facts = faulty.trial.module.history.facts.get(faulty.trial.scenario.name)
    bases = faulty.trial.base, sound.trial.base
    others = [
        _Turn(*(Side(faulty.runner, Planned(module, scenario, base, base)) for base in bases))
        for module, scenario in bystanders(facts, *bases)[: None if thorough else _BYSTANDERS]
    ]
    kept = list(turns)
    while found.patch and (harmed := next((o for o in others if _harms(found.patch, o)), None)):
        kept.append(harmed)
        if not (patch := _mending(kept, or_files=True)):
            trial = harmed.faulty.trial
            return found._replace(harmed=f"{trial.module.name}::{trial.scenario.name}")
        found = found._replace(patch=patch)
    return found


def _harms(patch: Patch, other: _Turn) -> bool:
    if other.faulty.verdict_with(patch) == Verdict.CLEAN:
        return False
    return all(side.verdict_with(Patch({}, [])) == Verdict.CLEAN for side in other)


def _joined(sides: Sequence[Side]) -> Build:
    return Build(sides[0].build.source, {call for side in sides for call in side.build.calls})


def _cause_of(turn: _Turn) -> _Found:
    faulty, sound = turn
    forward, back = Difference(faulty.build, sound.build), Difference(sound.build, faulty.build)

    def mends(patch: Patch) -> bool:
        return faulty.verdict_with(patch) == Verdict.CLEAN

    def breaks(patch: Patch) -> bool:
        return sound.verdict_with(patch) == Verdict.REPRODUCED

    if patch := least_change(forward, forward.suspects, mends):
        return _Found("python", patch)
    # Some other change may need the newer native code. The way back shows which ones matter.
    if undoing := least_change(back, back.suspects, breaks):
        places = {(edit.file, edit.scope.name) for edit in undoing.edits}
        suspects = [
            [e for e in some if (e.file, e.scope.name) in places] for some in forward.suspects
        ]
        if patch := least_change(forward, suspects, mends):
            return _Found("python", patch)
    if patch := least_files(forward, mends):
        return _Found("python", patch)
    if undoing := undoing or least_files(back, breaks):
        return _Found("python", undoing=undoing)
    with_other_python = (
        side.verdict_with(way.patch(edits)) == own
        for side, way, own in [(faulty, forward, Verdict.REPRODUCED), (sound, back, Verdict.CLEAN)]
        for edits in (way.with_needs(way.suspects[0]), way.whole_files)
    )
    return _native_or_dependency(turn) if any(with_other_python) else _Found("unknown")


def _native_or_dependency(turn: _Turn) -> _Found:
    """Give one side the other's packages. If it cannot run with those, try the other way."""
    faulty, sound = turn
    return (
        _with_packages_of(sound, faulty, Verdict.REPRODUCED)
        or _with_packages_of(faulty, sound, Verdict.CLEAN)
        or _Found("unknown")
    )


def _with_packages_of(other: Side, side: Side, own: Verdict) -> _Found | None:
    stacks = side.runner.engine.stacks
    ours, theirs = (stacks.get(each.trial.stack).packages for each in (side, other))
    differing = [name for name in _DEPENDENCIES if ours.get(name) != theirs.get(name)]

    def verdict_with(packages: Sequence[str]) -> Verdict:
        stack = overridden(side.trial.stack, {name: theirs.get(name) for name in packages})
        return side.runner.run(replace(side.trial, stack=stack)).verdict if packages else own

    if (verdict := verdict_with(differing)) not in _TELLING:
        return None
    if verdict == own:
        return _Found("native")
    packages = fewest(differing, lambda some: verdict_with(some) == verdict)
    return _Found("dependency", packages=tuple(packages))


def _explanation(
    question: Question, change: Change, found: _Found, turns: Sequence[_Turn]
) -> Explanation:
    least = found.patch or found.undoing
    cause = Cause(
        *(question.before.column, question.after.column, change, found.where),
        scenarios=tuple(turn.faulty.trial.scenario.name for turn in turns),
        files=tuple(least.files if least else ()),
        functions=tuple(least.functions if least else ()),
        lines=least.lines if least else 0,
        packages=found.packages,
    )
    faulty = turns[0].faulty.trial.base
    return Explanation(question.module, cause, faulty, found.patch, found.undoing, found.harmed)
