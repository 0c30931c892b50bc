"""A hunt's results as data. `docs/formats.md` explains the fields."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

import msgspec

from quantrepro.guest.runtimes import CPU
from quantrepro.hunt.graph_outcomes import GraphOutcome
from quantrepro.stacks.runtimes import after_runtime

KINDS = ("wrong numbers", "option ignored", "crash", "hang", "exception")
"""In the order of the page: what is silent comes first."""


class Finding(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    name: str
    kind: str
    detail: str
    operators: list[str]
    known: list[str]
    model: str
    """The path of its small.onnx."""
    call: str
    ort: list[str]
    graphs: int
    reduced: bool
    baseline: str | None = None
    new: bool = False
    accepted: bool = False
    trigger: str | None = None
    also: list[str] = []
    written_by: str | None = None
    runtime: str = CPU.name

    @property
    def writer_in_words(self) -> list[str]:
        file, _, function = (self.written_by or "").rpartition(":")
        return [f"`{function}` in `{file}` wrote the faulty node."] if function else []


class Searched(msgspec.Struct, kw_only=True):
    """One seed on one release."""

    ort: str
    baseline: str | None
    seed: int
    cpu: str
    seconds: float
    fates: dict[str, int]
    """How many graphs had each `GraphOutcome`, by its name in small letters."""
    differing: int
    unconfirmed: int
    lacking: list[str]
    sequence: str
    interrupted: bool
    repaired: dict[str, int] = {}
    runtime: str = CPU.name

    @property
    def where(self) -> str:
        return after_runtime(self.runtime, self.ort)

    @property
    def judged(self) -> int:
        """The graphs that were quantized, run and compared to the end."""
        ended = (GraphOutcome.PASSED, GraphOutcome.COLLAPSED, GraphOutcome.DOUBTFUL)
        return sum(self.fates.get(fate.name.lower(), 0) for fate in ended)


class Hunted(msgspec.Struct, kw_only=True):
    """hunt.json, from which the page is drawn and shards are merged."""

    format: Literal[1] = 1
    searches: list[Searched] = []
    findings: list[Finding] = []

    @property
    def is_gate(self) -> bool:
        return any(each.baseline for each in self.searches)

    @property
    def blocking(self) -> list[Finding]:
        return [each for each in self.findings if each.new and not each.accepted]


def joined(hunts: Sequence[Hunted]) -> Hunted:
    findings = merged(finding for each in hunts for finding in each.findings)
    return Hunted(searches=[s for each in hunts for s in each.searches], findings=findings)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Return the smallest finding of each name, trigger or known bug, in the page's order."""
    each = _grouped(findings, lambda one: one.name)
    each = _grouped(each, lambda one: (one.trigger, *one.known) if one.trigger else one.name)
    each = _grouped(
        each, lambda one: (one.runtime, *one.known) if one.known and not one.new else one.name
    )
    return sorted(each, key=lambda one: (KINDS.index(one.kind), bool(one.known), one.name))


def _grouped(findings: Iterable[Finding], key: Callable[[Finding], Hashable]) -> list[Finding]:
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(key(finding), []).append(finding)
    return list(map(_as_one, groups.values()))


def _rank(one: Finding) -> tuple[int, ...]:
    """Lower stands better for its duplicates."""
    return not one.new, not one.reduced, KINDS.index(one.kind), len(one.operators), -one.graphs


def _as_one(alike: Sequence[Finding]) -> Finding:
    best = min(alike, key=_rank)
    releases = [release for each in (best, *alike) for release in each.ort]
    return msgspec.structs.replace(
        best,
        also=list(
            dict.fromkeys(
                [
                    *(d for each in alike for d in each.also),
                    *(each.detail for each in alike if each.name != best.name),
                ]
            )
        ),
        ort=list(dict.fromkeys(releases)),
        graphs=sum(each.graphs for each in alike),
        accepted=all(each.accepted for each in alike if each.new) and best.new,
    )
