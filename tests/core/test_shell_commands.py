"""The commands that answers and reports give to paste."""

import shlex
import subprocess
import sys

import pytest

from quantrepro.core.shell import command_line


@pytest.mark.skipif(sys.platform == "win32", reason="it asks a POSIX shell")
@pytest.mark.parametrize("name", ["cases/a.py::minimal", "my cases/it's $HOME.py", "é"])
def test_a_command_names_the_same_file_with_a_tilde_for_the_home(monkeypatch, tmp_path, name):
    monkeypatch.setenv("HOME", home := f"{tmp_path}/Zoë B")
    words = [f"{home}/{name}", f"{tmp_path}/Zoë B2/{name}", "~/typed"]
    command = command_line(["printf", r"%s\n", *words])
    shared = command.replace(shlex.quote(home), "~")
    assert f"{home}/" not in shared
    for each in (command, shared):
        assert subprocess.check_output(each, shell=True).decode().splitlines() == words
