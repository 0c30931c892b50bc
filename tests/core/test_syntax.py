"""Source is parsed safely from several threads."""

import time
from concurrent.futures import ThreadPoolExecutor

from quantrepro.core.syntax import parse


class SlowToCollect:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.002)


def test_a_finalizer_that_switches_threads_does_not_break_a_parse():
    def statements(_):
        SlowToCollect()
        return len(parse("x = [1, 2]\n" * 1000).body)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(statements, range(10))) == [1000] * 10
