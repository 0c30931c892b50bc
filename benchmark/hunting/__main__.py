"""Measure `quantrepro hunt`. Run it on an idle machine.

rate      graphs a second, beside a plain loop over the same graphs
coverage  the lines of onnxruntime/quantization that those graphs reach
steady    memory and disk during a long hunt
again     the cases whose bugs are found on the releases where they show
scripts   whether the findings' scripts fail for their bugs, and pass where those are gone
rival     whether a search meets every root cause that a naive loop meets in one CPU minute
"""

import argparse
import tempfile
from pathlib import Path

from benchmark.hunting import commands, replays, rival, scripts


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmark.hunting",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    add = parser.add_argument
    add("part", choices=["rate", "coverage", "steady", "again", "scripts", "rival"])
    add("--graphs", type=int, default=3000, help="for rate, coverage and scripts")
    add("--seed", type=int, default=0, help="for scripts")
    add("--seeds", type=int, nargs="+", default=[0], help="for rival")
    add("--seconds", type=int, help="default: 3600 for steady, and 300 for again and rival")
    add("--ort", nargs="+", default=commands.RELEASES, help="for again; scripts takes the last")
    add("--jobs", type=int, default=2)
    add("--work", type=Path, help="keep the findings in this folder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.work or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if given.part == "steady":
            commands.steady(folder, given.seconds or 3600, given.jobs)
        elif given.part == "again":
            commands.again(folder, given.ort, given.seconds or 300, given.jobs)
        elif given.part == "rival":
            rival.rival(folder, given.seeds, given.seconds or 300, given.jobs)
        elif given.part == "scripts":
            scripts.scripts(folder, given.ort[-1], given.seed, given.graphs, given.jobs)
        else:
            measure = replays.rate if given.part == "rate" else replays.coverage
            measure(Path(temporary), given.graphs, given.jobs)


if __name__ == "__main__":
    main()
