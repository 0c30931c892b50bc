"""`quantrepro lock`."""

from typing import Annotated

from cyclopts import Parameter

from quantrepro.cache import Cache
from quantrepro.commands.display import progress_bars, say
from quantrepro.stacks.declared import DECLARATIONS
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.new_releases import discover, relock
from quantrepro.stacks.stocktaking import take_stock


def command(
    *,
    no_discover: Annotated[
        bool, Parameter(help="Only lock what stacks.toml already declares.")
    ] = False,
) -> None:
    new = [] if no_discover else discover(DECLARATIONS)
    with Cache() as cache, progress_bars() as progress:
        for stack in relock(DECLARATIONS, Stacks(cache, progress)):
            say(f"Wrote {stack.lock}")
        if inventory := take_stock(DECLARATIONS, progress):
            say(f"Wrote {inventory}")
    if new:
        say(f"New: {', '.join(new)}. Next: quantrepro run --ort {','.join(new)}")
    else:
        say("Every stack is locked." if no_discover else "No new release. Every stack is locked.")
