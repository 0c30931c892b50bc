"""The search: foretell from the tries so far which plan is the smallest to pass, and try that.

The survey gives each plan a harm, and a try gives it a strain. The two are nearly in proportion, so
one try tells much about all the other plans, and a few tries find the edge.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from quantrepro.judge.observation import Stage
from quantrepro.judge.sites import Survey
from quantrepro.search.attempts import Attempt
from quantrepro.search.changes import Change
from quantrepro.search.families import families_for
from quantrepro.search.families.family import Family, Level
from quantrepro.search.families.weight_blocks import WeightBlocks
from quantrepro.search.plans import Plan, ladder
from quantrepro.search.targets import Target
from quantrepro.search.workbench import Workbench, check_slip

AS_SMALL = 1.03
"""Within this factor two files count as equally small, and the faster one is the better."""
_AIM = 0.8
"""The strain that a plan is chosen for, which leaves room for data that the search does not see."""
_CAUTION = 0.75
_SLUGGISH = 2.0
"""A plan that is expected to take this many times the float model's time is the last resort."""
_MUCH_FASTER = 0.8
_BRIEF = 0.3
"""The seconds of screening under which one run says too little of a model's time."""
_FOUR_BITS = frozenset({Level.FOUR_BIT_BLOCKS, Level.FOUR_BIT_TABLE})


class OutOfTime(Exception):
    pass


class Search:
    def __init__(
        self,
        bench: Workbench,
        survey: Survey,
        targets: Sequence[Target],
        modes: Sequence[str],
        *,
        report: Callable[["Search"], None] = lambda _: None,
        deadline: float = math.inf,
        times: bool = True,
    ) -> None:
        """`report` is called after each try. `deadline` is a time on the monotonic clock."""
        self.bench, self.targets, self.attempts = bench, targets, list[Attempt]()
        self._report, self._deadline = report, deadline
        self._bounds = {t.name: t.bound for t in sorted(targets, key=lambda t: -t.bound)}
        self._timed = "time" in self._bounds or (times and survey.seconds < _BRIEF)
        self._families = families_for(survey, modes, bench.external)
        self._unusable: dict[str, frozenset[Level]] = dict.fromkeys(modes, frozenset())
        """For each method, the levels at which this release fails on this model."""
        self._plans = self._all_plans()
        self._harder = 1.0
        """How much more strain the data that confirms has shown than the data that screens."""
        self._screened: dict[Attempt, float] = {}

    @property
    def has_plans(self) -> bool:
        return bool(self._plans)

    @property
    def best(self) -> Attempt | None:
        """The smallest that meets the targets or, of those about as small, the fastest."""
        passing = [
            each
            for each in self.attempts
            if each.passes and (self._harder == 1 or self._strain(each) <= 1)
        ]
        passing = [each for each in passing if not _is_sluggish(each)] or passing
        smallest = min((each.size for each in passing), default=0)
        near = (each for each in passing if each.size <= AS_SMALL * smallest)
        return min(near, key=lambda each: each.time, default=None)

    @property
    def nearest(self) -> Attempt | None:
        return min((a for a in self.attempts if a.quality), key=lambda a: a.shortfall, default=None)

    def suggest(self, changes: Iterable[Change]) -> None:
        """Try recipes that a flaw or a known case calls for."""
        for change in changes:
            if all(change.recipe != each.change.recipe for each in self.attempts):
                self._try(change, None)

    def explore(self, tries: int, *, until_one_passes: bool = False) -> None:
        """Raises `OutOfTime` at the deadline. A try that fails at once is not counted."""
        while tries > 0 and not (until_one_passes and self.best) and (plan := self._next_plan()):
            attempt = self._try(Change(plan.title, plan.recipe), plan)
            is_refused = attempt.outcome.seen.unsupported or attempt.outcome.stack.runs_on
            tries -= bool(attempt.quality or not is_refused)
            if not attempt.quality:
                self._give_up_on(plan)

    def reject(self, attempt: Attempt, why: str) -> None:
        """Note that it was not confirmed. Its outcome may be that of the data that confirms."""
        attempt.rejection = why
        if attempt.quality and any(target.is_of_quality for target in attempt.missed):
            self._harder = max(self._harder, 1.01, attempt.strain / self._screened[attempt])
        elif attempt.plan and not attempt.quality:
            self._give_up_on(attempt.plan)

    def _try(self, change: Change, plan: Plan | None) -> Attempt:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        bench = self.bench
        with bench.engine.progress(f"Trying {change.in_brief or change.text}"):
            outcome, folder = bench.screen(
                change.recipe, self._timed, left if left < math.inf else None
            )
        if outcome.seen.over_budget and time.monotonic() >= self._deadline:
            raise OutOfTime
        attempt = Attempt(change, plan, self.targets, bool(bench.screening_check), outcome, folder)
        if outcome.seen.stage == Stage.CHECK and outcome.seen.no_answer:
            raise check_slip(outcome)
        self.attempts.append(attempt)
        self._screened[attempt] = attempt.strain
        self._report(self)
        return attempt

    def _all_plans(self) -> list[Plan]:
        size = self.bench.float_size
        ladders = (ladder(family, size, self._unusable[family.mode]) for family in self._families)
        return [plan for each in ladders for plan in each]

    def _give_up_on(self, plan: Plan) -> None:
        """Blame the newest of its levels that has not worked yet, or else its whole family."""
        mode = plan.family.mode
        worked = [a.plan for a in self._measured() if a.plan and a.plan.family.mode == mode]
        known = {Level.FLOAT, *(level for each in worked for level in each.levels)}
        if new := [level for level in Level if level in plan.levels and level not in known]:
            self._unusable[mode] |= {new[-1]}
        if not new or new[-1] in (Level.EIGHT_BITS, Level.EIGHT_BIT_TABLE):
            self._unusable[mode] -= {Level.EIGHT_BITS}
            self._families.remove(plan.family)
        self._plans = self._all_plans()

    def _next_plan(self) -> Plan | None:
        tried = {(a.plan.family.title, a.plan.choices) for a in self.attempts if a.plan}
        plans = [plan for plan in self._plans if (plan.family.title, plan.choices) not in tried]
        within = [plan for plan in plans if self._is_within_bounds(plan)]
        if not self._measured():
            return self._first_plan(within or plans)
        if best := self.best:
            return self._smallest_to_pass([p for p in within if self._would_beat(p, best)])
        if plan := self._smallest_to_pass(within) or self._most_accurate(within):
            return plan
        # To say how near it came, find what the quality would cost.
        accurate = any(attempt.is_accurate for attempt in self.attempts)
        return None if accurate else self._smallest_to_pass(plans) or self._most_accurate(plans)

    def _first_plan(self, plans: Sequence[Plan]) -> Plan | None:
        """Start at 8 bits, which often pass, and so soon leave something to fall back on."""
        eight = [plan.size for plan in plans if _FOUR_BITS.isdisjoint(plan.levels)]
        plans = [plan for plan in plans if plan.time <= _SLUGGISH] or plans
        near = [plan for plan in plans if plan.size <= 1.06 * min(eight, default=math.inf)] or plans
        if "time" in self._bounds:
            return min(near, key=lambda plan: (round(plan.time, 2), plan.harm), default=None)
        if near and isinstance(near[0].family, WeightBlocks):  # whose rungs are all about as fast
            blocks = (plan for plan in near if isinstance(plan.family, WeightBlocks))
            return min(blocks, key=lambda plan: plan.harm)
        return near[0] if near else None

    def _smallest_to_pass(self, plans: Sequence[Plan]) -> Plan | None:
        failures = 0 if self.best else sum(not each.is_accurate for each in self._measured())
        aim = _AIM * _CAUTION ** max(0, failures - 1)
        sizes = {plan: self._size_of(plan) for plan in plans if self._strain_of(plan) <= aim}
        sizes = {plan: size for plan, size in sizes.items() if plan.time <= _SLUGGISH} or sizes
        smallest = min(sizes.values(), default=0)
        near = [plan for plan, size in sizes.items() if size <= AS_SMALL * smallest]
        fastest = min((plan.time for plan in near), default=0)
        return min(
            (p for p in near if p.time <= 1.02 * fastest), key=sizes.__getitem__, default=None
        )

    def _most_accurate(self, plans: Sequence[Plan]) -> Plan | None:
        """Return the plan of least strain, if it promises clearly less than was seen of such."""
        plan = min(plans, key=self._strain_of, default=None)
        widest = max((self._size_of(each) for each in plans), default=0)
        alike = [a for a in self._measured() if a.size <= widest and not a.is_accurate]
        least = min(map(self._strain, alike), default=math.inf)
        return plan if plan and self._strain_of(plan) < _AIM * least else None

    def _would_beat(self, plan: Plan, best: Attempt) -> bool:
        if (plan.time > _SLUGGISH) != _is_sluggish(best):
            return _is_sluggish(best)
        size = self._size_of(plan)
        faster = best.plan and plan.time < _MUCH_FASTER * best.plan.time
        return size * AS_SMALL < best.size or bool(faster and size <= AS_SMALL * best.size)

    def _is_within_bounds(self, plan: Plan) -> bool:
        if self._size_of(plan) > self._bounds.get("size", math.inf):
            return False
        tries = ((a.plan, a) for a in self._measured() if a.plan)
        kin = [pair for pair in tries if type(pair[0].family) is type(plan.family)]
        near = min(kin, key=lambda pair: abs(pair[0].time - plan.time), default=None)
        # Until a kind of family has been timed, its times are only guesses.
        expected = near[1].time * plan.time / max(near[0].time, 0.01) if near else plan.time / 1.5
        return expected <= self._bounds.get("time", math.inf)

    def _size_of(self, plan: Plan) -> float:
        """Return its expected size, corrected by how the nearest try's came out."""
        kin = [
            (a.plan, a)
            for a in self._measured()
            if a.plan and a.plan.family.mode == plan.family.mode
        ]
        near = min(kin, key=lambda pair: abs(pair[0].size - plan.size), default=None)
        return plan.size + (near[1].size - near[0].size if near else 0)

    def _strain_of(self, plan: Plan) -> float:
        """Interpolate between tries of its family, or else scale the nearest try's strain."""
        family = plan.family
        points = [(p.harm, self._strain(attempt)) for p, attempt in self._kin(family)]
        below = max((point for point in points if point[0] <= plan.harm), default=None)
        above = min((point for point in points if point[0] > plan.harm), default=None)
        if below and above:
            share = math.log(plan.harm / below[0]) / math.log(above[0] / below[0])
            return float(below[1] ** (1 - share) * above[1] ** share)
        if not points:
            tries = [(a.plan, self._strain(a)) for a in self._measured() if a.plan]
            alike = [(p, s) for p, s in tries if type(p.family) is type(family)]
            telling = [(p, s) for p, s in tries if p.family.foretells_others]
            points = [(p.harm, strain) for p, strain in alike or telling]
        if not points:
            return _AIM / 2
        harm, strain = min(points, key=lambda point: abs(math.log(point[0] / plan.harm)))
        return strain * plan.harm / harm

    def _strain(self, attempt: Attempt) -> float:
        return attempt.strain * (1 if attempt.rejection else self._harder)

    def _measured(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.plan and attempt.quality]

    def _kin(self, family: Family) -> list[tuple[Plan, Attempt]]:
        return [(a.plan, a) for a in self._measured() if a.plan and a.plan.family is family]


def _is_sluggish(attempt: Attempt) -> bool:
    """It goes by the plan, so that noise in a time does not decide which file is saved."""
    return bool(attempt.plan and attempt.plan.time > _SLUGGISH)
