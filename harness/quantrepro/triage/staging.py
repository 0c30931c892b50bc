"""Putting a user's files where trials get their copies from. Each also gives remarks on them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from quantrepro.guest.checking import DATA_FILE
from quantrepro.guest.graphs import nodes_of
from quantrepro.inputs.script import Script, link_neighbours
from quantrepro.triage.check import Check
from quantrepro.triage.document import code
from quantrepro.triage.subject import Subject
from quantrepro.trials.engine import Engine

if TYPE_CHECKING:
    from quantrepro.inputs.declared import Batch
    from quantrepro.inputs.model import UserModel


def stage_script(engine: Engine, script: Script, *, sandboxed: bool) -> tuple[Subject, list[str]]:
    folder = Path(tempfile.mkdtemp(dir=engine.cache.scratch))
    # A stranger's archive can hold a link to any file of yours.
    beside = link_neighbours(script, folder, follow_links=not sandboxed)
    subject = Subject(
        engine=engine, name=script.path.name, folder=folder, size=beside.size, sandboxed=sandboxed
    )
    left_out = (
        f"The script's folder is large, and trials went without {len(beside.left_out)} of its "
        "entries. If the script needs them, move it to a folder with just its own files."
    )
    return subject, [left_out] if beside.left_out else []


def stage_model(
    engine: Engine, model: "UserModel", check: Check, batches: "Sequence[Batch]", *, generated: bool
) -> tuple[Subject, list[str]]:
    from quantrepro.inputs.data import save_batches  # slow to import

    folder = Path(tempfile.mkdtemp(dir=engine.cache.scratch))
    model.link_into(folder)
    save_batches(folder / DATA_FILE, batches)
    subject = Subject(
        engine=engine,
        name=model.path.name,
        folder=folder,
        size=model.size + (folder / DATA_FILE).stat().st_size,
        check=check,
        operators=frozenset(node.op_type for node in nodes_of(model.proto.graph)),
    )
    shapes = ", ".join(
        f"{n} {'×'.join(map(str, v.shape)) or 'scalar'}" for n, v in batches[0].items()
    )
    data = f"{len(batches)} batch{'es' * (len(batches) > 1)} ({code(shapes or 'no inputs')})"
    if generated:
        return subject, [f"The data is generated: {data}. Real data (`--data`) may do otherwise."]
    return subject, [f"The data is the given {data}."]
