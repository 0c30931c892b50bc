"""What a run will download and need, and which of its trials this machine cannot run."""

import shutil
from collections.abc import Sequence
from functools import cache

from rich.filesize import decimal

from quantrepro.core.errors import NoAnswer, NoWheel
from quantrepro.core.text import counted
from quantrepro.engine.engine import Engine
from quantrepro.engine.memory import capacity_gib, why_too_much
from quantrepro.engine.sweep import default_jobs
from quantrepro.engine.watchdog import GIB
from quantrepro.guest.case import LITTLE_MEMORY_GIB, Model
from quantrepro.stacks import wheels
from quantrepro.stacks.stack import Stack
from quantrepro.trials.models import Models, builder_of
from quantrepro.trials.plan import Planned

_SPARE_BYTES = 200_000_000
"""Left free beside new stacks and large files: for small models, the report and a wrong guess."""


class Needs:
    """Trials are admitted one by one, the lightest first, for as long as there is room."""

    def __init__(
        self, trials: Sequence[Planned], engine: Engine, models: Models, jobs: int | None = None
    ) -> None:
        self.left_out: dict[Planned, NoAnswer | NoWheel] = {}
        """Why each trial that will not run will not."""
        self._is_built, self._jobs = cache(models.is_built), jobs or default_jobs()
        self._free_bytes = shutil.disk_usage(engine.cache.root).free
        self._wanted = list(dict.fromkeys(s for trial in trials for s in self._stacks_of(trial)))
        parts = {part for stack in self._wanted for part in [stack, *wheels.parts_of(stack)]}
        self._made = set(filter(engine.stacks.is_made, parts))
        self._new: set[Stack] = set()
        self._large: list[Planned] = []
        self._memory_gib = 0.0
        for trial in sorted(trials, key=lambda t: (not t.scenario.quick, t.room.disk_gib)):
            if refusal := self._admit(trial):
                self.left_out[trial] = refusal

    def sentences(self) -> list[str]:
        """Return what to say before the run: nothing, if it needs nothing worth a mention."""
        said = [wheels.no_wheel_notice(self._wanted), self._outlook()]
        if count := sum(not isinstance(why, NoWheel) for why in self.left_out.values()):
            said.append(f"There is no room here for {count} of its trials, which are left out.")
        return list(filter(None, said))

    def _outlook(self) -> str:
        disk, wanted = self._disk_bytes(self._new, self._large), []
        if disk:
            wanted.append(f"about {decimal(disk)} of disk ({decimal(self._free_bytes)} is free)")
        if self._memory_gib > LITTLE_MEMORY_GIB:
            wanted.append(f"{self._memory_gib:g} GiB of memory ({capacity_gib():.1f} can be had)")
        clauses = [f"need {' and '.join(wanted)}"] if wanted else []
        if download := wheels.footprint(self._new, self._made).download_bytes:
            stacks = counted(len(self._new), "stack")
            clauses.insert(0, f"download about {decimal(download)} for {stacks}")
        return f"This run will {', and '.join(clauses)}." if clauses else ""

    def _admit(self, trial: Planned) -> NoAnswer | NoWheel | None:
        stacks, room = set(self._stacks_of(trial)) - self._made, trial.room
        for reason in filter(None, map(wheels.why_not, self._stacks_of(trial))):
            return NoWheel(reason)
        memory_gib = max([room.memory_gib, *(m.memory_gib for m in self._unbuilt(trial))])
        if reason := why_too_much(memory_gib):
            return NoAnswer(reason)
        if not stacks <= self._new or room.disk_gib:
            new, large = self._new | stacks, [*self._large, trial]
            if self._disk_bytes(new, large) + _SPARE_BYTES > self._free_bytes:
                return NoAnswer(
                    f"it needs more disk than the {decimal(self._free_bytes)} that is free for the "
                    "cache. Free some, or move the cache with QUANTREPRO_CACHE."
                )
            self._new, self._large = new, large
        self._memory_gib = max(self._memory_gib, memory_gib)
        return None

    def _stacks_of(self, trial: Planned) -> list[Stack]:
        return [trial.stack, *(builder_of(model) for model in self._unbuilt(trial) if model.stack)]

    def _unbuilt(self, trial: Planned) -> list[Model]:
        return [model for model in trial.scenario.models if not self._is_built(trial.module, model)]

    def _disk_bytes(self, new: set[Stack], trials: Sequence[Planned]) -> int:
        """Return what the stacks take, with the largest trials that can run at the same time."""
        largest = sorted((trial.room for trial in trials), key=lambda room: -room.disk_gib)
        at_once = int(capacity_gib() // largest[0].memory_gib) if largest else 0
        files = sum(each.disk_gib for each in largest[: min(max(at_once, 1), self._jobs)])
        return wheels.footprint(new, self._made).disk_bytes + int(files * GIB)
