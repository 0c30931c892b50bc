"""The process of a runtime that is one of ORT's providers. It needs only ORT and numpy.

It sends one message as soon as it runs, and another once it has its provider. Then it answers the
requests of `wire.py` until its input closes.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Iterator

from quantrepro.guest import system
from quantrepro.guest.runtimes import CPU_PROVIDER, SessionSettings, wire
from quantrepro.guest.runtimes.providers import Absent, Provider, provider_for

_RECORD_PLACES = {"session.record_ep_graph_assignment_info": "1"}


def serve(runtime: str) -> None:
    system.crash_quietly()
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no reply
    wire.send(replies, wire.message({}))
    try:
        service = _Service(provider_for(runtime))
        ready = service.description()
    except Absent as error:
        ready = {"absent": str(error)}
    except Exception as error:
        ready = {"lost": f"{type(error).__name__}: {error}"}
    wire.send(replies, wire.message(ready))
    while request := wire.receive(requests):
        wire.send(replies, service.answer(request))
    os._exit(0)  # some providers crash or hang as they are unloaded


class _Service:
    def __init__(self, provider: Provider) -> None:
        import onnxruntime as ort

        self._provider = provider
        self._sessions: dict[int, Any] = {}
        self._last: Any = None
        """A provider lets go of its device with its last session, and is slow to get it back."""
        self._records_places = hasattr(ort.InferenceSession, "get_provider_graph_assignment_info")

    def description(self) -> dict[str, Any]:
        return {"provider": self._provider.provider, "hardware": self._provider.hardware()}

    def answer(self, request: bytes) -> bytes:
        header, tensors = wire.read_message(request)
        for number in list(self._sessions) if header["do"] == "reset" else header.get("free", ()):
            self._last = self._sessions.pop(number, self._last)
        try:
            if header["do"] == "open":
                return wire.message(self._open(header))
            if header["do"] == "run":
                return self._run(header, tensors)
            if header["do"] == "script":
                exec(header["source"], {"__name__": "__main__"})
        except Exception as error:
            return wire.message(_failure(error))
        return wire.message({})

    def _open(self, header: dict[str, Any]) -> dict[str, Any]:
        throwaway, path = header["throwaway"], Path(header["path"])
        settings = SessionSettings(header["optimize"], header["config"], throwaway=throwaway)
        if throwaway or self._provider.provider == CPU_PROVIDER:
            self._sessions[header["session"]] = self._provider.open(path, settings)
            return {}
        if not self._records_places:
            with _stderr_in_a_file() as log:
                session: Any = self._provider.open(path, settings._replace(verbose=True))
                self._sessions[header["session"]] = session
                log.seek(0)
                return {"log": log.read().decode(errors="replace")}
        settings = settings._replace(config={**settings.config, **_RECORD_PLACES})
        self._sessions[header["session"]] = session = self._provider.open(path, settings)
        parts = session.get_provider_graph_assignment_info()
        return {"placed": [(p.ep_name, n.op_type, n.name) for p in parts for n in p.get_nodes()]}

    def _run(self, header: dict[str, Any], tensors: memoryview) -> bytes:
        feeds = {name: wire.decoded(value, tensors) for name, value in header["feeds"].items()}
        started = time.perf_counter()
        values = self._sessions[header["session"]].run(None, feeds)
        seconds, results = time.perf_counter() - started, []  # type: ignore[var-annotated]
        outputs = [wire.encoded(value, results) for value in values]
        return wire.message({"outputs": outputs, "seconds": seconds}, results)


def _failure(error: Exception) -> dict[str, Any]:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    functions = [f.f_code.co_name for f in frames if f.f_globals["__name__"].startswith("onnx")]
    said = {"type": type(error).__name__, "message": str(error), "functions": functions}
    return {"error": said}


@contextmanager
def _stderr_in_a_file() -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(original, 2)
            os.close(original)
