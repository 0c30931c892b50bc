"""From a lead to a finding: reducing it, and seeing it again in a fresh process."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import slowdown
from quantrepro.guest.check_options import NO_ERROR_LIMIT
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.batches import HANG_SECONDS
from quantrepro.hunt.graph_outcomes import GraphOutcome, fails_aloud, graph_outcome
from quantrepro.hunt.growth import LEAST_GROWTH, grows_steadily, growth_of
from quantrepro.hunt.identity import Identity, identity_of, identity_of_growth
from quantrepro.hunt.leads import Lead
from quantrepro.hunt.special_cases import FailedGraph, modes_in
from quantrepro.hunt.trying import holds_for_other_numbers
from quantrepro.judge.figures import RELATIVE_ERROR
from quantrepro.judge.fingerprint import Fingerprint, failure_of, trouble_of
from quantrepro.judge.observation import Observation, Stage
from quantrepro.reduce import dropping, passes, shrinking
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.pinning import portable
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.search import Predicate, Search
from quantrepro.reduce.storage import reproducer_of
from quantrepro.reduce.target import Target
from quantrepro.stacks.stack import Stack

_MOST_SECONDS = 40
"""For reducing one lead."""
_SURE_HANG_SECONDS = 20
_FRESH_RUNS_IN_A_GATE = 3
"""On each side, or a failure that comes and goes on both would pass for a new one."""
_SURE_GROWTH = 3
"""From here on it is enough that the judge finds a fault on the candidate alone."""
_OPTIONS_FIRST = (dropping.drop_options, *passes.BOLD)
_KEEPING_SIZES = tuple(each for each in passes.THOROUGH if each is not shrinking.shrink_dimensions)


class Confirmed(NamedTuple):
    reproducer: Reproducer
    fingerprint: Fingerprint
    identity: Identity
    seen: Observation
    reduced: bool
    baseline_error: float | None = None
    holds: Predicate | None = None
    """Whether a reproducer with other numbers is the same finding."""


def operators_in(reproducer: Reproducer) -> list[str]:
    names = (node.op_type for node in reproducer.model.graph.all_nodes())
    return [name for name in dict.fromkeys(names) if name != "Constant"]


@dataclass
class Confirmer:
    engine: Engine
    stack: Stack
    baseline: Stack | None
    hurried: bool = False
    """Set after Ctrl-C: nothing is reduced, and only a gate still confirms."""

    def confirm(self, lead: Lead) -> Confirmed | None:
        if lead.silenced and self.baseline:
            return self._silenced(lead, self.baseline)
        graph, recipe = lead.plan.build().graph, _checking(lead.recipe, lead.fingerprint)
        start = reproducer_of(graph.model, Path(), graph.batches, recipe)
        if self.hurried and not self.baseline:
            return Confirmed(_given_time(start), lead.fingerprint, lead.identity, lead.seen, False)
        if lead.growth is None:
            if not (self.baseline or holds_for_other_numbers(self.engine, self.stack, lead)):
                return None
            return self._failure(start, lead.fingerprint, lead.seen.stage)
        assert self.baseline
        steady = grows_steadily(self.engine, self.stack, self.baseline, lead.plan)
        if steady or lead.growth >= _SURE_GROWTH:
            seen = Observer(self.engine, self.stack, None).candidate(start)
            fault = failure_of(seen) if graph_outcome(seen) == GraphOutcome.FAILED else None
            if fault and (confirmed := self._failure(start, fault, seen.stage)):
                return confirmed
        return self._growth(start, lead) if steady else None

    def _silenced(self, lead: Lead, baseline: Stack) -> Confirmed | None:
        """The error may have hidden an old bug, which the baseline shows too once it is reduced."""
        found = None if self.hurried else replace(self, baseline=None).confirm(lead)
        before = found and Observer(self.engine, baseline, None).candidate(found.reproducer)
        if not (found and before and fails_aloud(before)):
            return None
        return found._replace(identity=found.identity.silenced())

    def _failure(
        self, start: Reproducer, fingerprint: Fingerprint, stage: Stage
    ) -> Confirmed | None:
        new, old = self._observers(diagnose=fingerprint.kind == "wrong numbers")
        new.other_shape = stage not in (Stage.QUANTIZE, Stage.LOAD)
        first, on_cpu = new.candidate(start), Observer(self.engine, self.stack.on_cpu, None)
        on_cpu.diagnose = False
        target = Target(fingerprint, first, None, None)

        def shows(seen: Observation) -> bool:
            if graph_outcome(first) == GraphOutcome.FAILED or not old:
                return target.shows(seen) and graph_outcome(seen) != GraphOutcome.DOUBTFUL
            return trouble_of(seen) == fingerprint  # a refusal, say, where the baseline has none

        def fails_elsewhere(candidate: Reproducer) -> bool:
            return fails_aloud(on_cpu.candidate(candidate)) or bool(new.in_float(candidate).ending)

        def holds(candidate: Reproducer, fresh: bool = False) -> bool:
            return shows(new.candidate(candidate, fresh=fresh)) and not (
                (old and old.candidate(candidate, fresh=fresh).trouble)
                or (self.stack.runs_on and fails_elsewhere(candidate))
            )

        if not holds(start):
            return None
        best = _given_time(self._reduced(start, holds, new))
        if not (seen := self._again(best, new, old, shows)):
            return None
        operators, recipe = operators_in(best), best.recipe
        if old and new.diagnose:
            identity = identity_of_growth(operators, recipe)
        else:
            opset, reduced = best.model.opset_imports[""], not self.hurried
            modes = modes_in(ir.to_proto(best.model))
            graph = FailedGraph(fingerprint, seen, operators, recipe, opset, reduced, modes)
            identity = identity_of(graph, gate=bool(old))
        return Confirmed(best, fingerprint, identity, seen, not self.hurried, holds=holds)

    def _growth(self, start: Reproducer, lead: Lead) -> Confirmed | None:
        """The finding gets a tolerance that lies between the two errors."""
        new, old = self._observers(diagnose=False)
        assert old
        assert lead.growth
        least = max(LEAST_GROWTH, min(lead.growth**0.7, _SURE_GROWTH))

        def holds(candidate: Reproducer) -> bool:
            return (growth_of(new.candidate(candidate), old.candidate(candidate)) or 0) >= least

        start = replace(start, recipe=replace(start.recipe, tolerance=NO_ERROR_LIMIT))
        if not holds(start):
            return None
        best = self._reduced(start, holds, new, keep_sizes=True)
        after, before = (side.candidate(best).measured[RELATIVE_ERROR] for side in (new, old))
        between = float(f"{math.sqrt(after * max(before, after / 100)):.3g}")
        best = replace(best, recipe=replace(best.recipe, tolerance=between))
        if not (
            seen := self._again(best, new, old, lambda seen: failure_of(seen) == lead.fingerprint)
        ):
            return None
        identity = identity_of_growth(operators_in(best), best.recipe)
        return Confirmed(best, lead.fingerprint, identity, seen, not self.hurried, before)

    def _observers(self, *, diagnose: bool) -> tuple[Observer, Observer | None]:
        """Both are judged alike, or a fault that they share would pass for the candidate's."""
        new = Observer(self.engine, self.stack, None)
        old = Observer(self.engine, self.baseline, None) if self.baseline else None
        for observer in filter(None, (new, old)):
            observer.diagnose = diagnose
        return new, old

    def _reduced(
        self, start: Reproducer, holds: Predicate, observer: Observer, *, keep_sizes: bool = False
    ) -> Reproducer:
        """Rounding is all luck on a few numbers, so a mere growth must `keep_sizes`."""

        def unless_hurried(candidate: Reproducer) -> bool:
            if self.hurried:
                raise TimeoutError
            return holds(candidate)

        with Search(start, unless_hurried, observer.trace) as search, suppress(TimeoutError):
            search.deadline = time.monotonic() + _MOST_SECONDS * slowdown()
            search.run(_OPTIONS_FIRST, _KEEPING_SIZES if keep_sizes else passes.THOROUGH)
            portable(
                search.best.recipe, (), lambda r: search.attempt(replace(search.best, recipe=r))
            )
        return search.best

    def _again(
        self,
        best: Reproducer,
        new: Observer,
        old: Observer | None,
        shows: Callable[[Observation], bool],
    ) -> Observation | None:
        """Return what a fresh process shows, as long as that is the finding each time."""
        for _ in range(_FRESH_RUNS_IN_A_GATE if old and not self.hurried else 1):
            seen = new.candidate(best, fresh=True)
            if not shows(seen) or (old and old.candidate(best, fresh=True).trouble):
                return None
        return seen


def _checking(recipe: Recipe, fingerprint: Fingerprint) -> Recipe:
    """Return the recipe with the check that shows this failure."""
    if fingerprint.kind == "hang":
        return replace(recipe, seconds=HANG_SECONDS / 2 * slowdown())
    if fingerprint.kind == "option ignored" and not recipe.option_that_must_change_output:
        return replace(recipe, option_to_verify=fingerprint.type)
    return recipe


def _given_time(reproducer: Reproducer) -> Reproducer:
    """Use a short timeout to reduce a hang, and 20 s to confirm it."""
    seconds = reproducer.recipe.seconds and _SURE_HANG_SECONDS * slowdown()
    return replace(reproducer, recipe=replace(reproducer.recipe, seconds=seconds))
