"""Explaining many boundaries side by side."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from quantrepro.core.text import counted
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.stack import Stack
from quantrepro.trials.runner import Runner
from quantrepro.why.explaining import Answer, Question, explain


def answers_to(engine: Engine, asked: Sequence[Question], jobs: int | None) -> Iterator[Answer]:
    """Yield them in order. A stack keeps its fork server only while a question is using it."""
    runner, in_use, lock = Runner(engine), Counter[Stack](), threading.Lock()

    def answer(question: Question) -> Answer:
        sides = question.before, question.after
        stacks = {overridden(side, s.dependencies) for side in sides for s in question.scenarios}
        with lock:
            in_use.update(stacks)
        try:
            return explain(runner, question)
        finally:
            with lock:
                in_use.subtract(stacks)
                for stack in (stack for stack in stacks if not in_use[stack]):
                    engine.release(stack)

    pool = ThreadPoolExecutor(jobs or default_jobs())
    try:
        with engine.progress(f"Comparing {counted(len(asked), 'pair')} of builds") as update:
            for number, each in enumerate(pool.map(answer, asked), 1):
                update(number, len(asked))
                yield each
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
