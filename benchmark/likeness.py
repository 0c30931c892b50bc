"""How often `list --model` puts first the case that a run of the model names.

The models are a hunt's findings, so none comes from a case, and the truth is the real release's.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.hunting.commands import RELEASES


def quantrepro(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "quantrepro", *arguments], text=True)


def named_findings(folder: Path, release: str, graphs: int, seed: int) -> dict[str, set[str]]:
    """Return the cases that name each finding, by the path of its model."""
    search = [f"--ort={release}", f"--graphs={graphs}", f"--seed={seed}"]
    if not (folder / "hunt.json").exists():
        quantrepro("hunt", *search, f"--out={folder}")
    findings = json.loads((folder / "hunt.json").read_text(encoding="utf-8"))["findings"]
    return {f["model"]: {k.partition(".")[0] for k in f["known"]} for f in findings if f["known"]}


def put_first(model: str, release: str) -> list[str]:
    printed = quantrepro("list", f"--ort={release}", f"--model={model}")
    # resnet50_dag  Static quantization of…
    #   alike: Relu after Concat
    return re.findall(r"(?m)^(\w+)  .*\n  alike", printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--work", type=Path, help="Keep the hunts here, and use them again.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for release in RELEASES:
            folder = Path(given.work or scratch, f"{release}-{given.graphs}-{given.seed}")
            places, lengths = [], []
            for model, cases in named_findings(folder, release, given.graphs, given.seed).items():
                lengths.append(len(first := put_first(model, release)))
                found = [n for n, name in enumerate(first) if name in cases]
                places += found[:1]
                if not found:
                    print(f"  missed {' or '.join(sorted(cases))} in {Path(model).parent.name}")
            print(
                f"{release}: of {len(lengths)}, {len(places)} put first, {places.count(0)} at the "
                f"top, among a median of {statistics.median(lengths):g} (at most {max(lengths)})"
            )


if __name__ == "__main__":
    main()
