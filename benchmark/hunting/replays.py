"""The parts that give a search's graphs to a plain loop: its rate, and the lines it reaches."""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import quantrepro
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.generate.calls import recipe_source
from quantrepro.guest.files import save_batches
from quantrepro.guest.hunting import save_graphs
from quantrepro.guest.options import without_option
from quantrepro.hunt.batches import PRELOADED, job_fields
from quantrepro.hunt.offer import offer_of
from quantrepro.hunt.plans import Plan
from quantrepro.hunt.recipes import OPTIMIZE
from quantrepro.hunt.search import SearchResults, search
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.trying import Attempted, attempt_alone, try_alone
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import derive

STACK = stack_named("1.32.0")
LOOP = Path(__file__).with_name("plain_loop.py")
_ROUNDS = 3
_CONTESTANTS = ("The search", "A plain loop with the same calls", "Without the judge's sessions")


def _searched(engine: Engine, graphs: int, jobs: int) -> tuple[list[Plan], float]:
    """Return the plans that a search tries, but for those that crash, and its seconds."""
    so_far, plans = SearchResults(), list[Plan]()

    def noting(batch: Sequence[Plan], until: float | None) -> list[Attempted]:
        results = try_alone(engine, STACK, batch, until)
        fatal = ("crash", "hang")
        plans.extend(r.plan for r in results if not (r.lead and r.lead.identity.kind in fatal))
        return results

    steering = Steering(0, offer_of(engine, STACK))
    search(
        so_far,
        steering,
        noting,
        seconds=None,
        graphs=graphs,
        jobs=jobs,
        update=lambda *_: None,
    )
    return plans, so_far.seconds


def _write(plans: Sequence[Plan], folder: Path) -> float:
    """Return the CPU seconds that this takes, which any loop would have to spend."""
    began = time.process_time()
    for number, plan in enumerate(plans):
        (own := folder / str(number)).mkdir(parents=True)
        graph, recipe = plan.build()
        (own / "model.onnx").write_bytes(graph.model.SerializeToString())
        save_batches(own / "data.npz", graph.batches)
    seconds = time.process_time() - began
    for number, plan in enumerate(plans):
        recipe = plan.build().recipe
        script = recipe_source(replace(recipe, options=without_option(recipe.options, OPTIMIZE)))
        (folder / str(number) / "quantize.py").write_text(script)
    return seconds


def _record(python: Path, plans: Sequence[Plan], folder: Path) -> None:
    """Leave a numbered folder for each plan, with the sessions that the judge opens for it."""
    specimens, work = [plan.build() for plan in plans], folder.with_name("recording")
    for each in [work, *(folder / str(number) for number in range(len(plans)))]:
        each.mkdir(parents=True)
    save_graphs(work, [(graph.model.SerializeToString(), graph.batches) for graph, _ in specimens])
    attempts = {n: attempt_alone(plans[n], each.recipe) for n, each in enumerate(specimens)}
    subprocess.run(
        [python, LOOP.with_name("recorder.py"), Path(quantrepro.__file__).parents[1], folder],
        input=json.dumps(job_fields(attempts)).encode(),
        cwd=work,
        env=worker_variables(),
        capture_output=True,
        check=True,
    )


def _loop(command: Sequence[str | Path], folder: Path, jobs: int) -> tuple[float, int]:
    """Return the loops' seconds side by side, without imports, and the graphs that they ended."""
    loops = [
        subprocess.Popen(
            [*command, LOOP, str(job), str(jobs)],
            cwd=folder,
            env=worker_variables(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for job in range(jobs)
    ]
    seconds, ended = zip(*(loop.communicate()[0].split()[-2:] for loop in loops), strict=True)
    return statistics.mean(map(float, seconds)), sum(map(int, ended))


def rate(folder: Path, graphs: int, jobs: int) -> None:
    """They take turns, as a machine's speed drifts."""
    rounds = []
    with Engine(preload=PRELOADED) as engine:
        python, judged = engine.stacks.get(STACK).python, folder / "judged"
        for number in range(_ROUNDS):
            plans, searching = _searched(engine, graphs, jobs)
            if not number:
                _record(python, plans, judged)
            rates = [graphs / searching]
            for name, more in {"same": judged, "fewer": None}.items():
                making = _write(plans, own := folder / f"{name}-{number}") / jobs
                if more:
                    shutil.copytree(more, own, dirs_exist_ok=True)
                looping, ended = _loop([python], own, jobs)
                rates.append(len(plans) / (looping + making))
            print("Graphs a second:", *(f"{each:.1f}" for each in rates), flush=True)
            rounds.append(rates)
    for place, name in enumerate(_CONTESTANTS):
        each = statistics.median(rates[place] for rates in rounds)
        times = statistics.median(rates[place] / rates[0] for rates in rounds)
        print(f"{name}: {each:.1f} graphs a second, {times:.2f} times the search's")
    print(f"{ended:,} of the graphs were quantized, run and compared")


def coverage(folder: Path, graphs: int, jobs: int) -> None:
    with Engine(preload=PRELOADED) as engine:
        _write(_searched(engine, graphs, jobs)[0], folder)
        environment = engine.stacks.get(derive(STACK, "coverage", [*STACK.requires, "coverage"]))
        tool: list[str | Path] = [environment.python, "-m", "coverage"]
        source = f"{environment.site}/onnxruntime/quantization/"
        _loop([*tool, "run", "--parallel-mode", f"--source={source}"], folder, jobs)
        for step in ("combine", "json"):
            subprocess.run([*tool, step, "--quiet"], cwd=folder, check=True)
    report = json.loads((folder / "coverage.json").read_text())
    rows = {name.removeprefix(source): each["summary"] for name, each in report["files"].items()}
    for name, each in {**rows, "all": report["totals"]}.items():
        reached, lines = each["covered_lines"], each["num_statements"]
        if lines:
            print(f"{name:60} {reached:5} of {lines:5} {reached / lines:4.0%}")
