"""What a front hears while triage is under way."""

from collections.abc import Callable
from typing import NamedTuple

from quantrepro.search.searching import Search
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial


class Listener(NamedTuple):
    first_news: Callable[[TriageTrial], None] = lambda _: None
    """It is told of the reported and the newest release, if others are yet to run."""
    verdict: Callable[[Triage], None] = lambda _: None
    """It is told once only remedies are left to try."""
    search: Callable[[Search], None] = lambda _: None
    """It is told after each try of a search for remedies."""
