"""A text file, however it was saved or pasted, gives what the clean file gives."""

from pathlib import Path

import pytest

from quantrepro import normal, save_graph
from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.inputs.issue import parse_issue
from quantrepro.trials.result import read_results
from tests.support.places import SAMPLES, STORED

SAVED = ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"]


def save(path, text, encoding):
    """Write it as on Windows, with a byte order mark and CRLF."""
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    path.write_text(mark + text, encoding=encoding, newline="\r\n")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", *SAVED])
@pytest.mark.parametrize("text", ["", "a_b", "# ✅ ab", "gemm_* # 已知", "×│╰─▶\x7f" * 30])
def test_a_short_or_odd_text_is_not_taken_for_another_encoding(tmp_path, text, encoding):
    path = save(tmp_path / "names.txt", text, encoding)
    assert decode(path.read_bytes(), path) == text


def test_a_code_page_is_named_as_the_cause():
    with pytest.raises(BadInput, match=r"names\.txt .* Save it as UTF-8"):
        decode("gemm_* # Müller".encode("cp1252"), Path("names.txt"))


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u2009", "\u3000", " \u200b"])
def test_an_issue_with_odd_spaces_is_the_clean_issue(space):
    pasted = (SAMPLES / "issue_nbsp.md").read_text("utf-8")
    clean = parse_issue(pasted.replace("\xa0", " "))
    assert (clean.version, bool(clean.script)) == ("1.16.3", True)
    assert parse_issue(pasted) == parse_issue(clean.text.replace(" ", space)) == clean


def test_a_pasted_issue_gets_the_clean_issues_answer(command, tmp_path):
    pasted = (SAMPLES / "issue_nbsp.md").read_text("utf-8")
    (tmp_path / "issue.md").write_text(pasted.replace("\xa0", " "))
    clean = command("triage", "issue.md")
    save(tmp_path / "issue.md", pasted, "utf-16")
    assert command("triage", "issue.md") == clean
    assert "1.16.3" in clean


@pytest.mark.parametrize("encoding", SAVED)
def test_results(tmp_path, encoding):
    clean = STORED / "results.jsonl"
    saved = save(tmp_path / "results.jsonl", clean.read_text("utf-8"), encoding)
    assert read_results(saved) == read_results(clean) != []


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_check_fails_with_its_own_line(ask, tmp_path, encoding):
    graph = "(float[N,8] x) => (float[N,4] y) { y = MatMul(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(8, 4))
    check = "# Prüfung der Länge\ndef empty(actual, expected, batch):\n    assert len(actual) < 1\n"
    save(tmp_path / "check.py", check, encoding)
    answer = ask("m.onnx", "--dynamic", "--check", "check.py:empty")
    assert answer["verdict"] == "reproduced"
    assert "assert len(actual) < 1" in answer["detail"]
