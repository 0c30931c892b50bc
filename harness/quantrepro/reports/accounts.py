"""One trial in words: its account, for pytest and the command line alike, and its stack."""

from collections.abc import Iterable
from textwrap import indent

from quantrepro.core.columns import Column
from quantrepro.core.text import one_line, plain
from quantrepro.guest.runtimes import CPU
from quantrepro.reports.answers import listed
from quantrepro.reports.contents import Row
from quantrepro.stacks.declared import declared
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.runtimes import after_runtime, declaration_of, title_of
from quantrepro.trials.result import Result

_DECISIVE = ("onnxruntime", "onnx", "numpy", "protobuf")


def account(result: Result) -> str:
    symptom = f" ({result.symptom})" if result.symptom else ""
    lines = [
        f"expected: {result.expected or 'nothing recorded'}",
        f"observed: {result.verdict}{symptom}",
        result.detail,
        result.problem,
        where_it_ran(result),
        *result.remarks,
        _section(f"traceback in {result.stack}", result.traceback),
        _section("end of file descriptor 2", "\n".join(result.stderr[-3000:].splitlines()[-15:])),
        f"rerun: {result.rerun}",
    ]
    return plain("\n".join(filter(None, lines)))


def where_it_ran(result: Result) -> str:
    """Return a sentence on which nodes another runtime than the CPU ran, and on what."""
    ran, left = (
        ", ".join(f"{len(names)} {operator}" for operator, names in table.items())
        for table in (result.nodes_run, result.nodes_on_cpu)
    )
    if not (ran or left):
        return ""
    hardware = f" ({result.hardware})" if result.hardware else ""
    return (
        f"{result.runtime}{hardware} ran {ran or 'nothing'}{f', and the CPU {left}' * bool(left)}."
    )


def never_started(results: Iterable[Result]) -> dict[str, list[str]]:
    """Return, for each reason why trials did not start, their scenarios and releases."""
    found: dict[str, dict[tuple[str, str], list[Column]]] = {}
    for result in results:
        if not result.started:
            lacks_wheel = result.no_wheel and result.runtime == CPU.name
            reason = "there is no wheel for this platform." if lacks_wheel else result.detail
            key = f"{result.case}::{result.scenario}", result.runtime
            found.setdefault(reason, {}).setdefault(key, []).append(result.column)
    return {
        reason: [
            f"{name} on {after_runtime(runtime, listed(columns, runtime))}"
            for (name, runtime), columns in scenarios.items()
        ]
        for reason, scenarios in found.items()
    }


def remarks_on(results: Iterable[Result]) -> list[str]:
    """Return a sentence for each scenario with remarks that no account of a failure gives."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.remarks and not result.is_wrong:
            found.setdefault(f"{result.case}::{result.scenario}", []).append(result)
    return [
        f"{name} on {alike[-1].column}{f' and {len(alike) - 1} more' if alike[1:] else ''}: "
        + one_line(" ".join(alike[-1].remarks), 400)
        for name, alike in found.items()
    ]


def _section(title: str, text: str) -> str:
    return f"{title}:\n{indent(text.rstrip(), '  ')}" if text.strip() else ""


def measured_stack(result: Result, *, every: bool = False) -> str:
    """Return what was installed: every package, or the few that usually decide a verdict."""
    names = sorted(result.packages) if every else [n for n in _DECISIVE if n in result.packages]
    return ", ".join([f"Python {result.python}", *(f"{n} {result.packages[n]}" for n in names)])


def declared_stack(row: Row, column: str) -> str:
    """Return the stack's declaration, since a history keeps no packages."""
    if row.runtime != CPU.name:
        stand_in = declaration_of(row.runtime).stand_in
        return ", ".join(filter(None, [f"{title_of(row.runtime)} {column}", stand_in]))
    base = declared().get(column) or declared().get(f"ort-{column}")
    if base is None:
        return "a stack that is not declared here"
    stack = overridden(base, row.scenario.dependencies if row.scenario else {})
    locked = f", locked as of {stack.as_of}" if stack.lock else ""
    return ", ".join([f"Python {stack.python}", *stack.requires, *stack.bare]) + locked
