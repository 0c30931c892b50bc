"""The job that gives one part of an encoder-decoder what the parts before it would."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from quantrepro.guest.files import DATA_FILE, outbox, read_batches, save_batches
from quantrepro.guest.graphs import Array
from quantrepro.guest.runtimes import CPU, SessionSettings


def run_part(model: str, wanted: dict[str, str]) -> None:
    """Run a model on the batches in the working folder, and hand back the `wanted` outputs.

    Each is named by its key. The empty name stands for the first output.
    """
    session: Any = CPU.open(Path(model), SessionSettings())
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]

    def run(batch: Mapping[str, Array]) -> dict[str, Array]:
        made = dict(zip(outputs, session.run(None, {name: batch[name] for name in inputs})))
        return {name: made[source or outputs[0]] for name, source in wanted.items()}

    save_batches(outbox() / DATA_FILE, list(map(run, read_batches(Path(DATA_FILE)))))
