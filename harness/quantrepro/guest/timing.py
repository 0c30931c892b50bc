"""Timing the quantized model and the float one, in turns and in one process.

On the CPU provider the clock is the process's CPU time, which other work on the machine hardly
moves. Any other runtime runs both models, and says how long each run took.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from quantrepro.guest.decoders import Decoder, Pass, float_steps
from quantrepro.guest.numbers.network import Network
from quantrepro.guest.observing import RuntimeEnded, RuntimeRaised, stage
from quantrepro.guest.runtimes import CPU, Runtime, Session, SessionSettings
from quantrepro.guest.trial import Trial
from quantrepro.judge.figures import Timing
from quantrepro.judge.observation import Stage

Batches = Sequence[Mapping[str, Any]]
Turn = Callable[[int, int], float]
"""Runs the batch of a turn so many times, and gives the seconds."""

_LEAST_TURNS, _MOST_TURNS, _SECONDS = 5, 60, 1.0
_SHORTEST_TURN = 0.15 if sys.platform == "win32" else 0.002
"""Seconds. A shorter run is repeated within its turn, or the clock's own steps would show."""


def note_time(
    trial: Trial,
    quantized: Path,
    batches: Batches,
    least_seconds: float,
    sessions: tuple[Session, Session] | None = None,
) -> None:
    """Time the models, unless the float one takes under `least_seconds` for a batch.

    `sessions` are those of the quantized and the float model, if they are open already.
    """
    runtime = trial.runtime
    if not runtime.is_real_hardware:
        return
    try:
        reuse = sessions and runtime is CPU
        right = sessions[1] if sessions and reuse else runtime.open(trial.model, SessionSettings())
    except (RuntimeRaised, RuntimeEnded):  # that is no fault of the quantized model
        return
    decoder = Decoder.of(Network(trial.model).proto.graph)
    float_turn = _turn(runtime, right, decoder, batches)
    if least_seconds and any(float_turn(0, 1) < least_seconds for _ in range(2)):
        return
    with stage(Stage.LOAD):
        own = sessions[0] if sessions else runtime.open(quantized, SessionSettings())
    feeds = list(map(trial.summary(quantized).fitted, batches))
    with stage(Stage.RUN):
        timing = _in_turns(runtime, _turn(runtime, own, decoder, feeds), float_turn)
    if timing.is_slower and runtime is CPU:
        timing.operators = _time_by_operator(quantized, decoder, feeds)
    trial.record.timing = timing
    trial.measured.update(timing.figures)


def _in_turns(runtime: Runtime, own: Turn, right: Turn) -> Timing:
    import numpy as np

    sides, first = (own, right), min(own(0, 1), right(0, 1))  # which also plans their memory
    if first < _SHORTEST_TURN * 10:
        first = min(own(0, 1), right(0, 1))
    repeats = int(_SHORTEST_TURN / max(first, 1e-5)) + 1
    turns: list[list[float]] = []
    end = runtime.clock() + _SECONDS
    while len(turns) < (_MOST_TURNS if runtime.clock() < end else _LEAST_TURNS):
        # Each goes first in every other turn, as the second finds the caches otherwise filled.
        turn, order = len(turns), (0, 1)[:: -1 if len(turns) % 2 else 1]
        seconds = {side: max(sides[side](turn, repeats), 1e-9) for side in order}
        turns.append([seconds[0], seconds[1]])
    quantized, unquantized = np.transpose(turns)
    low, median, high = map(float, np.percentile(quantized / unquantized, [25, 50, 75]))
    return Timing(median, low, high)


def _time_by_operator(model: Path, decoder: Decoder | None, batches: Batches) -> dict[str, float]:
    """Return each operator's share of the time, after graph optimization, if ORT tells it."""
    spent: Counter[str] = Counter()
    with suppress(Exception), tempfile.TemporaryDirectory() as folder:
        session: Any = CPU.open(model, SessionSettings(profile_in=Path(folder)))
        _turn(CPU, session, decoder, batches)(0, 3)
        for event in json.loads(Path(session.end_profiling()).read_bytes()):
            operator = event.get("args", {}).get("op_name")
            # The time of a node with a body is that of the nodes within.
            if event["name"].endswith("_kernel_time") and operator not in ("If", "Loop", "Scan"):
                spent[operator] += event["dur"]
    total = sum(spent.values())
    return {operator: duration / total for operator, duration in spent.most_common(5) if total}


def _turn(runtime: Runtime, session: Session, decoder: Decoder | None, batches: Batches) -> Turn:
    def timed(turn: int, repeats: int) -> float:
        batch, started = dict(batches[turn % len(batches)]), runtime.clock()
        for _ in range(repeats):
            float_steps(decoder, session, Pass(batch, session.run(None, batch)))
        return runtime.clock() - started

    return timed
