"""What a process leaves behind on Windows and macOS: wide characters, exit codes and paths."""

import shlex
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from quantrepro import Crashes, Warns
from quantrepro.core.shell import command_line
from quantrepro.engine import engine as engine_module
from quantrepro.engine.collecting import excerpt
from quantrepro.engine.crashes import reported_signal, signal_of
from quantrepro.engine.job import Job
from quantrepro.engine.processes import Exit
from quantrepro.guest.jobs import cpu_flags
from quantrepro.judge.fingerprint import failure_of, warnings_of
from quantrepro.judge.observation import Observation
from quantrepro.judge.streams import stream_text
from quantrepro.judge.symptoms import warnings_pattern
from quantrepro.judge.verdict import judge
from quantrepro.reports.local_paths import without_local_paths
from quantrepro.stacks.stack import HOST
from tests.support.buggy_models import run_script
from tests.support.places import SAMPLES
from tests.support.small_cases import FIXED, LATEST, write_case
from tests.support.small_scripts import CONV_WORK, write_conv, write_script

CAPTURED = (SAMPLES / "windows_stderr.bin").read_bytes()
"""File descriptor 2 of ORT 1.32.0's Windows wheel, under Wine: two warnings, two of Python's."""
REMOVING = "Removing initializer 'unused_é权'. It is not used"


def wide(text):
    line = f"\x1b[0;93m2026-01-01 10:00:00.1 [W:onnxruntime:, a.cc:1 F] {text}\x1b[m\n"
    return line.encode("utf-16-le")


def test_wide_lines_and_pythons_are_both_read_whole():
    first, warning, second, other = (text := stream_text(CAPTURED)).splitlines()
    assert (first, second, "\r" in text) == ("héllo →", "after", False)
    assert (REMOVING in warning, "'plain'" in other) == (True, True)
    assert len(warnings_of(Observation(stderr=text))) == 1


@pytest.mark.parametrize("name", ["x", "вход", "上一个", "😀", "Ā"])
@pytest.mark.parametrize("before", [b"", b"odd", "ünd\r\n".encode(), b"\0", b"\x1b\0[\0m\0"])
def test_a_wide_warning_is_found_after_anything(name, before):
    text = stream_text(before + wide(f"bad {name} here") + b"Then\r\n" + wide("again"))
    assert Warns(f"bad {name} here").evidence(Observation(stderr=text))
    assert (text.splitlines()[-2], "again" in text) == ("Then", True)


def test_a_wide_line_that_python_interrupts_hides_no_later_one():
    line = wide("one warning in two parts")
    assert "the next" in stream_text(line[:-30] + b"odd" + line[-30:] + wide("the next"))


@pytest.mark.parametrize("shift", [b"", b"x"])
def test_a_wide_warning_is_kept_from_the_middle_of_a_flood(tmp_path, shift):
    noise = wide("noise") * 8000
    (tmp_path / "stderr").write_bytes(shift + noise + CAPTURED + noise + shift)
    kept = excerpt(tmp_path / "stderr", warnings_pattern(Warns(REMOVING)))
    assert (REMOVING in kept, "\0" in kept, len(kept) < 20_000) == (True, False, True)


def test_a_wide_warning_reproduces_in_a_run_an_export_and_a_triage(command, ask, engine, tmp_path):
    scenario = f"""
    @case.scenario(matmul, symptom=Warns({REMOVING!r}))
    def wide(trial):
        os.write(2, {CAPTURED!r})
        passes(trial)
    """
    case = write_case(tmp_path, scenario)
    assert "reproduced" in command("run", f"{case}::wide", f"--ort={LATEST}", status=1)
    command("export", f"{case}::wide", f"--ort={LATEST}", "--out=e")
    done = run_script(engine, tmp_path / "e/repro.py", LATEST)
    assert (done.returncode, "The bug shows" in done.stdout) == (1, True)
    assert ask("e/repro.py", "--match=initializer '.*é权'")["verdict"] == "reproduced"


def ended_with(status, stderr, engine, monkeypatch):
    """Return the observation of a job that ended so in its scenario."""

    def run_fresh(environment, job, folder, started):
        (folder / "progress.json").write_text('{"stage": "run"}')
        (folder / "stderr").write_bytes(stderr.replace("\n", "\r\n").encode())
        return Exit(status)

    monkeypatch.setattr(engine_module, "run_fresh", run_fresh)
    return engine.observe(HOST, Job(cpu_flags, fresh=True))


@pytest.mark.parametrize(
    ("status", "stderr", "signal"),
    [
        (3221225477, "", "SIGSEGV"),
        (-1073741819, "", "SIGSEGV"),
        (3221225725, "", "SIGSEGV"),
        (3221226505, "", "SIGABRT"),
        (-1073740940, "", "SIGABRT"),
        (3221225501, "", "SIGILL"),
        (3221225620, "", "SIGFPE"),
        (3221225480, "", "exception 0xC0000008"),
        (3, "Fatal Python error: Aborted\n", "SIGABRT"),
        (-11, "", "SIGSEGV"),
    ],
)
def test_a_crash_has_its_signal_on_any_system(engine, monkeypatch, status, stderr, signal):
    place = 'Current thread 0x00000024 (most recent call first):\n  File "a.py", line 2 in run\n'
    seen = ended_with(status, stderr + place, engine, monkeypatch)
    assert judge([("dies", Crashes(signal))], seen).verdict == "reproduced"
    assert (failure_of(seen).kind, failure_of(seen).inside) == ("crash", "run")


@pytest.mark.parametrize("status", [-9, 0xC0000017, 0xC000013A, -1073741515])
def test_an_end_that_the_system_caused_is_no_answer(engine, monkeypatch, status):
    seen = ended_with(status, "", engine, monkeypatch)
    assert judge([("dies", Crashes())], seen).verdict == "error"


def test_an_exit_is_no_crash_and_a_hang_is_a_hang(engine, monkeypatch):
    assert [signal_of(status, "") for status in (0, 1, 3, 255, 2**32 - 1)] == [None] * 5
    assert reported_signal("Windows fatal exception: code 0x8001010d") is None  # a handled one
    assert ended_with(1, "Timeout (0:00:20)!\nThread 0x24", engine, monkeypatch).hung_for == 20


def test_a_childs_crash_on_windows_is_not_clean(ask, tmp_path):
    said = "Windows fatal exception: access violation\r\n"
    text = f"{CONV_WORK}\nwork()\nimport os\nos.write(2, {said.encode()!r})"
    script = write_script(write_conv(tmp_path / "report").parent, text)
    assert ask(script)["detail"] == "killed by SIGSEGV"


HOME = r"C:\Users\Zoë O'Lee"
CACHE = rf"{HOME}\AppData\Local\quantrepro\quantrepro\Cache"


def crashed(path):
    return path.replace("ë", "\\xeb")


@pytest.mark.parametrize(
    "spelt",
    [str, lambda p: p.replace("\\", "\\\\"), lambda p: p.replace("\\", "/"), str.lower, crashed],
    ids=["plain", "repr", "slashes", "lower", "faulthandler"],
)
@pytest.mark.parametrize(
    ("path", "shown"),
    [
        (rf"{CACHE}\runs\run-1\tmp2\work\out\q.onnx", r"out\q.onnx"),
        (rf"{CACHE}\runs\run-1\tmp2\ort.quant.a\q.onnx", r"ort.quant.a\q.onnx"),
        (rf"{CACHE}\stacks\ort-1.11.0-ab\Lib\site-packages\onnx\a.py", r"site-packages\onnx\a.py"),
        (rf"{CACHE}\stacks\ort-1.11.0-ab\Scripts\python.exe", "python.exe"),
        (rf"{CACHE}\runs\run-1\tmp2 {CACHE}\runs\run-1\tmp2\work\q.onnx", "tmp2 q.onnx"),
        (rf"{HOME}\checks\mine.py", r"~\checks\mine.py"),
        (r"D:\Users\Some One\m.onnx", r"~\m.onnx"),
        (r"D:\models\m.onnx", r"D:\models\m.onnx"),
    ],
)
def test_windows_folders_stay_out_of_an_answer(spelt, path, shown):
    folders = PureWindowsPath(CACHE), PureWindowsPath(HOME)
    assert (
        without_local_paths(f"Load {spelt(path)} failed", *folders) == f"Load {spelt(shown)} failed"
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("'/Users/ann/Library/Caches/quantrepro/runs/r/t/work/q.onnx'", "'q.onnx'"),
        ("in /Users/ann and /Users/bo/m.onnx", "in ~ and ~/m.onnx"),
        ('File "/opt/python/lib/python3.12/runpy.py"', 'File "python3.12/runpy.py"'),
        (r'File "C:\Python311\Lib\runpy.py"', r'File "Lib\runpy.py"'),
        ("node /model/Users/ann/Gather", "node /model/Users/ann/Gather"),
    ],
)
def test_a_macs_folders_and_pythons_do_too(text, shown):
    home = PurePosixPath("/Users/ann")
    assert without_local_paths(text, home / "Library/Caches/quantrepro", home) == shown


def test_a_home_is_in_no_form_of_the_answer(ask, tmp_path):
    text = "import onnxruntime\nraise OSError(repr('C:' + r'\\Users\\ann' + 'lee' + r'\\m.onnx'))"
    answer = ask(write_script(tmp_path, text), f"--ort={FIXED}", "--markdown=a.md")
    everything = answer.said + str(answer.lines) + (tmp_path / "a.md").read_text("utf-8")
    assert ("m.onnx" in answer.said, "annlee" in everything) == (True, False)


def test_a_printed_command_suits_the_machines_shell(monkeypatch):
    words = ["quantrepro", r"C:\models\a.onnx", r"C:\my models\a.onnx", ">=1.10,<1.13", "it's $(x)"]
    assert shlex.split(command_line(words)) == words
    monkeypatch.setattr(sys, "platform", "win32")
    shown = r"""quantrepro C:\models\a.onnx "C:\my models\a.onnx" ">=1.10,<1.13" 'it''s $(x)'"""
    assert command_line(words) == shown
