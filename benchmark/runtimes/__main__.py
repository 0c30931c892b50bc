"""Measure the verdicts on other runtimes, or what a trial costs there."""

import argparse
import sys

from benchmark.runtimes import costs, verdicts
from quantrepro.guest.runtimes import CPU
from quantrepro.stacks.runtimes import parse_runtimes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmark.runtimes", description=__doc__)
    parser.add_argument("part", choices=["verdicts", "costs"], nargs="?", default="verdicts")
    parser.add_argument("--on", default="all")
    parser.add_argument("--first", type=int, default=700_000, metavar="SEED")
    parser.add_argument("--count", type=int, default=200, metavar="N")
    given = parser.parse_args()
    runtimes = [name for name in parse_runtimes(given.on) if name != CPU.name]
    if given.part == "costs":
        return 0 if costs.measure(runtimes, given.count) else 1
    return 0 if verdicts.measure(runtimes, given.first, given.count) else 1


if __name__ == "__main__":
    sys.exit(main())
