"""`quantrepro report`: merging result files, and drawing the histories."""

import json

import pytest

from quantrepro.commands import run_command
from quantrepro.trials.result import Shard, read_results
from tests.support.made_up_histories import atlas, result
from tests.support.small_cases import BROKEN, FIXED, write_dag

SIZES = (2, 1, 0)
FIRST = [result("gone", r, "reproduced", shard=Shard(1, 3, SIZES)) for r in ("1.11.0", "1.11.1")]
SECOND = [result("gone", "1.12.0", "clean", shard=Shard(2, 3, SIZES))]


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """Run the command here, and return its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    atlas(tmp_path / "cases")

    def run(*arguments):
        status = run_command(["report", "--cases", "cases", "--out", "out", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def saved(path, results):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(each.line() for each in results))
    return path


def written(folder):
    return (folder / "out/report.md").read_text(encoding="utf-8")


def test_a_sharded_run_merges_to_the_verdicts_of_a_single_one(quantrepro, tmp_path):
    run = ["run", write_dag(tmp_path), "--ort", f"{BROKEN},{FIXED}", "--jobs", 1]
    single = quantrepro(*run).verdicts
    for n in (1, 2, 3):
        quantrepro(*run, "--shard", f"{n}/3", "--json", f"{n}.jsonl", "--out", "shard")
    (tmp_path / "quantrepro-report/results.jsonl").unlink()
    merged = quantrepro("report", "1.jsonl", "2.jsonl", "3.jsonl")
    assert merged.status == 0
    assert merged.verdicts == single
    assert single == {("minimal", BROKEN): "reproduced", ("minimal", FIXED): "clean"}
    assert "The Relu behind a Concat" in (tmp_path / "quantrepro-report/report.md").read_text()


@pytest.mark.parametrize(
    ("results", "sentence"),
    [
        (FIRST, "Shard 2/3 is missing: no result for 1 of its 1 trials."),
        (FIRST[:1] + SECOND, "Shard 1/3 is unfinished: no result for 1 of its 2 trials."),
    ],
)
def test_an_incomplete_run_is_shown_as_such(report, tmp_path, results, sentence):
    status, printed = report(saved(tmp_path / "a.jsonl", results))
    assert status == 3
    for text in (printed, written(tmp_path), (tmp_path / "out/report.html").read_text("utf-8")):
        assert sentence in text
        assert "Shard 3/3" not in text
        assert "all as recorded" not in text


@pytest.mark.parametrize(
    ("verdict", "standing", "status"),
    [("clean", "differs", 1), ("error", "no answer", 3), ("unsupported", "skipped", 0)],
)
def test_the_exit_status_is_that_of_the_run(report, tmp_path, verdict, standing, status):
    results = [result("gone", "1.11.0", verdict, status=standing)]
    assert report(saved(tmp_path / "a.jsonl", results))[0] == status


def test_a_file_given_twice_counts_once(report, tmp_path):
    files = [saved(tmp_path / "a.jsonl", FIRST), saved(tmp_path / "b.jsonl", FIRST + SECOND)]
    assert report(*files, *files)[0] == 0
    assert read_results(tmp_path / "out/results.jsonl") == FIRST + SECOND


def test_an_answer_replaces_an_error_in_either_order(report, tmp_path):
    failed = saved(tmp_path / "a.jsonl", [result("gone", "1.12.0", "error", status="no answer")])
    again = saved(tmp_path / "b.jsonl", FIRST + SECOND)
    assert report(failed, again)[0] == report(again, failed)[0] == 0


def test_between_two_answers_none_is_picked(report, tmp_path):
    other = saved(tmp_path / "b.jsonl", [result("gone", "1.11.0", "clean")])
    status, printed = report(saved(tmp_path / "a.jsonl", FIRST), other)
    assert status == 2
    assert "gone::reported[ort-1.11.0] is `reproduced` in one result and `clean`" in printed
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(report, tmp_path):
    own = saved(tmp_path / "out/results.jsonl", FIRST)
    (tmp_path / "link.jsonl").symlink_to(own)
    status, printed = report("link.jsonl", saved(tmp_path / "out/merged-1.jsonl", SECOND))
    assert status == 0
    assert read_results(own) == FIRST
    assert read_results(tmp_path / "out/merged-1.jsonl") == SECOND
    assert read_results(tmp_path / "out/merged-2.jsonl") == FIRST + SECOND
    assert "merged-2.jsonl" in printed


def test_with_no_file_it_draws_the_last_run_or_else_the_histories(report, tmp_path):
    assert report()[0] == 0
    assert "This shows recorded results" in written(tmp_path)
    assert not (tmp_path / "out/results.jsonl").exists()
    last = saved(tmp_path / "out/results.jsonl", FIRST + SECOND)
    assert "This shows measured results: 3 trials" in report()[1]
    assert "This shows recorded results" in report("--recorded")[1]
    assert read_results(last) == FIRST + SECOND


def test_results_of_a_case_or_a_release_unknown_here_are_still_shown(report, tmp_path):
    results = [result("theirs", "9.0.0", "reproduced", module="/nowhere/theirs.py")]
    assert report(saved(tmp_path / "a.jsonl", results))[0] == 0
    assert "| On 9.0.0 |" in written(tmp_path)
    assert "module was not found. | `reported` | reproduced | 9.0.0 |" in written(tmp_path)


def test_a_file_saved_on_windows_gives_the_same_report(report, tmp_path):
    clean = saved(tmp_path / "a.jsonl", FIRST + SECOND)
    report(clean)
    expected = written(tmp_path)
    clean.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert report(clean)[0] == 0
    assert written(tmp_path) == expected


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", ["nowhere.jsonl"], "There is no result file at nowhere.jsonl"),
        ("", ["a.jsonl"], "a.jsonl holds no results"),
        ("case,verdict\n", ["a.jsonl"], "a.jsonl, line 1, is not a result"),
        (json.dumps({"format": 99}), ["a.jsonl"], "Upgrade quantrepro"),
        ("", ["a.jsonl", "--recorded"], "takes no result files"),
    ],
)
def test_bad_input_is_named(report, tmp_path, content, arguments, message):
    (tmp_path / "a.jsonl").write_text(content)
    status, printed = report(*arguments)
    assert status == 2
    assert message in printed


def test_a_file_in_place_of_the_folder_is_kept(report, tmp_path):
    (tmp_path / "out").write_text("mine")
    status, printed = report()
    assert (status, (tmp_path / "out").read_text()) == (2, "mine")
    assert "cannot be written: Not a directory" in printed
