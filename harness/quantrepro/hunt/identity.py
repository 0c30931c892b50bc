"""What makes two findings one: their fingerprint, less what varies between graphs with one bug."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.runtimes import CPU
from quantrepro.hunt.special_cases import (
    SAME_IN_ANY_OPERATOR,
    SAME_MESSAGES,
    VARIANTS,
    WITHOUT_A_REASON,
    FailedGraph,
    key_in,
    unusual_options,
)
from quantrepro.judge.flaws import Cause, FlawKind

GREW, SILENCED = "grew", "silenced"

_SAYS_LITTLE = ("AttributeError", "IndexError", "KeyError", "TypeError")
_MAKES_OTHER_GRAPHS = ("TensorQuantOverrides", "BlockSize", "bits")


class Identity(NamedTuple):
    kind: str
    words: str
    """For its name."""
    rest: str = ""
    needs: frozenset[str] = frozenset()
    """What tells it from others where the failure says too little: operators, say."""
    variant: str = ""
    """What tells apart bugs that all the above have in common."""
    later: bool = False
    """Whether the hunt found another variant first. That one has the name without a variant."""

    @property
    def name(self) -> str:
        """The same in any hunt that finds it, and safe as the name of a folder."""
        words = re.findall("[a-z0-9]+", " ".join([self.kind.split()[0], self.words]).lower())
        digest = hashlib.sha256(repr((*self[:3], sorted(self.needs))).encode()).hexdigest()
        variant = re.findall("[a-z0-9]+", self.variant.lower()) if self.later else []
        return "-".join(["-".join(words[:6])[:60], digest[:6], *variant])

    def silenced(self) -> "Identity":
        """Return that of the same wrong numbers, where a baseline raises an error instead."""
        return self._replace(kind=SILENCED)

    def covers(self, other: "Identity") -> bool:
        """A fault whose attribute the judge has guessed stands for those where it could not."""
        less, more = (other, self) if self.kind == "wrong numbers" else (self, other)
        return self[:3] == other[:3] and self.variant == other.variant and less.needs <= more.needs


def identity_of(graph: FailedGraph, *, gate: bool = False) -> Identity:
    """A gate has no variants, since the name that its user has accepted stands for them all."""
    if graph.seen.runtime != CPU.name:
        found = _of_a_runtime(graph)
        return found._replace(words=f"{graph.seen.runtime} {found.words}")
    return _shared(graph)._replace(variant=(not gate and key_in(VARIANTS, graph)) or "")


def _of_a_runtime(graph: FailedGraph) -> Identity:
    """A kernel's fault is one bug, whichever quantizer wrote its node."""
    kind, traits = graph.fingerprint.kind, graph.seen.circumstances
    if graph.has_flaw:
        words = (
            graph.flaw.cause_name if graph.flaw.cause == Cause.SATURATION else graph.flaw.operator
        )
        return Identity(kind, words, variant="blocks" * ("block_size" in traits))
    found = _shared(graph)
    says_nothing = found.words.startswith(WITHOUT_A_REASON)
    return found._replace(needs=frozenset(graph.operators)) if says_nothing else found


def _shared(graph: FailedGraph) -> Identity:
    fingerprint, failure = graph.fingerprint, graph.seen.failure
    kind, type_, text = fingerprint.kind, fingerprint.type, fingerprint.text
    if graph.has_flaw:
        shared = key_in(SAME_IN_ANY_OPERATOR, graph)
        return Identity(kind, shared) if shared else _of_an_operator(graph)
    if kind == "option ignored":
        ignored = failure and failure.ignored
        return Identity(kind, type_, replace(ignored, reader="").name if ignored else text)
    if kind == "exception":
        for pattern, replacement in SAME_MESSAGES:
            text = pattern.sub(replacement, text)
        vague = type_ in _SAYS_LITTLE or not text
        return Identity(kind, text or f"{type_} {fingerprint.inside}", fingerprint.inside * vague)
    return Identity(kind, type_, fingerprint.inside, frozenset(graph.operators))


def identity_of_growth(operators: Iterable[str], recipe: Recipe) -> Identity:
    """For wrong numbers that are new in a candidate, whatever the judge calls them."""
    options, unusual = flat_options(recipe.options), unusual_options(recipe)
    where = " ".join(filter(None, [recipe.mode, options.get("quant_format")]))
    return Identity(GREW, where, needs=frozenset([*operators, *unusual]))


def _of_an_operator(graph: FailedGraph) -> Identity:
    flaw, odd = graph.flaw, graph.options_among(_MAKES_OTHER_GRAPHS)
    operator = re.sub(r"\w+(?=Normalization)|(?<=Conv)Transpose", "", flaw.operator)
    # Where the judge cannot tell, it mostly proves to be the quantizer.
    whose = FlawKind.QUANTIZER if flaw.kind == FlawKind.UNKNOWN else flaw.kind
    rest, parts = f"{graph.recipe.mode} {whose.value}", frozenset(filter(None, [flaw.part]))
    return Identity(graph.fingerprint.kind, odd[0] if odd else operator, rest, parts)
