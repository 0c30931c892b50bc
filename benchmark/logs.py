"""Time the answer to a log, by its size and its shape, and check it on the cases' real output.

With a result file as its argument, such as that of `quantrepro run --quick --ort all`, it lists
each output that is not recognised as its own case, or is also taken for another. It then
pastes each into the page in Chromium, in every form, and lists any answer that is not triage's.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmark.pasting import FORMS, disagreements, log_of, opened_page, outputs_of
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
    "a message's start": lambda n: "of node (Cast) Type (tensor(float16)) of output arg () ",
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
        text = log_of(result)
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


def check(results: list[Result]) -> None:
    known = load_known(None)[0]
    found = misrecognised(results, known)
    counts = Counter(f"{r.symptom}: {wrong}" if wrong else "own alone" for r, wrong in found)
    print(*(f"{count:5} {said}" for said, count in sorted(counts.items())), sep="\n")
    texts = [form(output) for output in outputs_of(results) for form in FORMS.values()]
    with opened_page() as page:
        differing = disagreements(page, texts, known)
    print(
        *differing, f"The page agrees on {len(texts) - len(differing)} of {len(texts)}.", sep="\n"
    )


def time_the_page() -> None:
    with opened_page() as page:
        for name, shape in SHAPES.items():
            timed = "text => { const t = Date.now(); answerPaste(text); return Date.now() - t; }"
            print(f"The page, {name}: {page.evaluate(timed, text_of(shape, MIB))} ms at 1 MiB")


def main() -> None:
    if sys.argv[1:]:
        check([result for name in sys.argv[1:] for result in read_results(Path(name))])
        return
    time_the_page()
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
