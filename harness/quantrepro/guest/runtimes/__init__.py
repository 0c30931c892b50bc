"""Runtimes: what loads and runs a model. Only this package opens a session.

ORT's CPU provider runs within a trial's own process. Any other runtime has a process of its own,
which outlives trials: `service.py` or `web/serve.mjs`. A trial reaches it through `remote.py`.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Protocol

CPU_PROVIDER = "CPUExecutionProvider"


class Session(Protocol):
    def run(self, outputs: None, feeds: Mapping[str, Any], /) -> list[Any]: ...


class SessionSettings(NamedTuple):
    optimize: bool = True
    config: Mapping[str, str] = {}
    """The session's config entries."""
    save_optimized: Path | None = None
    """Where to write the graph that the optimizer makes."""
    throwaway: bool = False
    """Whether it runs one of many small pieces, and so needs no log and no pool of memory."""
    profile_in: Path | None = None
    """A folder for the profile, which `end_profiling` writes."""
    verbose: bool = False
    """Whether ORT logs all that it does to load the model, such as where it places each node."""


class Runtime:
    name = ""
    is_real_hardware = True
    """It is not under an emulator or on a software adapter, where time says nothing."""

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        raise NotImplementedError

    def clock(self) -> float:
        """Return seconds that grow while its sessions run."""
        return time.process_time()


class Cpu(Runtime):
    """ORT's CPU provider. A subclass for another provider overrides `create`."""

    name = "cpu"
    provider = CPU_PROVIDER

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        import onnxruntime as ort

        options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
        options.intra_op_num_threads = 1  # the same sums on any number of cores
        if settings.throwaway:
            options.log_severity_level = 4
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        if settings.verbose:
            options.log_severity_level = 0
        if settings.profile_in:
            options.enable_profiling = True
            options.profile_file_prefix = str(settings.profile_in / "profile")
        if settings.save_optimized:
            # The highest level lays tensors out for this CPU, and cannot be read back.
            options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
            options.optimized_model_filepath = str(settings.save_optimized)
        elif not settings.optimize:
            options.graph_optimization_level = levels.ORT_DISABLE_ALL
        for key, value in settings.config.items():
            options.add_session_config_entry(key, value)
        return self.create(model if isinstance(model, bytes) else str(model), options)

    def create(self, model: str | bytes, options: Any) -> Session:
        import onnxruntime as ort

        session: Session = ort.InferenceSession(model, options, providers=[self.provider])
        return session


CPU = Cpu()
