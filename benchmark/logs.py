"""Time the answer to a log, by its size and its shape, and check it on the cases' real output.

With a result file as its argument, such as that of `quantrepro run --quick --ort all`, it lists
each output that is not recognised as its own case, or is also taken for another.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from quantrepro.inputs.files import MIB
from quantrepro.inputs.log import parse_log
from quantrepro.judge.verdict import Verdict
from quantrepro.known.logs import match_log
from quantrepro.known.setting import setting_in
from quantrepro.known.symptoms import Known, load_known
from quantrepro.trials.result import Result, read_results

ERROR = "\nNotImplemented: Could not find an implementation for ConvInteger(10) node\n"
SHAPES: dict[str, Callable[[int], str]] = {
    "lines of a run": lambda n: f"2024-05-01 10:00:00 INFO step {n}: loss 0.{n} in 12 ms\n",
    "one word": lambda n: f"{n:x}",
    "one line": lambda n: f'File "{n}.py: Error {n}. ',
    "tracebacks": lambda n: f'  File "a.py", line {n}, in f\nKeyError: {n}\n',
    "near misses": lambda n: f"Fail: Could not find an implementation for the node {n}\n",
}


def seconds(log: Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "quantrepro", "triage", str(log)]
    assert "ConvInteger" in subprocess.check_output(command, text=True)
    return time.perf_counter() - start


def text_of(shape: Callable[[int], str], size: int) -> str:
    pieces = map(shape, range(size // len(shape(0)) + 1))
    return "".join(pieces)[: size - len(ERROR)] + ERROR


def misrecognised(results: Iterable[Result], known: list[Known]) -> Iterator[tuple[Result, str]]:
    """Yield each output that shows a specific symptom, with what is wrong with its answer.

    Cases that share a message are all named, and each must then say when it is the cause.
    """
    by_name = {one.name: one for one in known}
    for result in results:
        own = by_name.get(result.symptom or "")
        if not own or result.verdict != Verdict.REPRODUCED:
            continue
        text = f"{result.stderr}\n{result.traceback}"
        matches = match_log(parse_log(text), known, result.column, setting_in(text))
        named = [match.known for match in matches if match.counts]
        others = [one for one in named if one.module is not own.module]
        if len(others) == len(named):
            yield result, f"taken for {sorted(one.name for one in named)}"
        elif others:
            told = all(one.symptom.when for one in [own, *others])
            names = sorted(one.name for one in others)
            yield result, f"{'told apart from' if told else 'also taken for'} {names}"
        else:
            yield result, ""


def main() -> None:
    if sys.argv[1:]:
        found = misrecognised(read_results(Path(sys.argv[1])), load_known(None)[0])
        counts = Counter(f"{r.symptom}: {wrong}" if wrong else "own alone" for r, wrong in found)
        print(*(f"{count:5} {said}" for said, count in sorted(counts.items())), sep="\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "log.txt")).write_text(ERROR)
        print(f"A short log: {statistics.median(seconds(log) for _ in range(9)):.2f} s")
        for name, shape in SHAPES.items():
            times = []
            for size in (1, 4, 16):
                log.write_text(text_of(shape, size * MIB))
                times.append(f"{seconds(log):.1f} s at {size} MiB")
            print(f"{name}: {', '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
