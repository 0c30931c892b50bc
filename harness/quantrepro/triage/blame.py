"""Which package a change between two stacks follows, found by swapping packages between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from itertools import pairwise

from quantrepro.core.columns import Column
from quantrepro.stacks.derived import overridden
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.trial import TriageTrial

ORT = "onnxruntime"
_SUSPECTS = ("onnx", "numpy", "protobuf")
_MOST_BOUNDARIES = 8


class Effect(Enum):
    """What a stack does with the other's version of some packages."""

    STAYS = auto()
    MOVES = auto()
    """It now does what the other does."""
    DIFFERS = auto()
    UNTESTED = auto()
    """The mixture cannot be installed or imported, or gave no answer."""


@dataclass(frozen=True)
class Swap:
    packages: tuple[str, ...]
    effects: tuple[Effect, Effect]
    """On the older side and on the newer."""


@dataclass
class Blame:
    before: TriageTrial
    after: TriageTrial
    stable: bool = True
    """Whether both did the same when run again."""
    swaps: list[Swap] = field(default_factory=list)
    follows: tuple[str, ...] = ()
    """Empty where the swaps do not decide."""


def blame_boundaries(experiment: Experiment, verdicts: Verdicts) -> Iterator[Blame]:
    """Yield what the symptom follows, at each of the last places where it comes or goes."""
    if not verdicts.main_symptom:
        return
    example = verdicts.example(verdicts.main_symptom)
    if example.seen.too_new or (example.failure and example.failure.origin.missing):
        return  # the cause is known
    pairs = boundaries(verdicts)[-_MOST_BOUNDARIES:]
    if experiment.request.options.deps == "today":
        base = next(stack for stack in experiment.request.stacks if stack.column == example.column)
        label = Column(f"{example.column} as of its day")
        then = experiment.trial(label, experiment.stack_of_its_day(base))
        if (then.failed or then.passed) and not then.same_as(example):
            pairs.insert(0, (then, replace(example, column=Column(f"{example.column} today"))))
    suspects = list(dict.fromkeys([*_SUSPECTS, *experiment.added_packages]))
    for before, after in pairs:
        with experiment.engine.progress(f"Comparing {before.column} with {after.column}"):
            found = blame(experiment, before, after, suspects)
        yield found


def boundaries(verdicts: Verdicts) -> list[tuple[TriageTrial, TriageTrial]]:
    """Return the neighbours between which a symptom comes or goes, where both passed or failed."""
    shown = {column for symptom in verdicts.symptoms for column in symptom.columns}
    return [
        (before, after)
        for before, after in pairwise(verdicts.trials.values())
        if {before.column, after.column} & shown
        and verdicts.failure_on(before.column) is not verdicts.failure_on(after.column)
        and all(side.failed or side.passed for side in (before, after))
    ]


def blame(
    experiment: Experiment, before: TriageTrial, after: TriageTrial, suspects: Sequence[str]
) -> Blame:
    swap = partial(_swap, experiment, before, after)
    if swap(()).effects != (Effect.STAYS, Effect.STAYS):
        return Blame(before, after, stable=False)
    versions = {p: (before.packages.get(p), after.packages.get(p)) for p in suspects}
    differing = tuple(p for p, (old, new) in versions.items() if old and new and old != new)
    swaps = [swap(differing)] if differing else []
    if len(differing) > 1 and swaps[0].effects != (Effect.STAYS, Effect.STAYS):
        for package in differing:
            swaps.append(swap((package,)))
            if swaps[-1].effects == (Effect.MOVES, Effect.MOVES):
                break
    same_release = (before.stack.ort, before.stack.origin) == (after.stack.ort, after.stack.origin)
    follows = decide(swaps)
    return Blame(before, after, True, swaps, () if same_release and ORT in follows else follows)


def decide(swaps: Sequence[Swap]) -> tuple[str, ...]:
    """`swaps` has all the packages that differ together, and then, if need be, each by itself."""
    if not swaps:
        return (ORT,)
    together, singly = swaps[0], swaps[1:]
    moving = [swap for swap in singly if Effect.MOVES in swap.effects]
    if moving or Effect.MOVES in together.effects:
        packages = tuple(p for swap in moving or [together] for p in swap.packages)
        # A side that keeps its outcome with all the other's packages owes it to ORT as well.
        return (*packages, ORT) if Effect.STAYS in together.effects else packages
    harmless = [_harmless(swap) for swap in swaps]
    return (ORT,) if harmless[0] or (singly and all(harmless[1:])) else ()


def _harmless(swap: Swap) -> bool:
    return Effect.STAYS in swap.effects and Effect.DIFFERS not in swap.effects


def _swap(
    experiment: Experiment, before: TriageTrial, after: TriageTrial, packages: tuple[str, ...]
) -> Swap:
    sides = [(before, after), (after, before)]
    stacks = (
        (own.column, overridden(own.stack, {p: other.packages[p] for p in packages}))
        for own, other in sides
    )
    mixed = {trial.column: trial for trial in experiment.trials(stacks)}
    older, newer = (_effect(mixed[own.column], own, other) for own, other in sides)
    return Swap(packages, (older, newer))


def _effect(mixed: TriageTrial, own: TriageTrial, other: TriageTrial) -> Effect:
    if mixed.same_as(own):
        return Effect.STAYS
    if mixed.same_as(other):
        return Effect.MOVES
    failure = mixed.seen.failure
    importing = failure and "<module>" in failure.functions[-3:] and not failure.origin.statement
    ran = mixed.passed or (mixed.failed and not importing)
    return Effect.DIFFERS if ran else Effect.UNTESTED
