"""Pasted logs, against the shipped cases' symptoms."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantrepro import Warns
from quantrepro.core.errors import BadInput
from quantrepro.inputs.log import MOST_LOG, parse_log, read_text
from quantrepro.judge.observation import Observation
from quantrepro.known.logs import match_log
from quantrepro.known.spellings import Spelling
from quantrepro.known.symptoms import load_known
from tests.support.small_scripts import triage

DAG = "resnet50_dag.NOT_A_DAG"
TRACEBACK = """\
Traceback (most recent call last):
  File "/home/me/q.py", line 8, in <module>
    quantize_static("dag.onnx", "q.onnx", Reader())
  File "/venv/onnxruntime/quantization/onnx_model.py", line 356, in topological_sort
    assert(end == len(self.graph().node)), "Graph is not a DAG"
AssertionError: Graph is not a DAG
"""
NOTEBOOK = """\
\x1b[0;31mAssertionError\x1b[0m                            Traceback (most recent call last)
Cell \x1b[0;32mIn[3], line 1\x1b[0m
----> 1 quantize_static("dag.onnx", "q.onnx", Reader())

File \x1b[0;32m~/m.py:356\x1b[0m, in \x1b[0;36mONNXModel.topological_sort\x1b[0m(self)
    354     raise ValueError("Quantization parameters are not specified for param")
--> 356 assert end == len(self.graph().node), "Graph is not a DAG"

\x1b[0;31mAssertionError\x1b[0m: Graph is not a DAG
"""
COLAB = """\
AssertionError                            Traceback (most recent call last)
<ipython-input-3-1a2b> in <module>()
2 frames
/usr/local/lib/python3.7/dist-packages/onnx_model.py in topological_sort(self)
--> 356         assert(end == len(self.graph().node)), "Graph is not a DAG"
AssertionError: Graph is not a DAG
"""
PYTEST = """\
venv/onnx_model.py:356: in topological_sort
    assert(end == len(self.graph().node)), "Graph is not a DAG"
E   AssertionError: Graph is not a DAG
"""


@pytest.fixture(scope="module")
def matches():
    known, _ = load_known(None)

    def found(text, reported=None):
        return {m.known.name: m.likeness for m in match_log(parse_log(text), known, reported)}

    return found


@pytest.mark.parametrize(
    "text",
    [
        TRACEBACK,
        TRACEBACK.replace("\n", "\r\n").replace("/venv/", "C:\\Users\\Zoë\\"),
        f"It fails:\n```python\n{TRACEBACK}```\nAny idea?",
        textwrap.indent(TRACEBACK, "> "),
        textwrap.indent(TRACEBACK, "2024-05-01T10:00:00.1234567Z "),
        TRACEBACK.replace('"', "&quot;"),
        TRACEBACK.replace("Error: Graph is n", "Error: Graph is n\n"),
        NOTEBOOK,
        COLAB,
        PYTEST,
    ],
)
def test_a_traceback_is_recognised_however_it_was_saved(matches, text):
    assert matches(text, "1.11.0")[DAG] == "symptom"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_file_from_windows_is_read(tmp_path, encoding):
    (tmp_path / "log").write_text(TRACEBACK.replace("me", "Zoë", 1), encoding=encoding)
    assert parse_log(read_text(tmp_path / "log")).exceptions == parse_log(TRACEBACK).exceptions


@pytest.mark.parametrize(
    ("quoted", "name"),
    [
        ("AssertionError: Graph is not a DAG", DAG),
        ("Expected shape from model of {} … {1,1,1}", "reducemin_warnings.RANK_WARNING"),
        (
            "The input tensor cannot be reshaped to the requested shape",
            "resnet50_dag.EMPTY_RESHAPE",
        ),
        ("`raw_data field doesn\u2019t exist`", "t5_over_2gb.NO_RAW_DATA"),
    ],
)
def test_a_quoted_message_is_recognised_but_not_for_sure(matches, quoted, name):
    assert matches(quoted)[name] in ("message", "part")


def test_symptoms_that_share_a_message_are_all_listed_until_a_traceback_decides(matches):
    message = "ValueError: Message onnx.ModelProto exceeds maximum protobuf size of 2GB: 2352"
    infer, save = "t5_over_2gb.TOO_BIG_TO_INFER", "t5_over_2gb.TOO_BIG_TO_SAVE"
    newer = "model_over_2gb.NOT_WRITTEN"
    assert set(matches(message)) == {infer, save, newer}
    frames = """Traceback (most recent call last):
      File "onnxruntime/quantization/quantize.py", line 1, in quantize_dynamic
      File "onnx/shape_inference.py", line 1, in infer_shapes
    """
    assert matches(frames + message) == {
        infer: "symptom",
        save: "resemblance",
        newer: "resemblance",
    }


def test_a_generic_message_from_elsewhere_is_no_match(matches):
    frames = 'Traceback (most recent call last):\n  File "train.py", line 1, in accuracy\n'
    found = matches(f"{frames}ValueError: cannot convert float NaN to integer")
    assert set(found.values()) == {"resemblance"}
    reshape = (
        "RuntimeException: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code "
        "returned while running Reshape node. Name:'view' Status Message: The input tensor cannot "
        "be reshaped to the requested shape. Input shape:{1,7}, requested shape:{2,4}"
    )
    assert matches(frames + reshape) == {}
    assert matches("Installed: ml_dtypes 0.5.1, onnx 1.18.0, sympy 1.14.0") == {}
    assert matches("AssertionError") == matches("Segmentation fault (core dumped)") == {}


@given(st.lists(st.text("ab", max_size=3), min_size=1, max_size=4), st.text("abc", max_size=30))
def test_pieces_are_found_where_a_regular_expression_finds_them(pieces, log):
    found = re.search(".{0,2}?".join(pieces), log)
    assert Spelling(pieces, 2).start_in(log) == (found.start() if found else None)


def test_a_warning_with_the_mark_of_another_cause_is_not_seen_in_a_trial():
    stale = Warns("Expected shape ... for output", unless="_ReduceMin")
    lines = "Expected shape {} for output a_ReduceMin\n", "Expected shape {1} for output y"
    assert stale.evidence(Observation(stderr=lines[0])) is None
    assert stale.evidence(Observation(stderr="".join(lines))) == lines[1]


def test_a_log_is_answered_with_nothing_installed(quantrepro, tmp_path):
    (tmp_path / "log.txt").write_text(TRACEBACK)
    options = ["--reported", "v1.11", "--markdown", "a.md"]
    ran, said, lines = triage(quantrepro, "log.txt", *options, QUANTREPRO_CACHE=tmp_path / "cache")
    assert ran.status == 0
    assert said.startswith("Known bug, if the model has a Relu right after a Concat: ")
    assert "QOperator" in said
    assert (lines["1.11.0"]["known"], lines["1.11.0"]["expected"]) == ([DAG], "reproduced")
    assert "issues/12178>" in (tmp_path / "a.md").read_text("utf-8")
    assert not (tmp_path / "cache").exists()


def test_an_unknown_log_is_not_known(quantrepro, tmp_path):
    (tmp_path / "log.txt").write_text(TRACEBACK.replace("topological_sort", "my_own_sort"))
    ran, said, lines = triage(quantrepro, "log.txt")
    assert (ran.status, lines) == (0, {})
    assert said.startswith("Not known")


def test_a_huge_or_binary_log_is_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MOST_LOG + 1)
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 9)
    for name, said in [("huge", "16 MiB"), ("binary", "not text")]:
        with pytest.raises(BadInput, match=said):
            read_text(tmp_path / name)
