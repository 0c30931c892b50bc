"""Scripts in the forms in which people send them, on real releases."""

import stat
import zipfile
from textwrap import dedent

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.guest.scripts import MIRROR
from quantrepro.inputs import archive
from quantrepro.inputs.foreign_paths import move_paths
from quantrepro.inputs.script import read_script
from tests.support.small_cases import FIXED, LATEST
from tests.support.small_scripts import (
    CONV_WORK,
    NO_KERNEL,
    opening_of,
    write_conv,
    write_notebook,
    write_script,
    write_zip,
)

OLD = f"--ort={FIXED}"


@pytest.fixture
def script(tmp_path):
    """Write a script that has `work()`, in a folder with its model."""
    folder = write_conv(tmp_path / "report").parent
    return lambda text, name="script.py": write_script(folder, CONV_WORK + dedent(text), name)


def is_the_known_bug(answer):
    line = answer.lines[FIXED]
    return (line["verdict"], line["known"]) == ("reproduced", [NO_KERNEL])


ELSEWHERE = {
    "thread": "import threading\nthreading.Thread(target=work).start()",
    "unittest": """
        import unittest
        class It(unittest.TestCase):
            def test_it(self):
                with self.subTest():
                    work()
        if __name__ == "__main__":
            unittest.main()
    """,
    "test functions": """
        import pytest
        def test_nothing(): pass
        @pytest.mark.parametrize("name", ["conv.onnx"])
        def test_it(name): work(name)
    """,
    "async test": "def test_nothing(): pass\nasync def test_it(): work()",
    "checked child": """
        import subprocess, sys
        work() if sys.argv[1:] else subprocess.run([sys.executable, __file__, "x"], check=True)
    """,
    "unchecked child": """
        import subprocess, sys
        work() if sys.argv[1:] else subprocess.getoutput("python script.py x")
    """,
    "spawned process": """
        import multiprocessing
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
    """,
    "pool": """
        import multiprocessing
        with multiprocessing.Pool(1) as pool:
            pool.map(work, ["conv.onnx"])
    """,
}


@pytest.mark.parametrize("where", ELSEWHERE)
def test_a_failure_counts_wherever_it_happens(ask, script, where):
    answer = ask(script(ELSEWHERE[where]), OLD)
    assert is_the_known_bug(answer)
    assert 'File "/' not in answer.lines[FIXED]["traceback"]


@pytest.mark.parametrize("where", ["test functions", "unchecked child"])
def test_work_that_passes_elsewhere_is_clean(ask, script, where):
    assert ask(script(ELSEWHERE[where]))["verdict"] == "clean"


def test_a_childs_failure_is_seen_without_the_sandbox_too(ask, script):
    assert is_the_known_bug(ask(script(ELSEWHERE["unchecked child"]), OLD, "--no-sandbox"))


def test_a_childs_crash_is_not_clean(ask, script):
    text = "import os\nwork()\nos.system('python -c \"import ctypes; ctypes.string_at(0)\"')"
    assert ask(script(text))["detail"] == "killed by SIGSEGV"


@pytest.mark.parametrize(
    "text", ["", "import pytest\n@pytest.mark.skip\ndef test_it(): work()"], ids=["idle", "skipped"]
)
def test_a_script_that_never_reaches_ort_is_not_clean(ask, script, text):
    answer = ask(script(text), status=3)
    said = "was skipped" if text else "never called onnxruntime"
    assert (answer["verdict"], said in answer.said) == ("unexplained", True)


@pytest.mark.parametrize("call", ['work("resnet50.onnx")', 'n = 50\nwork(f"resnet{n}.onnx")'])
@pytest.mark.parametrize("release", [FIXED, LATEST])
def test_a_missing_model_stops_it_and_is_named(ask, script, call, release):
    assert "needs resnet50.onnx" in ask(script(call), f"--ort={release}", status=2).said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("work()\nimport os\nos.system('python convert.py')", "runs convert.py"),
        ("!python -m onnxruntime.quantization.preprocess --input no.onnx --output p", "no.onnx"),
        ("work()\n!optimum-cli onnxruntime quantize", "optimum-cli, which is not installed"),
        ("open('l.onnx', 'w').write('version https://git-lfs')\nwork('l.onnx')", "Git LFS"),
    ],
    ids=["script", "model", "program", "pointer"],
)
def test_a_step_that_lacks_its_file_stops_it(ask, script, text, said):
    assert said in ask(script(text), status=2).said


def test_a_skipped_test_is_not_clean_beside_one_that_passes(ask, script):
    text = "import pytest\ndef test_a(): work()\ndef test_b(): pytest.importorskip('nowhere')"
    answer = ask(script(text), status=3)
    assert (answer["verdict"], "nowhere" in answer["detail"]) == ("unexplained", True)


def test_a_known_error_that_is_caught_and_printed_opens_the_answer(ask, script, tmp_path):
    ask(script("try: work()\nexcept Exception as e: print('Oh:', e)"), OLD, "--markdown=a.md")
    words, _ = opening_of(tmp_path / "a.md")
    assert (f"on {FIXED} it catches" in words, "QuantType.QUInt8" in words) == (True, True)


def test_a_wrong_feed_is_the_scripts_own(ask, script):
    answer = ask(script("onnxruntime.InferenceSession('conv.onnx').run(None, {'z': 1})"), status=3)
    assert answer["verdict"] == "unexplained"


def test_a_slip_is_the_scripts_own(ask, script):
    text = "def quantize_static(a): pass\nquantize_static(b=1)"
    answer = ask(script(text), status=3)
    assert answer["verdict"] == "unexplained"
    assert ("check the script" in answer.said, "this release" in answer.said) == (True, False)


def test_usage_is_shown_and_arguments_are_passed(ask, command, script, tmp_path):
    path = script("""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--input_model", required=True)
        print("sum", work(parser.parse_args().input_model)[0].size)
    """)
    assert "usage: script.py [-h] --input_model" in ask(path, status=2).said
    far = write_conv(tmp_path / "far", "other.onnx")
    for model in ("conv.onnx", far):
        options = [f"--ort={LATEST}", "--markdown=a.md", "--", "--input_model", model]
        assert "sum 32" in command("triage", "--verbose", path, *options)
    assert "-- --input_model other.onnx" in (tmp_path / "a.md").read_text("utf-8")
    assert "needs arguments" in ask(script("import sys\nwork(sys.argv[1])"), status=2).said


def test_what_a_script_prints_is_kept_by_release(ask, script):
    path = script("print('ORT', onnxruntime.__version__)\nwork()")
    answer = ask(path, f"--ort={FIXED},{LATEST}")
    for release in (FIXED, LATEST):
        assert answer.lines[release]["stdout"].startswith(f"ORT {release}\n")
        assert f"On {release}: ORT {release}" in answer.said


@pytest.mark.parametrize(
    "call",
    [
        r'work(r"C:\Users\some one\models\conv.onnx")',
        'import os\nwork(os.path.join("/home/someone/models", "conv.onnx"))',
        'import os\nos.chdir("/content/drive")\nwork("/content/drive/conv.onnx")',
        'from pathlib import Path\nwork(Path.home() / "Downloads" / "conv.onnx")',
        'import os\nopen(os.path.join("out", "log"), "w")\nwork(os.path.join("in", "conv.onnx"))',
    ],
)
def test_a_path_from_another_machine_leads_to_the_file_beside_it(ask, script, call):
    answer = ask(script(call.replace("\n", ";") + "\n", "a.py"), OLD)
    assert is_the_known_bug(answer)
    assert "`conv.onnx` beside the script was used" in answer.said


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        (
            'f("D:\\\\a\\\\m.onnx", "D:/b/m.onnx")',
            'f("@/D/a/m.onnx", "@/D/b/m.onnx")',
        ),
        ('f(f"/content/drive/{name}.onnx")', 'f(f"@/content/drive/{name}.onnx")'),
        (
            'f("../m.onnx", skip=["/model.22/Concat"])',
            'f("@/m.onnx", skip=["/model.22/Concat"])',
        ),
        ('run("tool --in /nfs/x/m.onnx")', 'run("tool --in @/nfs/x/m.onnx")'),
        ('f("m.onnx", "out/m.onnx", root + "/m.onnx")', None),
        ('f("/home/someone/another.onnx")', None),
    ],
)
def test_only_paths_are_moved(tmp_path, text, moved):
    found = move_paths(text, tmp_path, {"m.onnx": write_conv(tmp_path, "m.onnx")})
    assert (found.source, bool(found.links)) == ((moved or text).replace("@", MIRROR), bool(moved))


def test_a_notebook_runs_with_its_magics_and_its_pins(ask, tmp_path):
    notebook = write_notebook(
        write_conv(tmp_path).with_name("report.ipynb"),
        f"%matplotlib inline\n!pip install -q onnxruntime-gpu=={FIXED} 'toolz<0.12' git+https://x/y",
        "from google.colab import drive\ndrive.mount('/content/drive')",
        "%%writefile names.py\nCOPY = 'copy.onnx'",
        f"%%time\n{CONV_WORK}",
        "from names import COPY\n!cp conv.onnx {COPY}\nimport asyncio, toolz",
        "await asyncio.sleep(0)\n%time work(COPY)",
    )
    answer = ask(notebook, "--markdown=a.md")
    assert is_the_known_bug(answer)
    assert (answer["verdict"], answer["packages"]["toolz"]) == ("clean", "0.11.2")
    assert f"{FIXED} (reported)" in answer.said
    assert "`git+https://x/y`, which was left out" in answer.said
    words, _ = opening_of(tmp_path / "a.md")
    assert all(part in words for part in ("ConvInteger", "fixed in 1.24.1", "QuantType.QUInt8"))


def test_a_notebook_that_cannot_run_is_answered_from_its_saved_error(ask, tmp_path):
    saved = "NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an "
    error = {"traceback": [f"\x1b[0;31m{saved}implementation for ConvInteger(10) node"]}
    notebook = write_notebook(tmp_path / "n.ipynb", f"{CONV_WORK}\nwork()", outputs=[error])
    said = ask(notebook, status=2).said
    assert ("needs conv.onnx" in said, "QuantType.QUInt8" in said) == (True, True)


def test_cells_in_a_py_file_run(ask, script):
    assert is_the_known_bug(ask(script("pip install -q onnx onnxruntime\n%time work()"), OLD))


@pytest.mark.parametrize(
    ("content", "said"),
    [("{}", "not a Jupyter notebook"), ('{"cells": []}', "no code cell"), (None, "cell 3")],
)
def test_a_broken_notebook_is_named(tmp_path, content, said):
    path = write_notebook(tmp_path / "n.ipynb", "import os", "def f(:")
    if content:
        path.write_text(content)
    with pytest.raises(BadInput, match=said):
        read_script(path)


def test_an_archives_script_runs_among_its_files(ask, tmp_path):
    members = {
        "repro/code/main.py": "from helper import work\nwork('../models/conv.onnx')",
        "repro/code/helper.py": CONV_WORK,
        "repro\\models\\conv.onnx": write_conv(tmp_path / "made").read_bytes(),
        "__MACOSX/repro/._main.py": b"\0",
        "repro/log.txt": "It fails.",
    }
    path = write_zip(tmp_path / "a.zip", members)
    answer = ask(path, OLD)
    assert is_the_known_bug(answer)
    assert "`repro/code/main.py` was taken from `a.zip`" in answer.said
    assert is_the_known_bug(ask(path, OLD, "--dynamic"))


def test_among_several_scripts_one_must_be_chosen(command, tmp_path):
    path = write_zip(tmp_path / "a.zip", {"one.py": "", "two.py": "", "log.txt": "No error."})
    assert "one.py, two.py. Choose one with --member" in command("triage", path, status=2)
    assert command("triage", path, "--member=log.txt").startswith("Not known")


def link():
    member = zipfile.ZipInfo("link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("name", ["../out.py", "a/../../out.py", "..\\out.py", "C:out.py", link()])
def test_no_member_lands_outside_the_folder(tmp_path, name):
    path = write_zip(tmp_path / "a.zip", {"fine.py": "", name: "x"})
    with pytest.raises(BadInput, match="outside"):
        archive.unpack(path, tmp_path / "in")
    assert list(tmp_path.iterdir()) == [path]


def test_an_archive_has_limits(tmp_path, monkeypatch):
    many = {f"{number}.py": "" for number in range(archive.MOST_MEMBERS + 1)}
    monkeypatch.setattr(archive, "MOST_UNPACKED", 2**20)
    for members, said in [(many, "limit of 2,000"), ({"a": bytes(2**20 + 1)}, "limit of 1 MiB")]:
        with pytest.raises(BadInput, match=said):
            archive.unpack(write_zip(tmp_path / "a.zip", members), tmp_path / "in")
    (tmp_path / "a.zip").write_text("PK")
    with pytest.raises(BadInput, match="not a zip"):
        archive.unpack(tmp_path / "a.zip", tmp_path / "in")
