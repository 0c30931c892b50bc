"""Whether the findings' scripts fail for their bugs, and pass where those are gone.

Each runs alone in an empty folder, on a stack's own Python, which has no quantrepro. On the other
releases it is held to `triage` of the finding's model, which asks the judge.
"""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from quantrepro.engine.engine import Engine
from quantrepro.engine.job import worker_variables
from quantrepro.hunt.findings import Finding
from quantrepro.hunt.folder import read_folder
from quantrepro.inputs.log import parse_log
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.symptoms import Raises
from quantrepro.known.symptoms import load_known
from quantrepro.reduce.outputs import read_description
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.derived import derive

OTHERS = ("1.20.1", "1.26.0", "1.32.0")
"""Each finding is tried on these, and on the newest release where its case is clean."""
_PYTEST = ("-B", "-m", "pytest", "-q", "--capture=no", "--tb=native", "-p", "no:cacheprovider")
_COMMAND = (sys.executable, "-m", "quantrepro")


def scripts(folder: Path, release: str, seed: int, graphs: int, jobs: int) -> None:
    """A hunt that is in the folder already is not made again."""
    hunt = folder / f"{release}-seed-{seed}"
    if not hunt.exists():
        options = [f"--ort={release}", f"--graphs={graphs}", f"--seed={seed}", f"--jobs={jobs}"]
        subprocess.run(
            [*_COMMAND, "hunt", *options, f"--out={hunt}"], capture_output=True, check=True
        )
    findings, counts, lengths = read_folder(hunt).findings, Counter[str](), []
    with Engine() as engine, ThreadPoolExecutor(jobs) as pool:
        every = pool.map(partial(_results, engine), findings)
        for finding, results in zip(findings, every, strict=True):
            script = Path(finding.model).with_suffix(".py")
            lengths += [len(script.read_text("utf-8").splitlines())] if script.exists() else []
            counts.update(result.partition(" on ")[0] for result in results)
            print(f"{finding.name}: {'; '.join(results)}", flush=True)
    print(f"\n{len(findings)} findings: {dict(Counter(each.kind for each in findings))}")
    print(f"Lines: median {statistics.median(lengths):g}, most {max(lengths)}")
    for what, count in sorted(counts.items()):
        print(f"{count:4} {what}")


def _results(engine: Engine, finding: Finding) -> list[str]:
    """What is wrong is in capitals."""
    if not (script := Path(finding.model).with_suffix(".py")).exists():
        return ["NO SCRIPT"]
    stack, symptom = stack_named(finding.ort[0]), read_description(Path(finding.model)).symptom
    with_pytest = derive(stack, "pytest", [*stack.requires, "pytest"])
    results = []
    for how, own, arguments in [("alone", stack, ()), ("under pytest", with_pytest, _PYTEST)]:
        done = _run(engine.stacks.get(own).python, arguments, script)
        results.append(f"fails {how}" if _shows(done, symptom) else f"DOES NOT FAIL {how}")
    for release, verdict in _verdicts(finding).items():
        if verdict in ("clean", "reproduced"):
            done = _run(engine.stacks.get(stack_named(release)).python, (), script)
            if verdict == "clean":
                said = "FAILS WHERE CLEAN" if done.returncode else "passes where clean"
            elif _shows(done, symptom):
                said = "fails where reproduced"
            else:
                said = "FAILS OTHERWISE" if done.returncode else "PASSES WHERE REPRODUCED"
            results.append(f"{said} on {release}")
    return results


def _run(python: Path, arguments: Sequence[str], script: Path) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(script, folder)
        done = subprocess.run(
            [python, *arguments, script.name],
            cwd=folder,
            env={**worker_variables(), "TMPDIR": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if left := [path.name for path in Path(folder).iterdir() if path.name != script.name]:
            print(f"  IT LEFT {', '.join(left)}")
        return done


def _shows(done: subprocess.CompletedProcess[str], symptom: Fingerprint) -> bool:
    if symptom.kind == "crash":  # under pytest, it is the child that dies
        return done.returncode == -signal.Signals[symptom.type] or symptom.type in done.stdout
    if symptom.kind == "hang":
        return "TimeoutExpired" in done.stdout
    if symptom.kind == "exception":
        wanted = Raises(symptom.type, symptom.text, inside=symptom.inside)
        raised = parse_log(done.stdout).exceptions
        fits = any(wanted.fits(each.type, each.functions) for each in raised)
        words = all(part in done.stdout for part in symptom.text.split("..."))
        return done.returncode == 1 and fits and words
    starts = [symptom.type] if symptom.type else [symptom.text, "the shapes differ"]
    return done.returncode == 1 and any(f"AssertionError: {s}" in done.stdout for s in starts)


def _verdicts(finding: Finding) -> dict[str, str]:
    cases = [each for each in load_known(None)[0] if each.name in finding.known]
    clean = [[r for r in releases() if r in each.clean_on][-1:] for each in cases]
    chosen = dict.fromkeys([*OTHERS, *(release for newest in clean for release in newest)])
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "lines.jsonl")
        options = [
            f"--reported={finding.ort[0]}",
            f"--ort={','.join(chosen)}",
            "--spans-only",
            "--jobs=1",
        ]
        command = [*_COMMAND, "triage", finding.model, *options, f"--json={lines}"]
        subprocess.run(command, capture_output=True, check=False)
        results = map(json.loads, lines.read_text("utf-8").splitlines())
        return {each["ort"]: each["verdict"] for each in results if each["ort"] not in finding.ort}
