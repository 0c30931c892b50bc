"""`quantrepro export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantrepro.cases.catalog import select
from quantrepro.cases.module import CaseModule
from quantrepro.commands import options
from quantrepro.commands.display import progress_bars, say
from quantrepro.core.errors import BadInput
from quantrepro.engine.engine import Engine
from quantrepro.generate.export import write_export
from quantrepro.generate.scenario_source import SCRIPT
from quantrepro.guest.case import Scenario
from quantrepro.reports.contents import Row
from quantrepro.stacks.declared import declared, stack_named
from quantrepro.stacks.spec import parse_release
from quantrepro.stacks.stack import Stack


def command(
    target: Annotated[
        str, Parameter(name="CASE[::SCENARIO]", help="Without a scenario, the case's first.")
    ],
    /,
    *,
    ort: Annotated[
        str | None,
        Parameter(help="The release to pin. Default: the newest on which the bug is recorded."),
    ] = None,
    out: Annotated[
        Path | None, Parameter(help="A new or empty folder. Default: CASE-SCENARIO.")
    ] = None,
    cases: options.Cases = None,
) -> int:
    module, scenario = _chosen(target, cases)
    row = Row(scenario.name, scenario, module.history.scenarios.get(scenario.name, {}))
    stack = _stack(ort or _default_column(module, scenario), scenario)
    folder = out or Path(f"{module.name}-{scenario.name}")
    with progress_bars() as progress, Engine(progress=progress) as engine:
        write_export(folder, module, scenario, stack, engine)
    say(f"Wrote {folder / SCRIPT}, its model, its pins and a README.")
    say(f"It is pinned to {stack.name}, where its history says: {row.outcome(stack.column)}.")
    return 0


def _chosen(target: str, folder: Path | None) -> tuple[CaseModule, Scenario]:
    selection = select([target], folder, opt_in=True)
    if len(selection.cases) + len(selection.broken) != 1:
        raise BadInput(f"{target!r} is several cases. Export one, as CASE::SCENARIO.")
    if selection.broken:
        raise BadInput(selection.broken[0])
    ((module, scenarios),) = selection.scenarios.items()
    return module.on_the_cpu("export"), scenarios[0]


def _default_column(module: CaseModule, scenario: Scenario) -> str:
    """Where the bug last shows. For a workaround, the last of those on which it holds."""
    entries = module.history.scenarios
    bug = Row("", None, entries.get(scenario.cures or scenario.name, {}))
    own = Row("", None, entries.get(scenario.name, {}))
    shown = [c for c in bug.reproduced_on() if not scenario.cures or own.outcome(c) == "clean"]
    if shown:
        return shown[-1]
    if scenario.stacks:
        return scenario.stacks[0]
    return (module.case.reported_on and stack_named(module.case.reported_on).ort) or "latest"


def _stack(name: str, scenario: Scenario) -> Stack:
    stack = declared().get(name) or stack_named(parse_release(name))
    if scenario.stacks and stack not in map(stack_named, scenario.stacks):
        raise BadInput(f"{scenario.name} runs only on {', '.join(scenario.stacks)}.")
    if not (scenario.stacks or stack.release):
        raise BadInput(f"{scenario.name} runs on releases, and {name} is not one.")
    return stack
