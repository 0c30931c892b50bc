"""Finding out what scenarios do, by running them with stand-ins in a process of their own.

Nothing is stored, so nothing goes stale, and a user's case needs no word about it. A model is not
built if it needs a tool's stack or a download, or if its scenario needs much memory.
"""

import faulthandler
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from quantrepro.core.errors import NoAnswer
from quantrepro.guest.case import LITTLE_MEMORY_GIB, Case, Model, Scenario
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.loading import load_module
from quantrepro.likeness.stand_ins import Notes, Sketch, StandIn, stand_in_for_ort

MOST_SECONDS = 20
"""For one scenario, which takes some milliseconds unless it hangs."""
_ASKED, _FOUND = "asked.json", "found.jsonl"
_REFUSED = ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system", "os.exec")


class Address(NamedTuple):
    module: str
    scenario: str


class Rehearsed(NamedTuple):
    scenario: Sketch
    control: Sketch | None


def rehearse(asked: Sequence[Address]) -> Mapping[Address, Rehearsed | None]:
    """Return `None` for a scenario that ends its process, or does not end."""
    found: list[Rehearsed | None] = []
    while rest := asked[len(found) :]:
        with TemporaryDirectory(ignore_cleanup_errors=True) as name:
            Path(name, _ASKED).write_bytes(msgspec.json.encode(rest))
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__, name, str(MOST_SECONDS)]
            ran = subprocess.run(command, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE)
            if not Path(name, _FOUND).exists():
                said = ran.stderr.decode(errors="replace")[-600:]
                raise NoAnswer(f"The cases could not be compared with the model: {said}")
            lines = Path(name, _FOUND).read_bytes()
        done = msgspec.json.Decoder(Rehearsed).decode_lines(lines[: lines.rfind(b"\n") + 1])
        found += [*done, None][: len(rest)]
    return dict(zip(asked, found, strict=True))


def _serve(folder: Path, seconds: float) -> None:
    @cache
    def case_in(module: str) -> Case:
        case: Case = load_module(Path(module)).case
        return case

    def sketch(scenario: Scenario, model: Model, body: Callable[[Any], None]) -> Sketch:
        os.chdir(work)
        for path in work.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        StandIn.notes = Notes(work / MODEL_FILE)  # what a build does with ORT is not kept
        with suppress(Exception, SystemExit):
            if not (model.stack or model.downloads or scenario.most_memory_gib > LITTLE_MEMORY_GIB):
                model.build(work / MODEL_FILE)
        StandIn.notes = Notes(work / MODEL_FILE)
        StandIn.notes.look_at(work / MODEL_FILE)
        with suppress(Exception, SystemExit):  # as a rule, when it looks at a result
            body(StandIn("trial"))
        return StandIn.notes.sketch

    (work := folder / "work").mkdir()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # which leads nowhere
    stand_in_for_ort()
    sys.addaudithook(_stay_offline)
    with (folder / _FOUND).open("wb", buffering=0) as found:
        for module, name in msgspec.json.decode((folder / _ASKED).read_bytes(), type=list[Address]):
            faulthandler.dump_traceback_later(seconds, exit=True)
            scenario, other = case_in(module).scenarios[name], None
            if isinstance(control := scenario.control, Model):
                other = sketch(scenario, control, scenario.body)
            elif control:
                other = sketch(scenario, scenario.model, control)
            rehearsed = Rehearsed(sketch(scenario, scenario.model, scenario.body), other)
            found.write(msgspec.json.encode(rehearsed) + b"\n")


def _stay_offline(event: str, arguments: object) -> None:
    """Stop a scenario where it would download or install. This is no sandbox."""
    if event in _REFUSED:
        raise PermissionError(f"a rehearsal does without {event}")


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), float(sys.argv[2]))
    os._exit(0)  # without waiting for a scenario's threads
