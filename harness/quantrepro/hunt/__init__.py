"""Searching random graphs and recipes for failures that no case names. See `running.hunt`."""

from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.engine.engine import Engine
from quantrepro.stacks.stack import Stack


def probe(engine: Engine, stack: Stack, module: CaseModule, facts: Facts) -> list[str]:
    """As `probing.graphs_that_fail`. Most runs repair nothing, and so never pay for its imports."""
    from quantrepro.hunt.probing import graphs_that_fail

    return graphs_that_fail(engine, stack, module, facts)
