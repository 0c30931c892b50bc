"""A hunt as a library call."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import starmap

from quantrepro.core.checkpoints import Checkpoints
from quantrepro.core.cpu import native_cpu
from quantrepro.core.errors import BadInput
from quantrepro.core.progress import Progress, Update
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.hunt.collecting import Collector
from quantrepro.hunt.confirming import Confirmer
from quantrepro.hunt.drafts import Drafts
from quantrepro.hunt.findings import Finding, Hunted, Searched, joined
from quantrepro.hunt.focus import foci_between
from quantrepro.hunt.offer import Offer, offer_of
from quantrepro.hunt.search import SearchResults, TryPlans, search
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import try_against, try_alone
from quantrepro.inputs.arguments import check_limits
from quantrepro.known.symptoms import Known
from quantrepro.stacks.stack import Stack

DEFAULT_SECONDS = 60
_CHECKPOINT_SHARE = 0.02
"""Of the search's time. No batch is planned meanwhile, so every core may wait."""


@dataclass(frozen=True, kw_only=True)
class Options:
    seconds: float | None = None
    """How long to search each release. Reducing comes on top. Default: 60."""
    graphs: int | None = None
    """Try this many graphs instead, which gives the same findings every time."""
    seed: int = 0
    """Decides the graphs. Default: 0."""
    jobs: int | None = None
    """Workers at a time. Default: one per core."""

    def check(self) -> None:
        check_limits(seconds=self.seconds, graphs=self.graphs, jobs=self.jobs)
        if self.seconds and self.graphs:
            raise BadInput("Give --seconds or --graphs, not both.")
        if self.seed < 0:
            raise BadInput(f"--seed takes a whole number from 0 up, not {self.seed}.")


def hunt(
    engine: Engine,
    stacks: Sequence[Stack],
    baseline: Stack | None,
    options: Options,
    known: Sequence[Known] = (),
    keep: Callable[[Hunted], None] | None = None,
) -> Hunted:
    """The findings' files last as long as the engine, which should preload `batches.PRELOADED`.

    Ctrl-C ends the hunt, and what it had found is returned. In case the process is killed, `keep`
    is given that now and then too.
    """
    hunted = Hunted()

    def checkpoint(so_far: Hunted) -> None:
        assert keep
        keep(joined([hunted, so_far]))

    for stack in stacks:
        try:
            one = _hunt_on(engine, stack, baseline, options, known, checkpoint if keep else None)
        except KeyboardInterrupt:  # between the searches
            if not hunted.searches:
                raise
            hunted.searches[-1].interrupted = True
            break
        hunted = joined([hunted, one])
        if one.searches[0].interrupted:
            break
        engine.release(stack)
    return hunted


def _hunt_on(
    engine: Engine,
    stack: Stack,
    baseline: Stack | None,
    options: Options,
    known: Sequence[Known],
    keep: Callable[[Hunted], None] | None,
) -> Hunted:
    jobs, so_far, offer = (
        options.jobs or default_jobs(),
        SearchResults(),
        _offer(engine, stack, baseline),
    )
    confirmer, checkpoints = Confirmer(engine, stack, baseline), Checkpoints(_CHECKPOINT_SHARE)
    drafts = Drafts(engine, stack, baseline, known, offer.optimizes)
    collector: Collector | None = None

    def hunted(findings: list[Finding], unconfirmed: int, *, interrupted: bool) -> Hunted:
        searched = Searched(
            ort=stack.column,
            baseline=baseline.column if baseline else None,
            seed=options.seed,
            cpu=str(native_cpu()),
            seconds=round(so_far.seconds, 1),
            fates={fate.name.lower(): count for fate, count in so_far.fates.items()},
            differing=so_far.differing,
            repaired=dict(so_far.repaired.most_common()),
            unconfirmed=unconfirmed,
            lacking=offer.lacking,
            sequence=so_far.sequence,
            interrupted=interrupted,
            runtime=stack.runtime,
        )
        return Hunted(searches=[searched], findings=findings)

    def checkpoint() -> None:
        if keep and checkpoints.due and not confirmer.hurried:
            with checkpoints.taking():
                now = collector or Collector(confirmer, so_far.leads)
                leads = starmap(drafts.of_lead, now.open_leads())
                findings = [*map(drafts.of_confirmed, now.findings), *leads]
                keep(hunted(findings, now.unconfirmed, interrupted=True))

    progress = _calling(checkpoint, engine.progress)
    try_plans: TryPlans = partial(try_alone, engine, stack)
    if baseline:
        try_plans = partial(try_against, engine, stack, baseline)
    try:
        with progress(f"Searching {stack.in_words}") as update:
            search(
                so_far,
                Steering(options.seed, offer),
                try_plans,
                seconds=None if options.graphs else options.seconds or DEFAULT_SECONDS,
                graphs=options.graphs,
                jobs=jobs,
                update=update,
            )
    except KeyboardInterrupt:
        confirmer.hurried = True
    collector = Collector(confirmer, so_far.leads)
    _collect(progress, collector, confirmer, jobs, len(so_far.leads))
    with ThreadPoolExecutor(jobs) as pool:
        futures = [pool.submit(drafts.of_confirmed, found) for found in collector.findings]
        try:
            findings = [future.result() for future in futures]
        except KeyboardInterrupt:  # this takes a moment, and is what Ctrl-C is to keep
            confirmer.hurried = True
            findings = [future.result() for future in futures if not future.exception()]
    return hunted(findings, collector.unconfirmed, interrupted=confirmer.hurried)


def _calling(action: Callable[[], None], progress: Progress) -> Progress:
    """Return a `progress` that also calls `action` at each update."""

    @contextmanager
    def both(activity: str) -> Iterator[Update]:
        with progress(activity) as show:

            def update(done: float, total: float) -> None:
                action()
                show(done, total)

            yield update

    return both


def _offer(engine: Engine, stack: Stack, baseline: Stack | None) -> Offer:
    """A gate asks for what the baseline takes, so that it shows if the candidate has lost some."""
    with ThreadPoolExecutor(2) as pool:
        theirs = pool.submit(offer_of, engine, baseline.on_cpu) if baseline else None
        own = offer_of(engine, stack.on_cpu)
    if not (baseline and theirs):
        return own
    both = theirs.result()._replace(operators=own.operators | theirs.result().operators)
    old, new = (engine.stacks.get(each).site for each in (baseline, stack))
    assert old
    assert new
    return both._replace(foci=foci_between(old, new, both))


def _collect(
    progress: Progress, collector: Collector, confirmer: Confirmer, jobs: int, count: int
) -> None:
    """After one Ctrl-C the leads are kept as they are, and after another they are left."""
    while count:
        hurried = confirmer.hurried
        activity = "Interrupted: keeping what was found" if hurried else f"Following {count} leads"
        try:
            with progress(activity) as update:
                return collector.run(jobs, update)
        except KeyboardInterrupt:
            if hurried:
                break
            confirmer.hurried = True
    return None
