from dataclasses import replace

import pytest

from quantrepro import Crashes, Raises, Warns, WrongNumbers
from quantrepro.judge.observation import Failure, Observation, Stage
from quantrepro.judge.verdict import judge

DAG = Raises("AssertionError", "Graph is not a DAG", inside="topological_sort")
RANK = Warns("Expected shape ... for output")
DRIFT = WrongNumbers("rows drift")
OTHER = Raises("ValueError", ("no parameters", "not specified"), via="quantize")
KNOWN = [("a.DAG", DAG), ("a.RANK", RANK), ("a.DRIFT", DRIFT), ("b.OTHER", OTHER)]


def raised(type_, message, *functions, **more):
    return Observation(failure=Failure(type_, message, functions), **more)


PASSED = Observation(compared=True)
WARNING = "[W] Expected shape {} of {1} for output y\n"
WARNED = Observation(compared=True, stderr=f"before\n{WARNING}")
NOT_A_DAG = raised("AssertionError", "Graph is not a DAG", "save", "topological_sort")
BLOCKER = raised("ValueError", "x not specified", "quantize", "helper")
STRANGE = raised("KeyError", "x", "quantize")
SLOW = Observation(limit="too slow")
LACKING = Observation(unsupported="no such function")


def mismatch(description):
    return Observation(failure=Failure("Mismatch", "off by 1", wrong_numbers=description))


@pytest.mark.parametrize(
    ("own", "seen", "control", "verdict", "symptom"),
    [
        (DAG, NOT_A_DAG, PASSED, "reproduced", "own"),
        (DAG, NOT_A_DAG, None, "reproduced", "own"),
        (DAG, PASSED, PASSED, "clean", None),
        # The scenario's own symptom wins over any other, unless the control shows it too.
        (DAG, NOT_A_DAG, STRANGE, "reproduced", "own"),
        (DAG, NOT_A_DAG, NOT_A_DAG, "blocked", "a.DAG"),
        (RANK, raised("KeyError", "x", stderr=WARNING), PASSED, "reproduced", "own"),
        (DAG, BLOCKER, PASSED, "blocked", "b.OTHER"),
        (DAG, PASSED, BLOCKER, "blocked", "b.OTHER"),
        (DAG, STRANGE, PASSED, "unexplained", None),
        (DAG, PASSED, STRANGE, "unexplained", None),
        # The right text is not enough.
        (
            DAG,
            raised("AssertionError", "Graph is not a DAG", "topological_sort", "f"),
            None,
            "unexplained",
            None,
        ),
        (
            DAG,
            raised("ValueError", "Graph is not a DAG", "topological_sort"),
            None,
            "unexplained",
            None,
        ),
        (DAG, raised("ValueError", "x not specified", "load"), None, "unexplained", None),
        # A warning never blocks, and is one line.
        (DAG, WARNED, WARNED, "clean", None),
        (DAG, raised("KeyError", "x", stderr=WARNING), None, "unexplained", None),
        (RANK, WARNED, WARNED, "unexplained", None),
        (RANK, PASSED, WARNED, "unexplained", None),
        (
            RANK,
            Observation(compared=True, stderr="Expected shape \n for output"),
            None,
            "clean",
            None,
        ),
        # Wrong numbers count only for the comparison that names them.
        (DRIFT, mismatch("rows drift"), PASSED, "reproduced", "own"),
        (DRIFT, mismatch(None), PASSED, "unexplained", None),
        (DAG, mismatch("rows drift"), PASSED, "blocked", "a.DRIFT"),
        (Crashes(), Observation(signal="SIGSEGV"), PASSED, "reproduced", "own"),
        (Crashes(), Observation(signal="SIGABRT"), PASSED, "unexplained", None),
        # Not failing is not passing.
        (DAG, Observation(), None, "unexplained", None),
        (DAG, PASSED, Observation(), "unexplained", None),
        (DAG, Observation(exit_status=0), None, "unexplained", None),
        (DAG, LACKING, None, "unsupported", None),
        (DAG, PASSED, LACKING, "unsupported", None),
        (DAG, SLOW, None, "error", None),
        # What fails in our own code, or in the reference, is never the symptom.
        (DAG, replace(NOT_A_DAG, stage=Stage.SET_UP), None, "error", None),
        (DAG, replace(NOT_A_DAG, stage=Stage.COMPARE), None, "error", None),
        (DAG, PASSED, replace(STRANGE, stage=Stage.SET_UP), "error", None),
        (Crashes(), Observation(signal="SIGSEGV", stage=Stage.SET_UP), None, "error", None),
        (DRIFT, replace(mismatch("rows drift"), stage=Stage.COMPARE), None, "reproduced", "own"),
        (DAG, replace(NOT_A_DAG, in_reference=True), None, "blocked", "a.DAG"),
        (DAG, NOT_A_DAG, SLOW, "error", None),
        (RANK, Observation(limit="too big", stderr=WARNING), None, "error", None),
    ],
)
def test_verdict(own, seen, control, verdict, symptom):
    judgement = judge([("own", own)], seen, control, lambda: KNOWN)
    assert (judgement.verdict, judgement.symptom) == (verdict, symptom)


def test_a_verdict_that_the_control_decided_says_so():
    judgement = judge([("own", DAG)], PASSED, STRANGE, lambda: KNOWN)
    assert judgement.detail == "in the control: KeyError: x (in quantize)"


def test_a_symptom_that_would_match_anything_is_refused():
    with pytest.raises(ValueError, match="a class alone"):
        Raises("ValueError")


@pytest.mark.parametrize(
    ("circumstances", "named"),
    [
        (["static", "quant_format=QDQ"], True),
        (["static", "quant_format=QDQ", "per_channel"], False),
        (["static", "quant_format=QOperator"], False),
        ([], False),
    ],
)
def test_the_judges_words_name_a_symptom_only_under_its_circumstances(circumstances, named):
    symptom = WrongNumbers("lost", judged="at fault", given=("quant_format=QDQ", "no per_channel"))
    assert symptom.is_called("at fault", circumstances) == named
    assert symptom.is_called("lost", circumstances)
