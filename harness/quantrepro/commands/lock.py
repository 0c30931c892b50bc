"""`quantrepro lock`."""

from typing import Annotated

from cyclopts import Parameter

from quantrepro.cache import Cache
from quantrepro.commands.display import progress_bars, say
from quantrepro.stacks.declared import DECLARATIONS
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.new_releases import discover, discover_runtimes, lock_npm, relock
from quantrepro.stacks.stocktaking import take_stock


def command(
    *,
    no_discover: Annotated[
        bool, Parameter(help="Only lock what stacks.toml already declares.")
    ] = False,
) -> None:
    new = [] if no_discover else discover(DECLARATIONS)
    with Cache() as cache, progress_bars() as progress:
        stacks = Stacks(cache, progress)
        of_runtimes = [] if no_discover else discover_runtimes(DECLARATIONS, stacks)
        for stack in relock(DECLARATIONS, stacks):
            say(f"Wrote {stack.lock}")
        for lock in lock_npm(DECLARATIONS, stacks):
            say(f"Wrote {lock}")
        if inventory := take_stock(DECLARATIONS, progress):
            say(f"Wrote {inventory}")
    if of_runtimes:
        say(f"New: {', '.join(of_runtimes)}. Next: quantrepro run --on all --ort latest")
    if new:
        say(f"New: {', '.join(new)}. Next: quantrepro run --ort {','.join(new)}")
    elif not of_runtimes:
        say("Every stack is locked." if no_discover else "No new release. Every stack is locked.")
