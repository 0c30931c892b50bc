"""A trial's end of a runtime that has a process of its own. The host passes the messages on."""

from __future__ import annotations

import itertools
import sys
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from quantrepro.guest.models import file_size, summarize
from quantrepro.guest.observing import OtherPlatform, RuntimeEnded, RuntimeRaised, Unsupported
from quantrepro.guest.runtimes import CPU, Runtime, Session, SessionSettings, wire
from quantrepro.guest.runtimes.placement import placement_of, warnings_in
from quantrepro.judge.observation import Observation
from quantrepro.judge.placement import Placement

_LEAST_PATIENCE, _PATIENCE_PER_MB = 20, 60
"""The seconds after which a request has hung. For all but a small model, the trial's own limit of
time comes first, and then there is no verdict."""


class Link(NamedTuple):
    """What the host tells a job about its runtime."""

    address: str
    key: str
    token: str
    provider: str
    has_float16: bool
    is_real_hardware: bool
    slowdown: float


class _Work(NamedTuple):
    size: int
    """In bytes."""
    traits: Sequence[str] = ()
    """What tells a crash in it from others: its quantized operators, and `float16`."""


class _Connection:
    """The one that this process has. It is made by the first request."""

    link: Link
    _open: Any = None

    def __init__(self) -> None:
        self.numbers = itertools.count()
        self.unused: list[int] = []
        """The sessions that the next request frees."""
        self.seconds = 0.0

    def ask(
        self, request: Mapping[str, Any], work: _Work, tensors: Sequence[bytes] = ()
    ) -> tuple[dict[str, Any], memoryview]:
        """Raises whatever went wrong in the runtime."""
        from multiprocessing.connection import Client

        if not self._open:
            self._open = Client(self.link.address, authkey=self.link.key.encode())
            self._open.send_bytes(self.link.token.encode())
        size = work.size + sum(map(len, tensors))
        patience = round((_LEAST_PATIENCE + _PATIENCE_PER_MB * size / 1e6) * self.link.slowdown)
        freed, self.unused = self.unused, []
        header = {**request, "free": freed, "patience": patience}
        self._open.send_bytes(wire.message(header, tensors))
        reply, data = wire.read_message(self._open.recv_bytes())
        print(warnings_in(reply.get("log", "")), end="", file=sys.stderr, flush=True)
        if "error" in reply:
            raise RuntimeRaised(**reply["error"])
        if "unsupported" in reply:
            raise Unsupported(reply["unsupported"])
        if "lost" in reply:  # the host knows, and takes no verdict from this job
            raise OSError(reply["lost"])
        if "died" in reply or "hung" in reply:
            during = ["as it starts"] if reply.get("at_start") else work.traits
            raise RuntimeEnded(reply.get("died"), reply.get("hung"), during)
        return reply, data


_connection = _Connection()


def connect(link: Link) -> None:
    _connection.link = link


def runtime_of(record: Observation) -> Runtime:
    """Return what runs the quantized models of the trial that has this record."""
    return CPU if record.runtime == CPU.name else Remote(record)


def run_script(source: str) -> None:
    """Run a script's statements within the runtime's process, in its own language."""
    _connection.ask({"do": "script", "source": source}, _Work(len(source)))


class Remote(Runtime):
    """It notes in the trial's record where the nodes of a quantized model are placed."""

    def __init__(self, record: Observation) -> None:
        self.name, self._record = record.runtime, record
        self.is_real_hardware = _connection.link.is_real_hardware

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        assert isinstance(model, Path)
        model, summary, link = model.absolute(), summarize(model), _connection.link
        if summary.float16_tensors and not link.has_float16:
            raise OtherPlatform("this WebGPU adapter has no float16")
        is_judged = not settings.throwaway and (summary.quantized_nodes or summary.float16_tensors)
        earlier = self._record.placement
        if is_judged and not earlier:
            self._record.placement = Placement()
        traits = [*summary.quantized_operators, *["float16"] * bool(summary.float16_tensors)]
        session = RemoteSession(_Work(file_size(model), traits))
        request = {
            "do": "open",
            "session": session.number,
            "path": str(model),
            "external": summary.external_files,
            "optimize": settings.optimize,
            "config": dict(settings.config),
            "throwaway": not is_judged,
        }
        reply, _ = _connection.ask(request, session.work)
        if is_judged and not (earlier and earlier.did_the_work):
            self._record.placement = placement_of(model, link.provider, reply)
        return session

    def clock(self) -> float:
        return _connection.seconds


class RemoteSession:
    def __init__(self, work: _Work) -> None:
        self.number, self.work = next(_connection.numbers), work

    def run(self, outputs: None, feeds: Mapping[str, Any], /) -> list[Any]:
        tensors: list[bytes] = []
        given = {name: wire.encoded(value, tensors) for name, value in feeds.items()}
        request = {"do": "run", "session": self.number, "feeds": given}
        reply, data = _connection.ask(request, self.work, tensors)
        _connection.seconds += reply["seconds"]
        return [wire.decoded(value, data) for value in reply["outputs"]]

    def __del__(self) -> None:
        _connection.unused.append(self.number)
