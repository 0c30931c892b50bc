"""Run `why` on every boundary of every bug case, and try each patch as a user would apply it.

It prints a line for each cause and then the figures. With --record it keeps the causes in the
histories. It exits with 1 if a patch, applied with `patch`, leaves a scenario failing.
"""

import argparse
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from statistics import median

from quantrepro.cases.catalog import select
from quantrepro.engine.engine import Engine
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.overlays import laid_over, source_in
from quantrepro.stacks.spec import Spec
from quantrepro.trials.plan import plan
from quantrepro.trials.recording import record_causes
from quantrepro.trials.runner import Runner
from quantrepro.why.answering import answers_to
from quantrepro.why.experiments import FEW_FUNCTIONS
from quantrepro.why.explaining import Explanation
from quantrepro.why.questions import questions


def turns_the_verdict(engine: Engine, found: Explanation) -> bool:
    """The patched files become a stack of their own, so nothing of `why`'s shortcut is left."""
    assert found.patch
    with engine.cache.folder() as folder:
        for name, content in found.patch.source.items():
            (file := folder / "onnxruntime" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        command = ["patch", "-p1", "--silent", "--binary"]
        subprocess.run(command, cwd=folder, input=found.patch.diff.encode(), check=True)
        patched = laid_over(found.faulty, source_in(folder / "onnxruntime"))
    scenarios = [found.module.scenario(name) for name in found.cause.scenarios]
    trials = plan({found.module: scenarios}, Spec((patched,)))
    # As a release, so that it is only run, and not probed as a candidate's repair is.
    results = [Runner(engine).run(replace(trial, base=found.faulty)) for trial in trials]
    for stack in {patched, *(trial.stack for trial in trials)}:
        engine.release(stack)
    return all(result.verdict == Verdict.CLEAN for result in results)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.causes", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every bug")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    bugs = [pair for pair in select(arguments.cases).scenarios.items() if pair[0].case.bug]
    asked = [question for pair in bugs for question in questions(*pair, [])]
    counts, seconds = Counter[str](), []
    with Engine() as engine:
        for answer in answers_to(engine, asked, arguments.jobs):
            counts["not turning here"] += not answer.explanations
            for found in answer.explanations:
                cause, is_python = found.cause, found.cause.cause == "python"
                turns = found.patch and turns_the_verdict(engine, found)
                patch = "no patch" if not found.patch else "patch turns" if turns else "PATCH FAILS"
                is_small = is_python and len(cause.functions) <= FEW_FUNCTIONS
                counts.update([cause.cause, *[patch] * is_python, *["few functions"] * is_small])
                counts["harms another"] += bool(found.harmed)
                seconds += [answer.seconds] * is_python
                size = f"{len(cause.functions)} functions, {patch}" if is_python else ""
                row = (found.module.name, *cause.boundary, cause.cause, f"{answer.seconds:.0f} s")
                print(*row, size, flush=True)
            if arguments.record:
                causes = [found.cause for found in answer.explanations]
                record_causes(engine.cache, answer.question.module, causes)
    print(f"{len(asked)} boundaries: {dict(counts)}.")
    print(f"A cause in Python took a median of {median(seconds or [0]):.0f} s.")
    return int(counts["PATCH FAILS"] > 0)


if __name__ == "__main__":
    sys.exit(main())
