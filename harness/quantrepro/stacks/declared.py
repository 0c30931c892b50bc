"""The stacks that `stacks.toml` declares."""

import tomllib
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from quantrepro.core.columns import Column
from quantrepro.core.errors import unknown
from quantrepro.stacks.stack import Stack, StackKind, package_of

DECLARATIONS = Path(__file__).with_name("stacks.toml")
GRACE = timedelta(days=2)
"""How long after a package's upload its dependencies still count as those of its day."""


def read_stacks(declarations: Path) -> dict[str, Stack]:
    """Return every stack in a file by name: the releases, oldest first, and then the tools."""
    table = tomllib.loads(declarations.read_text(encoding="utf-8"))
    locks = declarations.with_name("locks")
    ort = table["ort"]
    stacks = [_ort_stack(v, ort, locks) for v in sorted(ort["releases"], key=Version)]
    stacks += [_tool_stack(name, tool, locks) for name, tool in table.get("tools", {}).items()]
    return {stack.name: stack for stack in stacks}


@cache
def declared() -> dict[str, Stack]:
    return read_stacks(DECLARATIONS)


@cache
def releases() -> tuple[Column, ...]:
    """Return every known ORT release, oldest first."""
    return tuple(stack.release for stack in declared().values() if stack.release)


@cache
def optional_packages() -> frozenset[str]:
    """Return those that parts of the quantizer import, though ORT may not ask for them."""
    held = {package_of(line) for release in releases() for line in stack_named(release).requires}
    return frozenset(held - {"onnxruntime", "onnx"})


def stack_named(name: str) -> Stack:
    """Return a declared stack by its name or, for ORT, by its bare release."""
    stack = declared().get(name) or declared().get(f"ort-{name}")
    if stack is None:
        raise unknown("stack", name, declared())
    return stack


def _ort_stack(release: str, ort: dict[str, Any], locks: Path) -> Stack:
    def applying(table: dict[str, Any]) -> list[Any]:
        return [value for span, value in table.items() if release in SpecifierSet(span)]

    uploaded: date = ort["releases"][release]
    also = [package for packages in applying(ort["also"]) for package in packages]
    return Stack(
        name=f"ort-{release}",
        python=applying(ort["python"])[0],
        requires=(f"onnxruntime=={release}", *ort["requires"], *also),
        as_of=uploaded + GRACE,
        ort=release,
        kind=StackKind.RELEASE,
        lock=locks / f"ort-{release}.txt",
    )


def _tool_stack(name: str, tool: dict[str, Any], locks: Path) -> Stack:
    ort = [f"onnxruntime=={tool['ort']}"] if "ort" in tool else []
    return Stack(
        name=name,
        python=tool["python"],
        requires=(*ort, *tool["requires"]),
        as_of=tool["as_of"],
        bare=tuple(tool.get("bare", ())),
        sdists=tuple(tool.get("sdists", ())),
        ort=tool.get("ort"),
        lock=locks / f"{name}.txt",
    )
