"""The findings of one search so far, each with its files in a scratch folder."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

from msgspec.structs import replace

from quantrepro.engine.engine import Engine
from quantrepro.hunt.collecting import ConfirmedFinding
from quantrepro.hunt.confirming import Confirmed, Confirmer
from quantrepro.hunt.findings import Finding
from quantrepro.hunt.identity import Identity
from quantrepro.hunt.leads import Lead
from quantrepro.hunt.writing import write_finding
from quantrepro.known.symptoms import Known
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.script import AnyScript, ScriptWriter
from quantrepro.stacks.stack import Stack


class Drafts:
    """Each finding's files are made once, however many checkpoints it is in."""

    def __init__(
        self,
        engine: Engine,
        stack: Stack,
        baseline: Stack | None,
        known: Sequence[Known],
        optimizes: bool,
    ) -> None:
        self._engine, self._stack, self._baseline = engine, stack, baseline
        self._known, self._optimizes = known, optimizes
        self._confirmed: dict[Identity, tuple[Confirmed, Finding]] = {}
        self._leads: dict[Identity, Finding] = {}

    def of_confirmed(self, found: ConfirmedFinding) -> Finding:
        confirmed, finding = self._confirmed.get(found.identity, (None, None))
        if not finding or confirmed is not found.confirmed:
            script, writer = self._script_for(found.confirmed), self._writer_in(found.confirmed)
            finding = self._written(found, self._baseline, script, writer)
            self._confirmed[found.identity] = found.confirmed, finding
        return replace(finding, graphs=found.graphs)

    def of_lead(self, lead: Lead, graphs: int) -> Finding:
        """It has not been tried again, so even in a gate it is not called new.

        It is saved while the search goes on, which writing its script would slow.
        """
        if lead.identity not in self._leads:
            as_it_is = Confirmer(self._engine, self._stack, None, hurried=True).confirm(lead)
            assert as_it_is
            self._leads[lead.identity] = self._written(
                ConfirmedFinding(as_it_is, lead.identity), None, None
            )
        return replace(self._leads[lead.identity], graphs=graphs)

    def _script_for(self, each: Confirmed) -> AnyScript | None:
        writer = ScriptWriter(
            self._engine, self._stack, each.reproducer, each.fingerprint, each.seen
        )
        return (not each.reduced and writer.without_running()) or writer.confirmed(each.holds)

    def _writer_in(self, each: Confirmed) -> str | None:
        flaws = each.seen.diagnosis.flaws if each.fingerprint.kind == "wrong numbers" else []
        observer = Observer(self._engine, self._stack, None)
        is_known = each.reduced and not self._stack.runs_on
        return observer.writer_of(each.reproducer, flaws[0]) if flaws and is_known else None

    def _written(
        self,
        found: ConfirmedFinding,
        baseline: Stack | None,
        script: AnyScript | None,
        writer: str | None = None,
    ) -> Finding:
        folder = Path(mkdtemp(dir=self._engine.cache.scratch))
        environment = self._engine.stacks.get(self._stack)
        return write_finding(
            found, script, folder, environment, baseline, self._known, self._optimizes, writer
        )
