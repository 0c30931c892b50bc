"""The usual remedies, tried on a model that fails. Only one that worked is ever named."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from quantrepro.guest.drift import ENUMS
from quantrepro.triage.check import Check
from quantrepro.triage.outcome import Kind, Outcome
from quantrepro.triage.subject import Subject
from quantrepro.trials.sweep import sweep

_UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
_INT8 = {"activation_type": "QInt8", "weight_type": "QInt8"}
_DYNAMIC: list[dict[str, Any]] = [
    {"weight_type": "QUInt8"},
    {"weight_type": "QInt8", "per_channel": True},
]
_WITH_WEIGHTS = ("Conv", "Gemm", "MatMul")
_SHARED = ("per_channel", "reduce_range", "use_external_data_format", "optimize_model")
"""The options that mean the same to both quantizers."""


class Remedy(NamedTuple):
    change: str
    """In Python's terms, as the reporter would write it."""
    error: float


@dataclass(frozen=True)
class Remedies:
    column: str
    tried: int
    limit: float
    worked: list[Remedy]
    """The most accurate first."""


def try_remedies(subject: Subject, failing: Outcome, jobs: int | None) -> Remedies:
    assert subject.check
    checks = dict(candidates(subject.check, subject.operators))
    tasks = [
        (failing.stack, partial(replace(subject, check=check).trial, change, failing.stack))
        for change, check in checks.items()
    ]
    limit, worked = min(subject.check.tolerance, failing.cured_below), []
    with subject.engine.progress(f"Trying {len(tasks)} remedies on {failing.column}") as update:
        for done, outcome in enumerate(sweep(subject.engine, tasks, jobs), 1):
            if outcome.kind == Kind.PASSED and outcome.error is not None and outcome.error <= limit:
                worked.append(Remedy(outcome.column, outcome.error))
            update(done, len(tasks))
    worked.sort(key=lambda remedy: (remedy.error, remedy.change))
    return Remedies(failing.column, len(checks), limit, worked)


def candidates(check: Check, operators: frozenset[str]) -> Iterator[tuple[str, Check]]:
    if check.pre_process is None:
        yield "quant_pre_process(...) first", replace(check, pre_process={})
    skipping = replace(check, pre_process={"skip_symbolic_shape": True})
    yield "quant_pre_process(..., skip_symbolic_shape=True) first", skipping
    for change in _changes(check, operators):
        if not change.items() <= {**check.options}.items():
            yield _spelt(change), replace(check, options={**check.options, **change})
    if check.mode == "static":
        options = {key: value for key, value in check.options.items() if key in _SHARED}
        for change in _DYNAMIC:
            dynamic = replace(check, mode="dynamic", options={**options, **change})
            yield f"quantize_dynamic(..., {_spelt(change)}) instead", dynamic


def _changes(check: Check, operators: frozenset[str]) -> Iterator[dict[str, Any]]:
    if check.mode == "static":
        yield from ({"quant_format": form, **_UINT8} for form in ("QOperator", "QDQ"))
        yield {"quant_format": "QDQ", **_INT8}
        yield {"activation_type": "QUInt8", "weight_type": "QInt8", "reduce_range": True}
        if "calibrate_method" in check.options:
            yield {"calibrate_method": "MinMax"}
    else:
        yield from [*_DYNAMIC, {"weight_type": "QInt8"}]
        yield {"weight_type": "QInt8", "reduce_range": True}
    if check.options.get("per_channel"):
        yield {"per_channel": False}
    if check.options.get("extra_options"):
        yield {"extra_options": {}}
    present = [operator for operator in _WITH_WEIGHTS if operator in operators]
    for chosen in [present, *([operator] for operator in present)]:
        if chosen and set(chosen) != operators:
            yield {"op_types_to_quantize": chosen}
    if check.mode == "static" and "MatMul" in present:
        unrounded = {"OpTypesToExcludeOutputQuantization": ["MatMul"]}
        extra = {**check.options.get("extra_options", {}), **unrounded}
        yield {"op_types_to_quantize": ["MatMul"], "extra_options": extra}


def _spelt(change: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}={ENUMS[key]}.{value}" if isinstance(value, str) else f"{key}={value}"
        for key, value in change.items()
    )
