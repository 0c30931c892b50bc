"""How often a runtime is accused of a sound model, and how often a planted fault is caught.

A model is sound if ORT quantized it and it is `clean` on the CPU. The truth is numpy's measure of
the outputs themselves: how far they are from the float model's, beside how far the CPU's are.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmark.planted.scoring import STRONG, generate
from benchmark.runtimes.tampering import FAULTS, planted
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckOptions
from quantrepro.guest.files import EXPECTED_FILE, OUTPUTS_FILE, read_batches
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.transforms import AlreadyQuantized
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.spec import parse_one_on
from quantrepro.trials.model_input import read_input
from quantrepro.trials.outcome import JobSettings, Outcome
from quantrepro.trials.recipes import StagedModel, try_recipe

ACCUSED_AT_MOST, CAUGHT_AT_LEAST = 0.01, 0.99
BORNE_OUT = 2
"""An accusation is true if the outputs err by this many times the CPU's error."""
MOST_PLANTED = 70


class Tried(NamedTuple):
    outcome: Outcome
    error: float
    """It is NaN where there are no outputs."""


def measure(runtimes: Sequence[str], first: int, count: int) -> bool:
    with Engine() as engine, engine.cache.folder() as scratch:
        generate(engine, first, count + count // 5, scratch)
        on_cpu = ((folder, tried(engine, CPU.name, folder)) for folder in sorted(scratch.iterdir()))
        sound = ((f, each.error) for f, each in on_cpu if each.outcome.verdict == Verdict.CLEAN)
        usual = dict(islice(sound, count))
        return all([_measure_on(engine, runtime, usual) for runtime in runtimes])  # noqa: C419


def _measure_on(engine: Engine, runtime: str, usual: dict[Path, float]) -> bool:
    found = {folder: tried(engine, runtime, folder) for folder in usual}
    kinds = {folder: _kind(each, usual[folder]) for folder, each in found.items()}
    clean = [folder for folder, kind in kinds.items() if kind == "clean"][:MOST_PLANTED]
    strong, missed = 0, []
    for folder, (name, fault) in zip(clean, cycle(FAULTS.items())):
        with planted(fault):
            outcome, error = tried(engine, runtime, folder)
        strong += (is_strong := error >= STRONG * usual[folder])
        if is_strong and outcome.verdict != Verdict.REPRODUCED:
            missed.append(f"{folder.name} {name}, {usual[folder]:.2g} to {error:.2g}")
    tally = Counter(kinds.values())
    print(f"{runtime}: {', '.join(f'{n} {kind}' for kind, n in tally.most_common())}")
    print(
        f"  planted: {strong - len(missed)} of {strong} strong faults caught", *missed, sep="\n  "
    )
    for folder, (outcome, error) in found.items():
        if kinds[folder] not in ("clean", "fell back", "unsupported"):
            errors = f"{error:.2g}, and {usual[folder]:.2g} on the CPU"
            print(f"  {kinds[folder]} {folder.name}: {errors}: {one_line(outcome.detail[-200:])}")
    is_fair = tally["falsely accused"] <= ACCUSED_AT_MOST * len(found)
    return is_fair and strong - len(missed) >= CAUGHT_AT_LEAST * strong


def _kind(each: Tried, usual: float) -> str:
    outcome = each.outcome
    if outcome.verdict == Verdict.CLEAN:
        return "falsely clean" if each.error >= max(STRONG * usual, 0.1) else "clean"
    if outcome.verdict == Verdict.UNSUPPORTED:
        return "fell back" if outcome.fell_back else "unsupported"
    if outcome.verdict != Verdict.REPRODUCED:
        return "undecided"
    if not (outcome.failure and outcome.failure.wrong_numbers):
        return "raised or crashed"
    return "rightly accused" if each.error >= BORNE_OUT * usual else "falsely accused"


def tried(engine: Engine, runtime: str, seed: Path) -> Tried:
    """Judge a seed's sound model beside its float model, as `triage --reference` does."""
    apart = seed / "evaluation.npz"
    files = seed / "data.npz", apart if apart.exists() else None, seed / "float.onnx"
    given = read_input(seed / "sound.onnx", Recipe(AlreadyQuantized.name), *files)
    with engine.cache.folder() as folder:
        staged, outbox = StagedModel.of(given, folder / "files"), folder / "outbox"
        options, settings = CheckOptions(hand_back_outputs=True), JobSettings(outbox=outbox)
        stack = parse_one_on("latest", runtime)
        outcome = try_recipe(engine, stack, given.recipe, staged, options, settings)
        has_outputs = (outbox / EXPECTED_FILE).exists()
        return Tried(outcome, _error(outbox) if has_outputs else math.nan)


def _error(outbox: Path) -> float:
    """Return the worst output's error, as a share of its size."""
    actual, expected = (read_batches(outbox / name) for name in (OUTPUTS_FILE, EXPECTED_FILE))
    errors = []
    for name in expected[0]:
        got, wanted = (np.concatenate([b[name].ravel() for b in s]) for s in (actual, expected))
        if got.shape != wanted.shape or not np.isfinite(got).all():
            return math.inf
        errors.append(np.linalg.norm(got.astype(float) - wanted) / np.linalg.norm(wanted))
    return float(max(errors))
