"""A trial that misbehaves gets the right verdict, leaves nothing behind and harms no other."""

import json
import os

import psutil
import pytest

from quantrepro.cases.catalog import select
from quantrepro.engine.engine import Engine
from quantrepro.stacks.spec import parse_spec
from quantrepro.trials.plan import plan
from quantrepro.trials.runner import Runner
from tests.support.small_cases import FIXED, write_case

FAULTS = """
WARNING = Warns("needle ... haystack")


def leave_children():
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)", NOTES]
    subprocess.Popen(sleeper)
    # A daemon: in a session of its own, and with its parent gone.
    daemon = f"import subprocess as s; s.Popen({sleeper}, start_new_session=True)"
    subprocess.run([sys.executable, "-c", daemon])


@case.scenario(matmul, symptom=BOOM)
def healthy(trial):
    passes(trial)


@case.scenario(matmul, symptom=Crashes("SIGSEGV"))
def segfaults(trial):
    import ctypes
    leave_children()
    ctypes.string_at(0)


@case.scenario(matmul, symptom=BOOM)
def aborts(trial):
    os.abort()


@case.scenario(matmul, symptom=BOOM, seconds=2)
def hangs(trial):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    leave_children()
    time.sleep(600)


@case.scenario(matmul, symptom=BOOM)
def exits(trial):
    passes(trial)
    os._exit(0)


@case.scenario(matmul, symptom=WARNING)
def floods(trial):
    for part in range(2):
        for _ in range(30):
            os.write(2, (b"\\xff" + b"x" * 1022 + b"\\n") * 1024)
        os.write(2, b"a needle in a haystack\\n" * (1 - part))
    passes(trial)


@case.scenario(matmul, symptom=BOOM)
def floods_for_ever(trial):
    while True:
        os.write(2, b"x" * 2**20)


@case.scenario(matmul, symptom=BOOM)
def leaves_children(trial):
    leave_children()
    passes(trial)


@case.scenario(matmul, symptom=BOOM)
def spoils_its_model(trial):
    passes(trial)
    trial.model.write_bytes(b"spoilt")


@case.scenario(matmul, symptom=BOOM)
def spoils_the_cached_model(trial):
    import json
    passes(trial)
    with open(json.load(open("../job.json"))["files"] + "/model.onnx", "r+b") as cached:
        cached.write(b"spoilt")


@case.scenario(matmul, symptom=BOOM)
def spoils_the_quantizer(trial):
    import onnxruntime.quantization
    passes(trial)
    onnxruntime.quantization.quantize_dynamic = None


@case.scenario(matmul, symptom=BOOM, memory_gib=0.25)
def hoards_memory(trial):
    hoard = b"x" * 400_000_000
    time.sleep(600)


@case.scenario(matmul, symptom=BOOM, memory_gib=0.25)
def hoards_memory_briefly(trial):
    len(b"x" * 300_000_000)
    passes(trial)


@case.scenario(matmul, symptom=BOOM)
def is_killed(trial):
    os.kill(os.getpid(), signal.SIGKILL)


@case.scenario(matmul, symptom=BOOM)
def kills_its_server(trial):
    if b"serve" in open(f"/proc/{os.getppid()}/cmdline", "rb").read().split(b"\\0"):
        leave_children()
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
    passes(trial)


@case.scenario(matmul, symptom=BOOM)
def tells_its_surroundings(trial):
    import json
    imported = "onnxruntime" in sys.modules
    import numpy
    facts = dict(env=dict(os.environ), imported=imported, cwd=os.getcwd(), parent=os.getppid())
    print(json.dumps({**facts, "random": numpy.random.rand()}), file=sys.stderr)


@case.scenario(matmul, symptom=BOOM, fresh=True)
def fresh(trial):
    tells_its_surroundings.body(trial)
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not psutil.LINUX, reason="orphans are adopted only on Linux"),
]


@pytest.fixture(params=[True, False], ids=["fork", "fresh"])
def fork(request):
    return request.param


@pytest.fixture
def run(fork, tmp_path):
    # A model of its own, since one test spoils it while others may be running.
    notes = f"NOTES = {str(tmp_path)!r}\n"
    case = write_case(
        tmp_path, notes + FAULTS, name=f"faults_{os.environ.get('PYTEST_XDIST_WORKER')}"
    )
    trials = {t.scenario.name: t for t in plan(select([str(case)]).scenarios, parse_spec(FIXED))}
    with Engine(fork=fork) as engine:
        runner = Runner(engine)
        yield lambda name: runner.run(trials[name])
        assert [path for path in engine.cache.scratch.iterdir() if path.is_dir()] == []


def survivors(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if str(mark) in (p.info["cmdline"] or ())]


@pytest.mark.parametrize(
    ("scenario", "verdict", "detail"),
    [
        ("segfaults", "reproduced", "killed by SIGSEGV"),
        ("aborts", "unexplained", "killed by SIGABRT"),
        ("hangs", "error", "limit of 2 s"),
        ("exits", "unexplained", "exited with status 0 before the end"),
        ("floods", "reproduced", "a needle in a haystack"),
        ("floods_for_ever", "error", "more than 1 GiB of output"),
        ("leaves_children", "clean", ""),
        ("spoils_its_model", "clean", ""),
        ("spoils_the_cached_model", "clean", ""),
        ("spoils_the_quantizer", "clean", ""),
        ("hoards_memory", "error", "0.25 GiB of resident memory"),
        ("hoards_memory_briefly", "error", "0.25 GiB of resident memory"),
        ("is_killed", "error", "killed from outside"),
        ("kills_its_server", "clean", ""),
    ],
)
def test_fault(run, tmp_path, scenario, verdict, detail):
    result = run(scenario)
    assert result.verdict == verdict, result
    assert detail in result.detail
    assert len(result.stderr) < 50_000
    assert survivors(tmp_path) == []
    assert run("healthy").verdict == "clean"


def surroundings(result):
    return json.loads(result.stderr.splitlines()[-1])


def test_trials_see_no_secret_and_send_no_telemetry(run, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    seen = surroundings(run("tells_its_surroundings"))
    assert "hunter2" not in str(seen)
    assert seen["env"]["ORT_DISABLE_TELEMETRY"] == "1"
    assert seen["cwd"].startswith(seen["env"]["HOME"])
    assert len(seen["env"]) < 20


def test_only_forks_share_imports_and_none_shares_a_folder_or_a_seed(run, fork):
    one, two = (surroundings(run("tells_its_surroundings")) for _ in range(2))
    assert one["imported"] == fork
    assert one["parent"] == two["parent"]
    assert one["cwd"] != two["cwd"]
    assert one["random"] != two["random"]
    assert not surroundings(run("fresh"))["imported"]


@pytest.mark.parametrize("fork", [True])
def test_a_dead_fork_server_is_replaced(run):
    first = psutil.Process(surroundings(run("tells_its_surroundings"))["parent"])
    first.kill()
    assert run("healthy").verdict == "clean"
    second = surroundings(run("tells_its_surroundings"))
    assert second["imported"]
    assert second["parent"] != first.pid
