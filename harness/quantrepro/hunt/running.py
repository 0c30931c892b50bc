"""A hunt as a library call."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from quantrepro.core.cpu import native_cpu
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.hunt.collecting import Collector
from quantrepro.hunt.confirming import Confirmer
from quantrepro.hunt.findings import Hunted, Searched, merged
from quantrepro.hunt.focus import foci_between
from quantrepro.hunt.offer import Offer, offer_of
from quantrepro.hunt.search import Haul, TryPlans, search
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import try_against, try_alone
from quantrepro.hunt.writing import write_finding
from quantrepro.known.symptoms import Known
from quantrepro.stacks.stack import Stack

DEFAULT_SECONDS = 60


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


def hunt(
    engine: Engine,
    stacks: Sequence[Stack],
    baseline: Stack | None,
    options: Options,
    known: Sequence[Known] = (),
) -> Hunted:
    """The findings' files last as long as the engine, which should preload `batches.PRELOADED`.

    Ctrl-C ends the hunt, and what it had found is returned.
    """
    hunted = Hunted()
    for stack in stacks:
        try:
            one = _hunt_on(engine, stack, baseline, options, known)
        except KeyboardInterrupt:  # between the searches
            if not hunted.searches:
                raise
            hunted.searches[-1].interrupted = True
            break
        findings = merged([*hunted.findings, *one.findings])
        hunted = Hunted(searches=[*hunted.searches, *one.searches], findings=findings)
        if one.searches[0].interrupted:
            break
        engine.release(stack)
    return hunted


def _hunt_on(
    engine: Engine, stack: Stack, baseline: Stack | None, options: Options, known: Sequence[Known]
) -> Hunted:
    jobs, haul, offer = options.jobs or default_jobs(), Haul(), _offer(engine, stack, baseline)
    seconds = None if options.graphs else options.seconds or DEFAULT_SECONDS
    confirmer = Confirmer(engine, stack, baseline)
    try_plans: TryPlans = partial(try_alone, engine, stack)
    if baseline:
        try_plans = partial(try_against, engine, stack, baseline)
    try:
        with engine.progress(f"Searching {stack.column}") as update:
            steering = Steering(options.seed, offer)
            search(
                haul,
                steering,
                try_plans,
                seconds=seconds,
                graphs=options.graphs,
                jobs=jobs,
                update=update,
            )
    except KeyboardInterrupt:
        confirmer.hurried = True
    collector = Collector(confirmer, haul.leads)
    _collect(engine, collector, confirmer, jobs, len(haul.leads))
    folder, environment = Path(mkdtemp(dir=engine.cache.scratch)), engine.stacks.get(stack)
    write = partial(
        write_finding,
        folder=folder,
        environment=environment,
        baseline=baseline,
        known=known,
        optimizes=offer.optimizes,
    )
    with ThreadPoolExecutor(jobs) as pool:
        futures = [pool.submit(write, catch) for catch in collector.catches]
        try:
            findings = [future.result() for future in futures]
        except KeyboardInterrupt:  # this takes a moment, and is what Ctrl-C is to keep
            confirmer.hurried = True
            findings = [future.result() for future in futures if not future.exception()]
    searched = Searched(
        ort=stack.column,
        baseline=baseline.column if baseline else None,
        seed=options.seed,
        cpu=str(native_cpu()),
        seconds=round(haul.seconds, 1),
        fates={fate.name.lower(): count for fate, count in haul.fates.items()},
        differing=haul.differing,
        unconfirmed=collector.unconfirmed,
        lacking=offer.lacking,
        sequence=haul.sequence,
        interrupted=confirmer.hurried,
    )
    return Hunted(searches=[searched], findings=findings)


def _offer(engine: Engine, stack: Stack, baseline: Stack | None) -> Offer:
    """A gate asks for what the baseline takes, so that it shows if the candidate has lost some."""
    with ThreadPoolExecutor(2) as pool:
        theirs = pool.submit(offer_of, engine, baseline) if baseline else None
        own = offer_of(engine, stack)
    if not (baseline and theirs):
        return own
    both = theirs.result()._replace(operators=own.operators | theirs.result().operators)
    old, new = (engine.stacks.get(each).site for each in (baseline, stack))
    assert old
    assert new
    return both._replace(foci=foci_between(old, new, both))


def _collect(
    engine: Engine, collector: Collector, confirmer: Confirmer, jobs: int, count: int
) -> None:
    """After one Ctrl-C the leads are kept as they are, and after another they are left."""
    while count:
        hurried = confirmer.hurried
        activity = "Interrupted: keeping what was found" if hurried else f"Following {count} leads"
        try:
            with engine.progress(activity) as update:
                return collector.run(jobs, update)
        except KeyboardInterrupt:
            if hurried:
                break
            confirmer.hurried = True
    return None
