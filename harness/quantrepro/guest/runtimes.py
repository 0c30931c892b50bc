"""Runtimes: what loads and runs a model. No other module opens a session.

To add one, write its class here, list it in `RUNTIMES`, and name the packages that it needs under
`[runtimes]` in `stacks/stacks.toml`. Quantized models then run on it, and float models on the CPU.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, NamedTuple, Protocol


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


class Runtime:
    name = ""

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        raise NotImplementedError


class Cpu(Runtime):
    """ORT's CPU provider. A subclass for another provider changes only `name` and `providers`."""

    name = "cpu"
    providers = ("CPUExecutionProvider",)

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        import onnxruntime as ort

        options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
        options.intra_op_num_threads = 1  # the same sums on any number of cores
        if settings.throwaway:
            options.log_severity_level = 4
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False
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
        source = model if isinstance(model, bytes) else str(model)
        session: Session = ort.InferenceSession(source, options, providers=list(self.providers))
        return session


CPU = Cpu()
RUNTIMES: dict[str, Runtime] = {each.name: each for each in (CPU,)}
