"""Where a trial really ran, in words for people."""

from quantrepro.core.text import listed
from quantrepro.judge.placement import Placement
from quantrepro.stacks.runtimes import declaration_of
from quantrepro.trials.outcome import Outcome


def runtime_in_words(outcome: Outcome) -> str:
    """As in `arm64, which is ORT's CPU provider on ARM, emulated (cortex-a76 under QEMU)`."""
    name = outcome.stack.runtime
    return ", ".join(
        filter(None, [name, f"which is {declaration_of(name).title}", stand_in(outcome)])
    )


def stand_in(outcome: Outcome) -> str:
    """Return what stood in for real hardware, if anything did."""
    hardware = outcome.seen.hardware
    if not hardware or hardware.is_real:
        return ""
    return f"{'emulated' if hardware.emulated else 'on a software adapter'} ({hardware.name})"


def share_of_nodes(placement: Placement | None) -> str:
    """Return `all`, or `7 of 9`. It is empty for a model that did not load."""
    placed = placement or Placement()
    ran, left = (sum(map(len, table.values())) for table in (placed.ran, placed.on_cpu))
    return f"{ran} of {ran + left}" if left else "all" if ran else ""


def left_to_the_cpu(outcome: Outcome) -> str:
    """Return a sentence on the nodes that the runtime handed back, if there are any."""
    if not ((placed := outcome.seen.placement) and placed.on_cpu):
        return ""
    operators = [f"{len(names)} {operator}" for operator, names in placed.on_cpu.items()]
    return (
        f"{outcome.stack.runtime} ran {share_of_nodes(placed)} nodes itself, and left "
        f"{listed(operators)} to ORT's CPU provider."
    )
