"""Which observations count as the same symptom. Judging them is pure, so no process runs here."""

import pytest

from quantrepro.core.errors import NoAnswer
from quantrepro.judge.flaws import AGAINST_FLOAT
from quantrepro.judge.observation import Diagnosis, Failure, Observation
from quantrepro.judge.symptoms import Matches
from quantrepro.reduce.first_runs import steady_target

RANK = "[W:onnxruntime:, execution_frame.cc:1 V] Expected shape from model of {} for output 9_Min"


def seen(failure=None, lines="", **fields):
    return Observation(failure, stderr=f"{lines}\n", **fields)


def wrong(tensor="t", operator="Softmax", numbers=64, rounding=0.01):
    failure = Failure("Mismatch", "far", wrong_numbers=AGAINST_FLOAT)
    return seen(failure, diagnosis=Diagnosis(tensor, operator, numbers, rounding))


def target_of(*runs, match=None):
    return steady_target(runs, match and Matches(match), 0.5, "the model")


def test_another_tensors_name_is_the_same_exception_and_another_place_is_not():
    def missing(name, inside="quantize"):
        return seen(Failure("ValueError", f"No scale for param {name}", ("main", inside)))

    target = target_of(missing("conv/1:0"))
    assert target.shows(missing("x1"))
    assert not target.shows(missing("conv/1:0", inside="calibrate"))
    assert not target.shows(seen())


def test_a_crash_counts_only_after_the_float_model_ran():
    target = target_of(seen(signal="SIGSEGV"))
    assert target.shows(seen(signal="SIGSEGV"))
    assert not target.shows(seen(signal="SIGSEGV", in_reference=True))
    assert not target.shows(seen(signal="SIGFPE"))


def test_a_warning_does_not_count_beside_a_new_failure_or_past_a_limit():
    target = target_of(seen(lines=RANK))
    assert target.shows(seen(lines=RANK.replace("9_Min", "t_Min")))
    assert not target.shows(seen(Failure("NothingQuantized", "no operator"), RANK))
    assert not target.shows(seen(lines=RANK, limit="it ran out of memory"))


def test_a_failure_comes_before_a_warning_unless_match_says_otherwise():
    both = seen(Failure("KeyError", "gone"), f"{RANK}\nWARNING:root:Please consider this")
    assert target_of(both).fingerprint.type == "KeyError"
    assert target_of(both, match="_Min").fingerprint.text.startswith("Expected shape")
    assert "Please consider" in target_of(both, match="consider").fingerprint.text


@pytest.mark.parametrize("slip", [{"operator": "Relu"}, {"numbers": 15}, {"rounding": 0.2}])
def test_wrong_numbers_do_not_slip_to_ordinary_error(slip):
    assert target_of(wrong()).shows(wrong(tensor="other", numbers=16, rounding=0.1))
    assert not target_of(wrong()).shows(wrong(**slip))


def test_a_model_is_not_held_to_more_than_it_started_with():
    touchy = wrong(numbers=2, rounding=0.3)
    assert target_of(touchy).shows(touchy)


@pytest.mark.parametrize("other", [seen(), seen(lines=RANK), seen(signal="SIGABRT")])
def test_a_symptom_that_comes_and_goes_is_refused(other):
    with pytest.raises(NoAnswer, match=r"only sometimes.* of 3 runs"):
        target_of(other, seen(signal="SIGSEGV"), seen(signal="SIGSEGV"))
