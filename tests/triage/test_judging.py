"""Fingerprints, verdicts and blame: the pure parts of triage."""

import re

import pytest

from quantrepro.judge.fingerprint import stable_text, warnings_of
from quantrepro.judge.observation import Failure, Observation, Origin
from quantrepro.judge.symptoms import pattern_of
from quantrepro.reports.document import Bullets, Table, code, markdown
from quantrepro.stacks.declared import stack_named
from quantrepro.triage.blame import Effect, Swap, boundaries, decide
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.trial import TriageTrial

RESHAPE = (
    "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running "
    "Reshape node. Name:'{}' Status Message: /onnxruntime_src/reshape_helper.h:{} onnxruntime::"
    "ReshapeHelper::ReshapeHelper(const onnxruntime::TensorShape&, {}, bool) {} == size was false. "
    "The input tensor cannot be reshaped to the requested shape. Input shape:{{{}}}"
)
WARNING = "Expected shape from model of {} does not match actual shape of {} for output {}"


@pytest.mark.parametrize(
    "messages",
    [
        [
            RESHAPE.format("/head/Reshape", 41, "std::vector<long>&", "gsl::narrow(n)", "1,7"),
            RESHAPE.format("view", 45, "TensorShapeVector&", "input_shape_size", "3"),
        ],
        [f"Parameters are not specified for param {n}. In static mode" for n in ("y", "a/b:0")],
        [WARNING.format("{}", "{1,1,1}", "x_ReduceMin"), WARNING.format("{}", "{1}", "logits")],
        [f"Message onnx.ModelProto exceeds maximum size of 2GB: {n}" for n in (2**31, 2**32)],
    ],
)
def test_names_numbers_and_prototypes_are_no_part_of_a_fingerprint(messages):
    (text,) = set(map(stable_text, messages))
    assert all(re.search(pattern_of((text,)), message) for message in messages)


def test_other_words_operators_and_empty_shapes_are():
    messages = [WARNING.format(*shapes, "y") for shapes in [("{}", "{1}"), ("{1}", "{0}")]]
    messages += [f"no implementation for {op}(10) node" for op in ("ConvInteger", "QLinearAdd")]
    assert len(set(map(stable_text, messages))) == len(messages)


def test_only_the_controls_own_warnings_are_left_out():
    old, new = (f"[W:onnxruntime:, a.cc:1 F] {text}\n" for text in ("An old one", "A new one"))
    seen = Observation(stderr=f"{old}{old}{new}", reference_stderr=old)
    assert list(warnings_of(seen).values()) == ["A new one"]


def verdicts_of(marks, reported=None):
    """One mark for each release from 1.25.0: pass, unsupported, error, suspect, or a failure."""
    usual = {
        ".": Observation(compared=True),
        "-": Observation(unsupported="no such function"),
        "E": Observation(limit="too slow"),
    }
    trials = []
    for minor, mark in enumerate(marks, 25):
        failed = Observation(Failure(mark, "it fails", origin=Origin(accident=mark == "s")))
        trials.append(
            TriageTrial(stack_named(f"1.{minor}.0"), usual.get(mark, failed), column=f"1.{minor}.0")
        )
    return Verdicts(trials, reported, match=None)


@pytest.mark.parametrize(
    ("marks", "reported", "expected"),
    [
        ("-xy.", "1.26.0", "unsupported reproduced unexplained clean"),
        ("-xy.", None, "unsupported reproduced reproduced clean"),
        (".xE", "1.25.0", "clean unexplained error"),
        ("ss", "1.25.0", "unexplained unexplained"),
        ("s.", "1.25.0", "reproduced clean"),
    ],
)
def test_only_the_reported_failure_is_the_symptom(marks, reported, expected):
    made = verdicts_of(marks, reported)
    assert " ".join(map(made.on, made.trials)) == expected


def test_a_boundary_needs_an_answer_on_both_sides():
    pairs = boundaries(verdicts_of("-xx.Ex.y", "1.26.0"))
    assert [(a.column, b.column) for a, b in pairs] == [("1.27.0", "1.28.0"), ("1.30.0", "1.31.0")]


@pytest.mark.parametrize(
    ("effects", "follows"),
    [
        (["SS"], ("onnxruntime",)),
        (["MM", "MM", "SS"], ("onnx",)),
        (["UU", "SU", "US"], ("onnxruntime",)),
        (["MS", "MS", "SS"], ("onnx", "onnxruntime")),
        (["MM", "SS", "SS"], ("onnx", "numpy")),
        (["UU", "UU", "SS"], ()),
        (["DS", "DS", "SS"], ()),
    ],
)
def test_blame_names_only_what_a_swap_shows(effects, follows):
    letters = {effect.name[0]: effect for effect in Effect}
    packages = [("onnx", "numpy"), ("onnx",), ("numpy",)]
    swaps = [Swap(p, tuple(map(letters.get, e))) for p, e in zip(packages, effects, strict=False)]
    assert decide(swaps) == follows


def test_a_users_text_stays_text_in_markdown():
    hostile = code("a | b` <img src=x> @everyone\n# title")
    assert markdown([Table(["x"], [[hostile]]), Bullets([hostile])]).splitlines()[2:] == [
        "| `a \\| b' <img src=x> @everyone # title` |",
        "",
        "- `a | b' <img src=x> @everyone # title`",
    ]
