import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantrepro.cases.comments import with_comments
from quantrepro.cases.history import Entry, History, read_history, write_history
from quantrepro.core.columns import in_order
from quantrepro.core.errors import BadInput
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases

BUG, CLEAN = Entry(Verdict.REPRODUCED, "a.BUG"), Entry(Verdict.CLEAN)

# As users have stored it. It must open for ever, so never edit it.
FORMAT_1 = '''# Written by `quantrepro record`.
format = 1
releases = """
1.7.0 1.8.0 1.9.0
1.10.0 1.12.0"""

[scenarios]
minimal = [
  { on = "1.7.0 to 1.10.0", verdict = "reproduced", symptom = "a.BUG", unrun = "1.9.0" },
  { on = "1.12.0", verdict = "clean" },
]
tool = [
  { on = "lpot-1.5.1", verdict = "clean" },
]
'''
STORED = History(
    {
        "minimal": {"1.7.0": BUG, "1.8.0": BUG, "1.10.0": BUG, "1.12.0": CLEAN},
        "tool": {"lpot-1.5.1": CLEAN},
    }
)


@pytest.mark.parametrize("text", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n")])
def test_format_1_opens_and_only_what_ran_is_measured(tmp_path, text):
    (tmp_path / "h").write_bytes(text.encode())
    assert read_history(tmp_path / "h") == STORED


@pytest.mark.parametrize(
    "span", ["v1.7.0 to v1.10.0", "1.7 to 1.10", " ort-1.7.0  TO ort-1.10.0", "1.7.0–1.10.0"]
)
def test_a_span_is_read_as_it_was_meant(tmp_path, span):
    text = FORMAT_1.replace("1.7.0 to 1.10.0", span).replace('unrun = "1.9.0"', 'unrun = "v1.9"')
    (tmp_path / "h").write_text(text, encoding="utf-8")
    assert read_history(tmp_path / "h") == STORED


@pytest.mark.parametrize(
    ("scenario", "column", "verdict"),
    [
        ("minimal", "1.8.0", "reproduced"),
        ("minimal", "1.9.0", "reproduced"),  # unrun, inside a span
        ("minimal", "1.11.0", None),  # unrun, between two
        ("minimal", "1.6.0", None),
        ("minimal", "1.32.0", "clean"),  # past the end
        ("minimal", None, "clean"),  # a candidate
        ("tool", "lpot-1.5.1", "clean"),
        ("tool", "optimum-1.0.0", None),
        ("new", "1.8.0", None),
    ],
)
def test_what_a_trial_is_held_to(scenario, column, verdict):
    assert STORED.expected(scenario, column) == verdict


entries = st.dictionaries(
    st.sampled_from([*releases(), "lpot-1.5.1", "neural-compressor-1.12"]),
    st.sampled_from([BUG, CLEAN, Entry(Verdict.BLOCKED, 'é"\\.X')]),
    min_size=1,
)


@settings(deadline=None, derandomize=True, max_examples=50, database=None)
@given(st.dictionaries(st.sampled_from(["minimal", "größe"]), entries))
def test_what_is_written_is_read(tmp_path_factory, scenarios):
    path = tmp_path_factory.mktemp("history") / "h.toml"
    write_history(path, History(scenarios), releases())
    assert read_history(path) == History(scenarios)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "upgrade quantrepro"),
        ('"clean"', '"fine"', "fine"),
        ('"clean"', '"error"', "cannot be recorded"),
        ('on = "1.12.0"', 'on = "1.10.0"', "two spans cover 1.10.0"),
        ("1.7.0 to 1.10.0", "1.10.0 to 1.7.0", "OLDER to NEWER"),
        ("1.7.0 to 1.10.0", "1.7.0-1.10.0", "OLDER to NEWER"),
        ("unrun", "unran", "unran"),
        ("1.7.0 to 1.10.0", "from 1.7.0", "'from 1.7.0' is not a release"),
        ("1.7.0 to 1.10.0", "1.7.0 to latest", "'latest' is not a release"),
        ('"lpot-1.5.1"', '"lpot-1.5"', "'lpot-1.5' is not a release, a tool's stack"),
        ('unrun = "1.9.0"', 'unrun = "1.9.1"', "1.9.1 is among the `unrun`"),
        ("[scenarios]", "<<<<<<< HEAD", "line 7"),
    ],
)
def test_a_damaged_history_is_named_with_the_cause(tmp_path, old, new, message):
    (tmp_path / "h.toml").write_text(FORMAT_1.replace(old, new))
    with pytest.raises(BadInput, match=f"h.toml.*{message}"):
        read_history(tmp_path / "h.toml")


def test_releases_sort_by_number_and_before_tools():
    ordered = ["1.9.0", "1.10.0", "lpot-1.5.1", "neural-compressor-1.12", "neural-compressor-3.7.1"]
    assert in_order(reversed(ordered)) == ordered


def test_a_comment_outlives_the_last_table():
    assert with_comments("a = 1\n", "a = 1\n\n[b]  # mine\n") == "a = 1\n# mine\n"
