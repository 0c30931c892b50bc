"""Putting the results of several shards or runs together, and saying what is missing."""

from collections.abc import Iterable

from quantrepro.core.errors import BadInput
from quantrepro.judge.verdict import Verdict
from quantrepro.trials.result import Result


def one_per_trial(results: Iterable[Result]) -> list[Result]:
    """Return, of each trial's results, the one that says most. Two answers are refused."""
    chosen: dict[tuple[str, str, str, str], Result] = {}
    for result in results:
        key = (result.case, result.scenario, result.runtime, result.column)
        other = chosen.setdefault(key, result)
        if _answers(other) and _answers(result) and other.verdict != result.verdict:
            raise BadInput(
                f"{result.id} is `{other.verdict}` in one result and `{result.verdict}` in another,"
                " so they come from different runs. Give each run a report of its own."
            )
        chosen[key] = max(other, result, key=lambda r: (_answers(r), r.status == "differs"))
    return list(chosen.values())


def missing_shards(results: Iterable[Result]) -> list[str]:
    """Return a sentence for each shard that has fewer results than its run planned."""
    runs: dict[tuple[int, ...], dict[int, set[str]]] = {}
    for result in results:
        if shard := result.shard:
            runs.setdefault(shard.sizes, {}).setdefault(shard.index, set()).add(result.id)
    return [
        _shortfall(index, len(sizes), done, size)
        for sizes, finished in runs.items()
        for index, size in enumerate(sizes, 1)
        if (done := len(finished.get(index, ()))) < size
    ]


def _answers(result: Result) -> bool:
    return result.verdict != Verdict.ERROR and not result.no_wheel


def _shortfall(index: int, count: int, done: int, size: int) -> str:
    name = f"Shard {index}/{count}" if count > 1 else "The run"
    state = "unfinished" if done else "missing"
    return f"{name} is {state}: no result for {size - done} of its {size} trials."
