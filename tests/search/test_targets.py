"""Targets as people type them, and the ladder of plans."""

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.judge.figures import Meaning, Quality
from quantrepro.judge.sites import Harms, Site, Survey
from quantrepro.search.families import families_for
from quantrepro.search.families.family import Level
from quantrepro.search.plans import ladder
from quantrepro.search.targets import default_targets, parse_targets


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("cosine>=0.99", "cosine>=0.99"),
        ("'Cosine >= .99'", "cosine>=0.99"),  # cmd.exe keeps single quotes
        ("agreement≥97%", "agreement>=0.97"),
        ("accuracy drop<=0,01", "accuracy-drop<=0.01"),
        ("accuracy_drop<=0", "accuracy-drop<=0"),
        ("kl<5e-2", "kl<=0.05"),
    ],
)
def test_a_target_is_read_as_it_was_meant(typed, meant):
    assert list(map(str, parse_targets([typed]))) == [meant]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("cosine<=0.99", "Write 'cosine>=0.99'"),
        ("size>=0.3", "Write 'size<=0.3'"),
        ("cosin>=0.9", "Nearest: cosine"),
        ("agreement>=97", "from 0 to 1"),
        ("size<=0", "above 0"),
        ("size<=30MB", "takes 'NAME>=X'"),
    ],
)
def test_a_wrong_target_is_refused(typed, said):
    with pytest.raises(BadInput, match=said):
        parse_targets([typed])


def test_a_cosine_binds_the_class_token_too():
    [target] = parse_targets(["cosine>=0.99"])
    assert target.is_met({"cosine": 0.995, "cosine by token": 0.9}, Quality())
    assert not target.is_met({"cosine": 0.995, "cosine of the first token": 0.98}, Quality())


def test_a_decoders_steps_count_where_they_are_surely_worse():
    [target], figures = parse_targets(["kl<=0.05"]), {"kl": 0.01, "kl with the cache": 0.1}
    assert target.is_met(figures, Quality(intervals={"kl with the cache": (0.02, 0.18)}))
    assert not target.is_met(figures, Quality(intervals={"kl with the cache": (0.08, 0.12)}))


def test_of_two_defaults_for_one_figure_the_stricter_counts():
    quality = Quality([Meaning.TOKEN_SCORES, Meaning.CLASS_SCORES], {"kl": 0})
    assert list(map(str, default_targets(quality))) == ["kl<=0.02"]


def site(name, harm):
    harms = Harms(harm, harm, [300 * harm] * 3, harm, 0, [0] * 3)
    return Site("MatMul", [name], [f"{name}_in"], 256, 256, 4, False, harms, [])


SURVEY = Survey([site("mild", 1), site("worst", 100), site("bad", 10)], Quality(), 1, [], 17)


@pytest.mark.parametrize("family", families_for(SURVEY, ["static", "dynamic", "nbits"], False))
def test_each_rung_is_larger_and_more_accurate_and_the_worst_weight_goes_first(family):
    plans = list(ladder(family, 3 * 4 * 256**2, frozenset()))
    assert [p.size for p in plans] == sorted(p.size for p in plans)
    assert [p.harm for p in plans] == sorted({p.harm for p in plans}, reverse=True)
    changed = [a != b for a, b in zip(plans[0].choices, plans[1].choices, strict=True)]
    assert changed == [False, True, False]
    assert plans[-1].levels[Level.FLOAT] < 3
    for options in (options for plan in plans for _, options in plan.recipe.passes):
        assert options.get("weight_type") != "QInt8" or options["reduce_range"]
