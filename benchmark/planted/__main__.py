"""Print the share of strong faults that triage catches, and of sound models that it accuses."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmark.planted.scoring import Outcome, outcomes
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine

CAUGHT_AT_LEAST = 0.99
ACCUSED_AT_MOST = 0.01


def share(part: int, whole: int) -> str:
    return f"{part:4} of {whole:<4} {f'{part / whole:.1%}' if whole else '':>6}"


def row(name: str, group: Sequence[Outcome]) -> str:
    strong = [each for each in group if each.strong]
    caught = share(sum(not each.missed for each in strong), len(strong))
    return f"{name:24} {caught}   {share(sum(each.accused for each in group), len(group))}"


def show(found: Sequence[Outcome]) -> None:
    print(f"{'':24} strong faults caught  sound models accused")
    print(row("all", found))
    for field in ("fault", "family"):
        print()
        for name in sorted({getattr(each.truth, field) for each in found}):
            print(row(name, [each for each in found if getattr(each.truth, field) == name]))
    hardly = sum(each.hardly_quantized for each in found)
    print(f"\nNeither clean nor accused, as almost nothing was quantized: {hardly}")
    for each in found:
        truth = each.truth
        seed = f"{truth.seed} ({truth.family}: {' '.join(truth.operators)})"
        error = f"error {truth.sound_error:.2g}"
        if each.missed:
            fault = f"{truth.fault}, {truth.where}, {error} to {truth.planted_error:.2g}"
            print(f"missed {seed}: {fault}: {one_line(' '.join(each.planted), 200)}")
        if each.accused:
            print(f"accused {seed}: {error}: {one_line(' '.join(each.sound), 200)}")


def targets_met(found: Sequence[Outcome]) -> bool:
    caught = [not each.missed for each in found if each.strong]
    accused = sum(each.accused for each in found)
    return sum(caught) >= CAUGHT_AT_LEAST * len(caught) and accused <= ACCUSED_AT_MOST * len(found)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmark.planted", description=__doc__)
    parser.add_argument("--first", type=int, default=900_000, metavar="SEED")
    parser.add_argument("--count", type=int, default=1960, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the models in this folder")
    given = parser.parse_args()
    if given.first < 0 or given.count < 1:
        parser.error("--first must be at least 0, and --count at least 1")
    with Engine() as engine, engine.cache.folder() as scratch:
        found = list(outcomes(engine, given.first, given.count, given.keep or scratch))
    show(found)
    met = targets_met(found)
    targets = f"at least {CAUGHT_AT_LEAST:.0%} caught and at most {ACCUSED_AT_MOST:.0%} accused"
    print(f"{targets}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
