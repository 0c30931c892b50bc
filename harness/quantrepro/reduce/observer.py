"""Running reproducers on one stack."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx_ir as ir

from quantrepro.cache import digest
from quantrepro.core.syntax import PARSER_LOCK
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckOptions, Scrutiny
from quantrepro.guest.checking import check_float_model, trace
from quantrepro.guest.files import DATA_FILE, MODEL_FILE, save_batches
from quantrepro.guest.node_writers import writer_of
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.fingerprint import Fingerprint, failure_of
from quantrepro.judge.flaws import Flaw
from quantrepro.judge.observation import Observation
from quantrepro.judge.symptoms import BARE_NUMBER, Matches
from quantrepro.judge.verdict import with_allocation_named
from quantrepro.reduce.reproducer import Array, Reproducer, Trace
from quantrepro.reduce.storage import save_model
from quantrepro.stacks.stack import Stack
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.outcome import JobSettings
from quantrepro.trials.recipes import StagedModel, sized_job, try_recipe


class Observer:
    def __init__(self, engine: Engine, stack: Stack, match: Matches | None) -> None:
        self.engine, self.stack = engine, stack
        self._named = [("match", match)] if match else []
        self.watch = match.regex.pattern if match else ""
        """A regular expression for the lines to keep from a flood of warnings."""
        self.diagnose = True
        """Whether wrong numbers are looked into, which takes several more runs."""
        self.other_shape = True
        """Whether a batch of another shape is added, as triage, the script and the case do."""
        self.unanswered: str | None = None
        """Why some step could not be judged."""
        self._seen: dict[str, Observation] = {}
        self._behind_numbers: list[Fingerprint | None] = []
        self._traces = engine.cache.scratch / f"traces-{id(self)}"

    def original(self, given: ModelInput, *, fresh: bool) -> Observation:
        """Run the user's own file, as `triage` does."""
        with self.engine.cache.folder() as folder:
            return self._try(given.recipe, StagedModel(folder, given.link_into(folder)), fresh)

    def candidate(self, reproducer: Reproducer, *, fresh: bool = False) -> Observation:
        """Different steps often lead to the same files, which are run only once unless `fresh`."""
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            key = repr([reproducer.recipe, *map(digest, sorted(folder.iterdir()))])
            if fresh or key not in self._seen:
                staged = StagedModel(folder, reproducer.nbytes)
                self._seen[key] = self._try(reproducer.recipe, staged, fresh)
                self.unanswered = self.unanswered or self._seen[key].no_answer
        return self._seen[key]

    def in_float(self, reproducer: Reproducer) -> Observation:
        """Run its float model on the stack's runtime."""
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            job = sized_job(check_float_model, {}, folder, reproducer.nbytes)
            return self.engine.observe(self.stack, job)

    def trace(self, reproducer: Reproducer) -> Trace:
        """Valid until the next one. Its tensors stay on disk until they are asked for."""
        results = (value for node in reproducer.model.graph for value in node.outputs)
        names = [name for value in results if _fits_numpy(reproducer, name := value.name or "")]
        shutil.rmtree(self._traces, ignore_errors=True)
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            job = sized_job(trace, {"names": names}, folder, reproducer.nbytes)
            seen = self.engine.observe(self.stack.on_cpu, replace(job, outbox=self._traces))
        self.unanswered = self.unanswered or seen.trouble
        files = [self._traces / f"{number}.npz" for number in range(len(reproducer.samples))]
        return _reader([] if seen.trouble else names, files)

    def writer_of(self, reproducer: Reproducer, flaw: Flaw) -> str | None:
        """Return the quantizer's function that wrote a faulty node, as `FILE:FUNCTION`."""
        node = {"operator": flaw.operator, "names": [flaw.tensor, *flaw.nodes]}
        with self.engine.cache.folder() as folder:
            _write(reproducer, folder)
            arguments = {"recipe": asdict(reproducer.recipe), **node}
            job = sized_job(writer_of, arguments, folder, reproducer.nbytes)
            found: str | None = self.engine.observe(self.stack.on_cpu, job).returned
        return found

    def _try(self, recipe: Recipe, staged: StagedModel, fresh: bool) -> Observation:
        scrutiny = Scrutiny.WEIGHED if self.diagnose else Scrutiny.BRIEF
        options = CheckOptions(scrutiny, self.other_shape, allow_saturation=not self.diagnose)
        settings = JobSettings(watch=self.watch, fresh=fresh)
        outcome = try_recipe(self.engine, self.stack, recipe, staged, options, settings)
        seen = outcome.seen
        if seen.failure and seen.failure.type == BARE_NUMBER:
            # Any error looks so, and only the CPU's words tell whether it is still the first one.
            on_cpu = try_recipe(self.engine, self.stack.on_cpu, recipe, staged, options, settings)
            self._behind_numbers.append(hidden := failure_of(on_cpu.seen))
            seen = seen if hidden == self._behind_numbers[0] else on_cpu.seen
        return with_allocation_named(seen, lambda: self._named)


def _write(reproducer: Reproducer, folder: Path) -> None:
    save_model(reproducer, folder / MODEL_FILE)
    save_batches(folder / DATA_FILE, reproducer.samples)


def _fits_numpy(reproducer: Reproducer, name: str) -> bool:
    """ORT fails a whole run that asks for one tensor of a type that numpy lacks."""
    dtype = (reproducer.types.get(name) or ir.Value()).dtype or ir.DataType.FLOAT
    return bool(name) and dtype.numpy().type.__module__ == "numpy"


def _reader(names: Sequence[str], files: Sequence[Path]) -> Trace:
    keys = {name: f"0/{place}" for place, name in enumerate(names)}

    @cache
    def read(name: str) -> list[Array] | None:
        found = []
        for file in files if name in keys else ():
            with PARSER_LOCK, np.load(file, allow_pickle=False) as arrays:
                if keys[name] not in arrays:  # a sequence or a map
                    return None
                found.append(arrays[keys[name]])
        return found or None

    return read
