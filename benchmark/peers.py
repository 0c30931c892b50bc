"""The noxfile of the benchmark's peers: a virtual environment per release, and no isolation."""

import json
import os
from pathlib import Path

import nox

PLAN = json.loads(os.environ["BENCHMARK_PLAN"])


@nox.session
@nox.parametrize("python,lock", PLAN["stacks"], ids=PLAN["releases"])
def release(session: nox.Session, lock: str) -> None:
    session.install("--no-deps", "-r", lock)
    session.run("python", str(Path(__file__).with_name("plain.py")), "inline", *PLAN["models"])
