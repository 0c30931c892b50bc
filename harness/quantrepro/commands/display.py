"""The terminal: plain text on standard output, progress bars on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from quantrepro.core.progress import Progress, Update
from quantrepro.core.text import one_line, plain

if TYPE_CHECKING:
    import rich.progress

    from quantrepro.engine.engine import Engine
    from quantrepro.stacks.stack import Stack

_QUIET_SECONDS = 15
"""How long a log that is no terminal goes without word of a long activity."""


def say(text: str | Text = "", style: str = "", *, error: bool = False) -> None:
    """Print without wrapping, and without reading markup or escape codes in the text."""
    rendered = text if isinstance(text, Text) else Text(plain(text), style)
    Console(stderr=error, soft_wrap=True).print(rendered)


def warn(text: str) -> None:
    say(text, "yellow", error=True)


def complain(problems: Iterable[str]) -> None:
    for problem in problems:
        say(problem, "red", error=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Give a bar for each activity under way or, where standard error is a log, a line now and
    then.
    """
    if not sys.stderr.isatty():
        yield _logged
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        yield lambda description: _bar(bars, description)


@contextmanager
def _bar(bars: "rich.progress.Progress", description: str) -> Iterator[Update]:
    task = bars.add_task(one_line(description), total=None)
    try:
        yield lambda done, total: bars.update(task, completed=done, total=total)
    finally:
        bars.remove_task(task)


@contextmanager
def _logged(description: str) -> Iterator[Update]:
    last = time.monotonic()

    def update(done: float, total: float) -> None:
        nonlocal last
        if total and time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            sys.stderr.write(f"{one_line(description)}: {done / total:.0%}\n")

    sys.stderr.write(f"{one_line(description)}\n")
    yield update


def announce_downloads(engine: "Engine", stacks: Sequence["Stack"]) -> None:
    from quantrepro.stacks.wheels import download_notice  # a log's answer does without it

    if notice := download_notice(stacks, engine.stacks.is_made):
        say(notice, error=True)
