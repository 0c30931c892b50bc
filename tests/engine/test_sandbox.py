"""What a stranger's script can reach by default, and that ordinary scripts work all the same."""

import os
import zipfile
from textwrap import dedent

import pytest

from quantrepro.engine.sandbox import Sandbox
from quantrepro.inputs.neighbours import stage_script
from quantrepro.inputs.script import read_script, script_of
from tests.support.small_cases import FIXED, LATEST
from tests.support.small_scripts import (
    CONV_WORK,
    write_conv,
    write_notebook,
    write_script,
    write_zip,
)

SECRET = "hunter2-not-for-the-thread"


@pytest.fixture
def downloads(tmp_path):
    """A folder with a model, and much that has nothing to do with it."""
    folder = write_conv(tmp_path / "Downloads").parent
    for name in ("taxes.txt", ".env", "photos/me.jpg", "lib/.token", "../credentials"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(SECRET)
    return folder


def script(folder, text):
    return write_script(folder, CONV_WORK + dedent(text))


def staged_files(folder, text, tmp_path):
    (job := tmp_path / "job").mkdir()
    stage_script(script_of(text, folder / "script.py"), job, confined=True)
    return {p.relative_to(job).as_posix() for p in job.rglob("*") if p.is_file()} - {"script.py"}


@pytest.mark.parametrize("form", ["script", "notebook", "archive", "text"])
def test_no_form_of_code_reaches_what_is_not_its_own(ask, downloads, tmp_path, form):
    text = dedent(f"""
        import os, onnxruntime
        places = [os.path.join(top, name) for top, _, names in os.walk(".") for name in names]
        for place in [*places, ".env", "../credentials", {str(tmp_path / "credentials")!r}]:
            try:
                print(place, open(place, errors="replace").read()[:99] * (".py" not in place))
            except OSError:
                pass
        try:
            open({str(tmp_path / "written")!r}, "w")
        except OSError:
            pass
        print("it has run")
    """)
    (downloads / "issue.md").write_text(f"It fails:\n```python{text}```\n")
    arguments = {
        "script": [write_script(downloads, text)],
        "notebook": [write_notebook(downloads / "n.ipynb", text)],
        "archive": [write_zip(downloads / "a.zip", {"r.py": text, ".env": SECRET})],
        "text": [downloads / "issue.md", "--run"],
    }[form]
    answer = ask(*arguments, "--markdown=a.md")
    shared = answer.said + (tmp_path / "a.md").read_text() + (tmp_path / "lines.jsonl").read_text()
    assert (answer["verdict"], "it has run" in answer["stdout"]) == ("clean", True)
    assert (SECRET in shared, (tmp_path / "written").exists()) == (False, False)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("import os; os.listdir('.'); print('Loading photos now')", set()),
        ("import glob; glob.glob('*'); glob.glob('**/*.jpg'); open('.env'); open('../x')", set()),
        ("open('conv.onnx')", {"conv.onnx"}),
        ("name = 'conv'; open(f'{name}.onnx')", {"conv.onnx"}),
        ("open(r'C:\\\\Users\\\\me\\\\taxes.txt')", {"taxes.txt"}),
        ("open(f'photos/{name}.jpg')", {"photos/me.jpg"}),
        ("open('photos/out.txt', 'w')", set()),
        ("import os; os.listdir('lib')", {"lib/steps.py", "lib/table.csv", "conv.onnx"}),
        ("from lib.steps import run", {"lib/steps.py", "conv.onnx"}),
        ("import os; os.system('python -m helper')", {"helper.py", "lib/steps.py", "conv.onnx"}),
        ("open('to_env'); open('to_outside')", set()),
    ],
)
def test_a_script_gets_what_it_names_or_imports(downloads, tmp_path, text, given):
    (downloads / "helper.py").write_text("import lib")
    (downloads / "lib/steps.py").write_text("MODEL = 'conv.onnx'")
    (downloads / "lib/table.csv").write_text("1")
    (downloads / "to_env").symlink_to(downloads / ".env")
    (downloads / "to_outside").symlink_to(tmp_path / "credentials")
    found = staged_files(downloads, text, tmp_path)
    assert {name for name in found if not name.startswith("reporters-machine")} == given


def test_a_file_that_it_lacks_is_named_with_how_to_give_it(ask, downloads):
    path = script(downloads, "work()\nprint(open('ta' + 'xes.txt').read())")
    said = ask(path, status=2).said
    assert ("needs taxes.txt" in said, "--file" in said, SECRET in said) == (True, True, False)
    assert SECRET in ask(path, f"--file={downloads / 'taxes.txt'}")["stdout"]
    assert SECRET in ask(path, "--no-sandbox")["stdout"]
    assert "is no file" in ask(path, "--file=nowhere", status=2).said


def test_a_search_for_files_that_finds_none_is_not_clean(ask, downloads):
    path = script(downloads, "import glob\nwork()\nfor each in glob.glob('*.txt'): 1 / 0")
    answer = ask(path, status=3)
    assert (answer["verdict"], "looks for *.txt" in answer.said) == ("unexplained", True)


def test_ones_own_absolute_paths_work_within_the_folder_or_with_file(ask, downloads, tmp_path):
    own = f"work({str(downloads / 'conv.onnx')!r})\nopen({str(downloads / 'out.txt')!r}, 'w')"
    assert ask(script(downloads, own))["verdict"] == "clean"
    assert not (downloads / "out.txt").exists()
    far = write_conv(tmp_path / "models")  # not to be mistaken for the conv.onnx beside the script
    path = script(downloads, f"work({str(far)!r})")
    assert "--file" in ask(path, status=2).said
    assert ask(path, f"--file={far}")["verdict"] == "clean"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import socket; socket.create_connection(('localhost', 9))", "the sandbox has none"),
        ("import urllib.request as r; r.urlopen('http://localhost:9/m')", "the sandbox has none"),
        ("open('/model.bin', 'w')", "writes /model.bin, which the sandbox forbids"),
    ],
)
def test_a_failure_that_the_sandbox_caused_says_so(ask, downloads, text, said):
    answer = ask(script(downloads, text), status=2)
    assert (said in answer.said, "--no-sandbox" in answer.said) == (True, True)


@pytest.mark.parametrize("release", [FIXED, LATEST])
def test_a_script_knows_its_user_and_its_machine(ask, tmp_path, release):
    text = """
        import getpass, grp, os, pwd, socket, onnxruntime
        print(getpass.getuser(), pwd.getpwuid(os.getuid()), grp.getgrgid(os.getgid()))
        print(socket.gethostbyname(socket.gethostname()))
    """
    assert ask(write_script(tmp_path, text), f"--ort={release}").verdicts == {release: "clean"}


def test_nothing_runs_where_confinement_cannot_work(ask, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    (programs / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    path = write_script(tmp_path, f"import onnxruntime; open({str(tmp_path / 'ran')!r}, 'w')")
    assert ("--no-sandbox" in ask(path, status=2).said, (tmp_path / "ran").exists()) == (
        True,
        False,
    )
    assert (ask(path, "--no-sandbox")["verdict"], (tmp_path / "ran").exists()) == ("clean", True)


def test_bubblewrap_is_fetched_where_the_system_has_none(ask, engine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    Sandbox(engine.cache, engine.progress)
    assert (engine.cache.root / "programs/bubblewrap/bin/bwrap").exists()
    assert ask(write_script(tmp_path, "import onnxruntime"))["verdict"] == "clean"


@pytest.mark.parametrize(
    "text",
    [
        "import os\nopen(os.path.expanduser('~/results'), 'w').write('x')",
        "import os\nos.mkdir('/content/out')",
        "import numpy\nnumpy.zeros(1).tofile('/home/someone/dump')",
    ],
)
def test_a_path_without_a_suffix_may_be_a_file(ask, downloads, text):
    answer = ask(script(downloads, f"work('conv.onnx')\n{text}"))
    assert (answer["verdict"], "beside the script was used" in answer.said) == ("clean", False)


@pytest.mark.parametrize(
    "cells",
    [
        ["%run helper.py", "assert value == 3"],
        ["start = 5", "%run -i helper 7", "assert value == 12"],
        ["import onnxruntime", "from __future__ import annotations\nx: Undefined = 1"],
    ],
)
def test_cells_run_as_in_a_notebook(ask, downloads, cells):
    helper = "import sys, onnxruntime\nvalue = start + int(sys.argv[1]) if sys.argv[1:] else 3"
    (downloads / "helper.py").write_text(helper)
    notebook = write_notebook(downloads / "n.ipynb", *cells, CONV_WORK, "work()")
    assert ask(notebook)["verdict"] == "clean"


@pytest.mark.parametrize(
    ("rest", "verdict", "status"),
    [("", "clean", 0), ("def load(): onnxruntime.InferenceSession('m')", "unexplained", 3)],
)
def test_what_a_helper_imports_counts_as_the_scripts(ask, downloads, rest, verdict, status):
    (downloads / "helper.py").write_text(f"import onnxruntime\n{rest}")
    notebook = write_notebook(downloads / "n.ipynb", "%run helper.py")
    assert ask(notebook, status=status)["verdict"] == verdict


def test_an_archive_made_on_linux_keeps_its_names(ask, tmp_path):
    class Unflagged(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(), self.flag_bits

    members = {
        Unflagged("模型.onnx"): write_conv(tmp_path / "made").read_bytes(),
        "repro.py": f"{CONV_WORK}\nwork('模型.onnx')",
    }
    assert ask(write_zip(tmp_path / "a.zip", members))["verdict"] == "clean"


@pytest.mark.parametrize(
    ("line", "requires", "left_out"),
    [
        ("--no-cache-dir onnxruntime==1.31.0", ["onnxruntime==1.31.0"], []),
        ("--upgrade-strategy eager --upgrade six", ["six"], []),
        ("-qU --no-binary :all: six -i https://example.com/simple --pre idna", ["six", "idna"], []),
        ("--timeout=60 --retries 3 --no-deps six -e .", ["six"], ["-e ."]),
        ("-qr needs/all.txt", ["six==1.16.0", 'idna; python_version > "3"', "toolz"], []),
        ("--requirement=needs/more.txt -r .env", ["toolz"], ["-r .env"]),
    ],
)
def test_pips_options_are_read_as_pip_reads_them(downloads, line, requires, left_out):
    (downloads / "needs").mkdir()
    listed = "--extra-index-url https://example.com\nsix==1.16.0 \\\n  --hash=sha256:0 # why\n"
    listed += "idna; python_version > '3'\n-r more.txt\n"
    (downloads / "needs/all.txt").write_text(listed)
    (downloads / "needs/more.txt").write_text("toolz\r\n", "utf-16")
    found = read_script(write_notebook(downloads / "n.ipynb", f"!pip install {line}"))
    assert (sorted(found.requires), list(found.not_installed)) == (sorted(requires), left_out)


def test_a_failure_under_the_users_pins_is_tried_without_them(ask, tmp_path):
    path = write_script(tmp_path, "import onnxruntime.quantization")
    said = ask(path, "--ort=1.19.2", "--with=onnx==1.15.0").said
    assert "onnx 1.15.0 is too old for ONNX Runtime 1.19.2" in said
    assert ("pip install onnx==1.16.2" in said, "with the script" in said) == (True, False)
