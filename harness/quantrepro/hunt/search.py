"""The search: batches of plans, tried side by side and read in order."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from quantrepro.core.progress import Update
from quantrepro.hunt.graph_outcomes import GraphOutcome
from quantrepro.hunt.leads import Leads
from quantrepro.hunt.plans import Plan
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import Attempted

TryPlans = Callable[[Sequence[Plan], float | None], list[Attempted]]

_LEAST_BATCH, _MOST_BATCH = 40, 120
"""A new worker costs as much as ten graphs. Small batches come first, to share out a short hunt."""
_LEAST_LAG, _MOST_LAG = 4, 128


@dataclass
class SearchResults:
    """What a search has come to so far."""

    fates: Counter[GraphOutcome] = field(default_factory=Counter)
    differing: int = 0
    """The graphs that the baseline quantized otherwise."""
    repaired: Counter[str] = field(default_factory=Counter)
    """The graphs on which the candidate does better, by what is wrong on the baseline."""
    leads: Leads = field(default_factory=Leads)
    sequence: str = ""
    """A digest of the plans that were tried, in their order."""
    seconds: float = 0

    def add(self, results: Sequence[Attempted]) -> None:
        for each in results:
            self.fates[each.fate] += 1
            self.differing += each.differs
            self.repaired.update(filter(None, [each.repair]))
            self.sequence = hashlib.sha256(f"{self.sequence}{each.plan}".encode()).hexdigest()[:16]
            if each.lead:
                self.leads.add(each.lead)


def search(
    so_far: SearchResults,
    steering: Steering,
    try_plans: TryPlans,
    *,
    seconds: float | None,
    graphs: int | None,
    jobs: int,
    update: Update,
) -> None:
    """Fill `so_far` until one of the limits is reached, so that Ctrl-C leaves it whole.

    A batch is planned from the outcomes of all batches that lie a fixed way before it, and of no
    others. So neither the number of jobs nor their timing changes the sequence.
    """
    began, limit, planned, number, learnt = time.time(), seconds or 0, 0, 0, 0
    until = began + seconds if seconds else None
    running: deque[Future[list[Attempted]]] = deque()
    unlearnt: deque[list[tuple[Plan, bool]]] = deque()

    def read() -> None:
        so_far.add(results := running[0].result())
        running.popleft()
        unlearnt.append([(r.plan, r.fate != GraphOutcome.PASSED or bool(r.lead)) for r in results])
        so_far.seconds = time.time() - began
        update(*((so_far.fates.total(), graphs) if graphs else (min(so_far.seconds, limit), limit)))

    pool = ThreadPoolExecutor(jobs)
    try:
        while planned != graphs and not (until and time.time() > until):
            while learnt < number - _lag(number):
                if not unlearnt:
                    read()
                steering.learn(unlearnt.popleft())
                learnt += 1
            count = min(_LEAST_BATCH + 8 * number, _MOST_BATCH)
            count = min(count, graphs - planned) if graphs else count
            running.append(
                pool.submit(try_plans, [steering.next_plan() for _ in range(count)], until)
            )
            planned, number = planned + count, number + 1
            while running and (running[0].done() or len(running) > 2 * jobs + _LEAST_LAG):
                read()
        while running:
            read()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _lag(number: int) -> int:
    """Return how many batches may be under way. It grows, so that many cores are soon busy."""
    return min(max(number // 4, _LEAST_LAG), _MOST_LAG)
