"""The search's tries in words."""

from quantrepro.core.text import one_line, without_folders
from quantrepro.judge.fingerprint import telling_line
from quantrepro.reports.document import code
from quantrepro.reports.quality_words import quality_in_brief
from quantrepro.search.attempts import Attempt
from quantrepro.search.searching import Search


def news(search: Search) -> str:
    """Return a line on the last try, and on the best so far."""
    last, best = search.attempts[-1], search.best
    line = f"Try {len(search.attempts)}: {in_brief(last)}."
    if best is last:
        return f"{line} That is the best so far."
    return f"{line} The best so far is try {search.attempts.index(best) + 1}." if best else line


def title(attempt: Attempt) -> str:
    return one_line(attempt.change.in_brief or attempt.change.text, 90)


def in_brief(attempt: Attempt) -> str:
    if not attempt.quality:
        return f"{title(attempt)}, which fails with {why_it_failed(attempt)}"
    bounded = [
        name for target in attempt.targets if target.is_of_quality for name in target.figures
    ]
    said = quality_in_brief(attempt.quality, bounded)
    check = ", which fails the check" * attempt.fails_the_check
    return f"{title(attempt)}, with {said} at {attempt.size:.3f} of the size{check}"


def why_it_failed(attempt: Attempt) -> str:
    outcome = attempt.outcome
    where = f" on {outcome.stack.runtime}" if outcome.stack.runs_on else ""
    return code(without_folders(telling_line(outcome.detail)), 200) + where
