"""Following the leads side by side, and merging those that prove to be one."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from quantrepro.core.progress import Update
from quantrepro.hunt.confirming import Confirmed, Confirmer
from quantrepro.hunt.identity import GREW, Identity
from quantrepro.hunt.leads import Lead, Leads

_MOST_FALSE_GROWTHS = 60
"""After so many that were luck, the weaker ones are not worth trying."""
_WIDESPREAD = 3
"""So many findings of a growth under one quantizer are taken for one change."""


@dataclass(eq=False)
class ConfirmedFinding:
    confirmed: Confirmed
    identity: Identity
    graphs: int = 0


class Collector:
    """Leads are taken in order, so the number of jobs changes nothing. A run can be resumed."""

    def __init__(self, confirmer: Confirmer, leads: Leads) -> None:
        self.findings: list[ConfirmedFinding] = []
        self.unconfirmed = 0
        """The failures that did not show again. Growths that were luck are not among them."""
        self._confirmer, self._counts, self._total = confirmer, leads.counts, len(leads)
        self._waiting, self._false_growths = deque(leads), 0

    def run(self, jobs: int, update: Update) -> None:
        pool = ThreadPoolExecutor(jobs)
        running: dict[Identity, Future[Confirmed | None]] = {}
        try:
            while self._waiting:
                for leads in self._next(4 * jobs):
                    if leads[0].identity not in running:
                        running[leads[0].identity] = pool.submit(self._follow, leads)
                lead = self._waiting[0][0]
                self._take(lead, running.pop(lead.identity, None))
                self._waiting.popleft()
                update(self._total - len(self._waiting), self._total)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def open_leads(self) -> list[tuple[Lead, int]]:
        """Return the best lead of each failure that is yet to be followed, and its graphs."""
        firsts = (leads[0] for leads in self._next(len(self._waiting)))
        return [(lead, self._counts[lead.identity]) for lead in firsts if lead.growth is None]

    def _next(self, count: int) -> Iterator[list[Lead]]:
        ahead = (self._waiting[place] for place in range(min(count, len(self._waiting))))
        return (leads for leads in ahead if self._is_open(leads[0]))

    def _is_open(self, lead: Lead) -> bool:
        spent = lead.growth is not None and self._false_growths >= _MOST_FALSE_GROWTHS
        return not (spent or self._covering(lead.identity))

    def _covering(self, identity: Identity) -> ConfirmedFinding | None:
        return next((each for each in list(self.findings) if each.identity.covers(identity)), None)

    def _follow(self, leads: list[Lead]) -> Confirmed | None:
        for lead in leads[: None if leads[0].growth is None else 1]:
            if self._is_open(lead) and (confirmed := self._confirmer.confirm(lead)):
                return confirmed
        return None

    def _take(self, lead: Lead, future: Future[Confirmed | None] | None) -> None:
        found = self._covering(lead.identity)
        if future and self._is_open(lead):
            if confirmed := future.result():
                found = self._covering(confirmed.identity) or self._add(confirmed)
            elif lead.growth is None:
                self.unconfirmed += 1
            else:
                self._false_growths += 1
        if found:
            found.graphs += self._counts[lead.identity]

    def _add(self, confirmed: Confirmed) -> ConfirmedFinding:
        """A finding takes the place of those that need all that it needs, and more."""
        found = ConfirmedFinding(confirmed, confirmed.identity)
        alike = [each for each in self.findings if each.identity[:3] == found.identity[:3]]
        if found.identity.kind == GREW and len(alike) + 1 >= _WIDESPREAD:
            found = ConfirmedFinding(alike[0].confirmed, found.identity._replace(needs=frozenset()))
        covered = [each for each in alike if found.identity.covers(each.identity)]
        found.graphs = sum(each.graphs for each in covered)
        if any(each.identity.name == found.identity.name for each in alike if each not in covered):
            found.identity = found.identity._replace(later=True)
        self.findings = [*(each for each in self.findings if each not in covered), found]
        return found
