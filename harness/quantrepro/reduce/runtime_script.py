"""The script of a reproducer whose runtime is at fault. It too is given only once it has failed."""

import math
from dataclasses import asdict, replace

import numpy as np

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.generate.runtime_script import Array, RuntimeScript
from quantrepro.guest.files import DATA_FILE, MODEL_FILE, read_batches, save_batches
from quantrepro.guest.small_script import ACTUAL, EXPECTED, FED, run_on_the_runtime, script_parts
from quantrepro.judge.fingerprint import Fingerprint, failure_of
from quantrepro.judge.observation import Observation, Stage
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.storage import save_model
from quantrepro.stacks.stack import Stack
from quantrepro.trials.recipes import sized_job

_MOST_BYTES = 2**20
"""Of a model and its data, to be spelt out in a script."""
_ORDINARY_LIMIT = 0.1
"""Where the symptom is no wrong number, the outputs must still be about right."""


def is_the_runtimes(seen: Observation) -> bool:
    """Whether a failure lies in what ran the model, and not in what the quantizer wrote."""
    if seen.stage == Stage.COMPARE:
        return any(flaw.kind.is_native for flaw in seen.diagnosis.flaws[:1])
    return seen.stage in (Stage.LOAD, Stage.RUN)


def runtime_script(
    engine: Engine, stack: Stack, best: Reproducer, fingerprint: Fingerprint
) -> RuntimeScript | None:
    if best.external or best.nbytes > _MOST_BYTES:
        return None
    drafts = _drafts(engine, stack, best, fingerprint)
    return next((draft for draft in drafts if _fails(engine, stack, draft)), None)


def _drafts(
    engine: Engine, stack: Stack, best: Reproducer, fingerprint: Fingerprint
) -> list[RuntimeScript]:
    """Return one for each batch, the most wrong first."""
    assert stack.runs_on
    is_silent = fingerprint.kind == "wrong numbers"
    with engine.cache.folder() as folder, engine.cache.folder() as made:
        save_model(best, folder / MODEL_FILE)
        save_batches(folder / DATA_FILE, best.samples)
        arguments = {"recipe": asdict(best.recipe), "runs": is_silent}
        job, outbox = sized_job(script_parts, arguments, folder, best.nbytes), made / "outbox"
        if engine.observe(stack, replace(job, outbox=outbox)).trouble:
            return []
        model = (outbox / MODEL_FILE).read_bytes()
        fed, expected, actual = (read_batches(outbox / f"{n}.npz") for n in (FED, EXPECTED, ACTUAL))
    errors = [
        max(map(_error, a.values(), e.values()), default=0)
        for a, e in zip(actual, expected, strict=True)
    ]
    launch = engine.stacks.get(stack).launch
    assert launch
    return [
        RuntimeScript(
            stack.runs_on,
            fingerprint,
            model,
            fed[number],
            list(expected[number].values()),
            float(f"{min(errors[number], 1) / 2:.2g}") if is_silent else _ORDINARY_LIMIT,
            launch.build,
        )
        for number in sorted(range(len(fed)), key=lambda number: -errors[number])
        if errors[number] or not is_silent
    ]


def _error(got: Array, wanted: Array) -> float:
    """It is the script's own measure."""
    if got.shape != wanted.shape:
        return math.inf
    got, wanted = (y[np.isfinite(wanted)].astype(float) for y in (got, wanted))
    error = float(np.linalg.norm(got - wanted) / (np.linalg.norm(wanted) or 1))
    return math.inf if math.isnan(error) else error


def _fails(engine: Engine, stack: Stack, script: RuntimeScript) -> bool:
    seen = engine.observe(stack, Job(run_on_the_runtime, {"source": script.statements}))
    if script.fingerprint.kind == "wrong numbers":
        return bool(seen.failure and seen.failure.type == AssertionError.__name__)
    return failure_of(seen) == script.fingerprint
