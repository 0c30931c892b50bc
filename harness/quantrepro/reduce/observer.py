"""Running reproducers on one stack."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx_ir as ir

from quantrepro.cache import digest
from quantrepro.guest.checking import DATA_FILE
from quantrepro.guest.jobs import MODEL_FILE
from quantrepro.inputs.data import save_batches
from quantrepro.inputs.model import UserModel
from quantrepro.reduce.reproducer import Array, Reproducer, Sample, Trace
from quantrepro.reduce.storage import save_model
from quantrepro.stacks.stack import Stack
from quantrepro.triage.check import Check
from quantrepro.trials.engine import Engine
from quantrepro.trials.job import Job
from quantrepro.trials.observation import Observation

_JOBS = "quantrepro.guest.reducing"


class Observer:
    def __init__(self, engine: Engine, stack: Stack, watch: str = "") -> None:
        self.engine, self.stack = engine, stack
        self.watch = watch
        """A regular expression for the lines to keep from a flood of warnings."""
        self.locate = True
        """Whether wrong numbers name the first tensor that diverges."""
        self.unanswered: str | None = None
        """Why some step could not be judged."""
        self._seen: dict[str, Observation] = {}
        self._traces = engine.cache.scratch / "traces"

    def original(
        self, model: UserModel, check: Check, samples: Sequence[Sample], *, fresh: bool
    ) -> Observation:
        """The user's own file, as `triage` runs it."""
        with self.engine.cache.folder() as folder:
            model.link_into(folder)
            save_batches(folder / DATA_FILE, samples)
            job = replace(self._job(check, folder, model.size), fresh=fresh)
            return self.engine.observe(self.stack, job)

    def candidate(self, reproducer: Reproducer) -> Observation:
        """Different steps often lead to the same files, which are run only once."""
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            key = repr([reproducer.check, *map(digest, sorted(folder.iterdir()))])
            if key not in self._seen:
                job = self._job(reproducer.check, folder, reproducer.nbytes)
                self._seen[key] = self.engine.observe(self.stack, job)
                self.unanswered = self.unanswered or self._seen[key].limit
        return self._seen[key]

    def trace(self, reproducer: Reproducer) -> Trace:
        """Valid until the next one. Its tensors stay on disk until they are asked for."""
        results = (value for node in reproducer.model.graph for value in node.outputs)
        names = [name for value in results if _fits_numpy(reproducer, name := value.name or "")]
        self._traces.mkdir(exist_ok=True)
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            job = replace(
                reproducer.check.job(folder, reproducer.nbytes),
                call=f"{_JOBS}:trace",
                arguments={"names": names, "folder": str(self._traces)},
            )
            seen = self.engine.observe(self.stack, job)
        self.unanswered = self.unanswered or seen.trouble
        files = [self._traces / f"{number}.npz" for number in range(len(reproducer.samples))]
        return _reader([] if seen.trouble else names, files)

    def taken(self, check: Check) -> Check:
        """Without the options that this release lacks, and that only ask for what it does."""
        job = Job(f"{_JOBS}:parameters", {"function": f"quantize_{check.mode}"})
        names = self.engine.observe(self.stack, job).notes.get("names", check.options)
        return replace(check, options={k: v for k, v in check.options.items() if k in names})

    def _job(self, check: Check, folder: Path, size: int) -> Job:
        job = check.job(folder, size, locate=self.locate and check.mode != "optimizer")
        watch = "|".join(filter(None, [self.watch, job.watch]))
        return replace(job, call=f"{_JOBS}:check_candidate", watch=watch)


def _write(reproducer: Reproducer, folder: Path) -> None:
    save_model(reproducer, folder / MODEL_FILE)
    save_batches(folder / DATA_FILE, reproducer.samples)


def _fits_numpy(reproducer: Reproducer, name: str) -> bool:
    """ORT fails a whole run that asks for one tensor of a type that numpy lacks."""
    dtype = (reproducer.types.get(name) or ir.Value()).dtype or ir.DataType.FLOAT
    return bool(name) and dtype.numpy().type.__module__ == "numpy"


def _reader(names: Sequence[str], files: Sequence[Path]) -> Callable[[str], list[Array] | None]:
    keys = {name: f"arr_{place}" for place, name in enumerate(names)}

    @cache
    def read(name: str) -> list[Array] | None:
        found = []
        for file in files if name in keys else ():
            with np.load(file, allow_pickle=False) as arrays:
                if keys[name] not in arrays:  # a sequence or a map
                    return None
                found.append(arrays[keys[name]])
        return found or None

    return read
