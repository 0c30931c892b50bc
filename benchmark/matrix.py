"""Time a version matrix: quantrepro and its peers, on the same reproducers and releases."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from uv import find_uv_bin

from benchmark import work
from quantrepro.core.cpu import native_cpu
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.stacks.declared import stack_named

HERE = Path(__file__).resolve().parent
JOBS = 2
ROUNDS = 5

PIP_COLD, UV_COLD, COLD = "nox + pip, cold", "nox + uv, cold", "quantrepro run, cold"
FRESH, UV_WARM, FORK = "a fresh process per trial", "nox + uv, no isolation", "a bare fork loop"
RUN, PYTEST, TENFOLD = "quantrepro run", "pytest cases", "quantrepro run, ten times the trials"
TARGETS = (
    (FRESH, RUN, "at least", 4.0),
    (UV_WARM, RUN, "at least", 1.0),
    (RUN, FORK, "at most", 1.25),
    (PIP_COLD, COLD, "at least", 6.0),
    (UV_COLD, COLD, "at least", 1.5),
    (PYTEST, RUN, "at most", 1.5),
    (TENFOLD, RUN, "at most", 10.0),
)


class Bench:
    """Everyone gets the same locks, interpreters, thread settings and warm download caches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.models = work.write_models(work.write_cases(folder / "cases"), folder / "models")
        work.write_cases(folder / "tenfold", copies=10)
        stacks = [stack_named(release) for release in work.RELEASES]
        with Engine() as engine:
            self.pythons = [engine.stacks.get(stack).python for stack in stacks]
            downloads = os.environ.get("UV_CACHE_DIR", str(engine.cache.root / "downloads/uv"))
        bases = [python.resolve() for python in self.pythons]
        plan = {
            "releases": work.RELEASES,
            "stacks": [[str(base), str(s.lock)] for base, s in zip(bases, stacks, strict=True)],
            "models": list(map(str, self.models)),
        }
        path = [Path(find_uv_bin()).parent, *(base.parent for base in bases), os.environ["PATH"]]
        self.variables = {
            **{k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"},
            **worker_variables(),
            "PATH": os.pathsep.join(map(str, path)),
            "UV_CACHE_DIR": downloads,
            "BENCHMARK_PLAN": json.dumps(plan),
        }
        self.host_bytes = 0

    def call(self, command: Sequence[str | Path], **variables: str) -> None:
        environment = {**self.variables, **variables}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")

    def quantrepro(self, *arguments: str) -> list[str]:
        ort = ",".join(work.RELEASES)
        return [sys.executable, "-m", "quantrepro", *arguments, f"--ort={ort}", f"--jobs={JOBS}"]

    def cold(self) -> None:
        cache = tempfile.mkdtemp(dir=self.folder)
        self.call(self.quantrepro("run", "--cases=cases"), QUANTREPRO_CACHE=cache)

    def tenfold(self) -> None:
        command, quiet = self.quantrepro("run", "--cases=tenfold"), subprocess.DEVNULL
        host = psutil.Popen(
            command, cwd=self.folder, env=self.variables, stdout=quiet, stderr=quiet
        )
        while host.poll() is None:
            self.host_bytes = max(self.host_bytes, host.memory_info().rss)
            time.sleep(0.02)
        if host.returncode:
            sys.exit(f"{command} failed")

    def pytest(self) -> None:
        options = self.quantrepro()[-2:]
        self.call([sys.executable, "-m", "pytest", "-pquantrepro.pytest_plugin", "cases", *options])

    def nox(self, backend: str, *, cold: bool) -> None:
        envs = tempfile.mkdtemp(dir=self.folder) if cold else str(self.folder / "warm")
        nox = [sys.executable, "-m", "nox", "-f", str(HERE / "peers.py"), "--envdir", envs]
        self.call([*nox, "--force-venv-backend", backend, *([] if cold else ["-R"])])

    def plain(self, mode: str, groups: Sequence[Sequence[Path]]) -> None:
        script = HERE / "plain.py"
        commands = [[python, "-I", script, mode, *g] for python in self.pythons for g in groups]
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(self.call, commands))


def timed(contestants: Mapping[str, Callable[[], None]], rounds: int) -> dict[str, float]:
    """Median seconds. They take turns, so that a slow spell of the machine hits them all."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            began = time.perf_counter()
            contestant()
            seconds[name].append(time.perf_counter() - began)
    for name, each in seconds.items():
        print(f"{statistics.median(each):7.2f} s  {name} ({min(each):.2f} to {max(each):.2f})")
    return {name: statistics.median(each) for name, each in seconds.items()}


def measure(bench: Bench, *, warm_only: bool) -> dict[str, float]:
    for cases in ("cases", *([] if warm_only else ["tenfold"])):
        bench.call(bench.quantrepro("record", f"--cases={cases}"))
    bench.nox("uv", cold=False)
    command = [sys.executable, "-m", "quantrepro"]
    warm: dict[str, Callable[[], None]] = {
        RUN: partial(bench.call, bench.quantrepro("run", "--cases=cases")),
        FORK: partial(bench.plain, "fork", [bench.models]),
        UV_WARM: partial(bench.nox, "uv", cold=False),
        PYTEST: bench.pytest,
        "quantrepro list": partial(bench.call, [*command, "list"]),
        "quantrepro --help": partial(bench.call, [*command, "--help"]),
    }
    seconds = timed(warm, ROUNDS)
    if not warm_only:
        seconds |= timed({COLD: bench.cold, UV_COLD: partial(bench.nox, "uv", cold=True)}, 3)
        slow: dict[str, Callable[[], None]] = {
            FRESH: partial(bench.plain, "inline", [[model] for model in bench.models]),
            TENFOLD: bench.tenfold,
            PIP_COLD: partial(bench.nox, "venv", cold=True),
        }
        seconds |= timed(slow, 1)
        print(f"{bench.host_bytes / 1e6:7.0f} MB the host's peak at ten times the trials")
    return seconds


def main() -> None:
    print(f"{work.REPRODUCERS} reproducers × {len(work.RELEASES)} releases on {native_cpu()}")
    # Beside the cache, where uv can link files instead of copying them.
    with Engine() as engine, engine.cache.folder() as folder:
        seconds = measure(Bench(folder), warm_only="--warm" in sys.argv)
    for slower, faster, bound, target in TARGETS:
        if slower in seconds and faster in seconds:
            ratio = seconds[slower] / seconds[faster]
            met = ratio >= target if bound == "at least" else ratio <= target
            verdict = "met" if met else "MISSED"
            print(f"{ratio:7.2f}×  {slower} / {faster}: {bound} {target:g}, {verdict}")


if __name__ == "__main__":
    main()
