"""A case has a scenario for each path to its bug, and is called fixed only if no form shows it."""

from dataclasses import replace

import pytest

from benchmark.audit import (
    fixed_trials,
    forms_that_outlive_a_fix,
    live_trials,
    neighbours_that_show,
    other_paths,
)
from quantrepro.cases.catalog import select
from quantrepro.trials.runner import Runner
from tests.support.small_cases import LATEST

BUGS = {each.name: each for each in select().cases if each.case.bug and each.runtime == "cpu"}


@pytest.fixture(scope="module")
def runner(engine):
    return Runner(engine)


@pytest.mark.thorough
@pytest.mark.parametrize("name", BUGS)
def test_the_latest_release_shows_no_form_of_a_bug_that_its_case_lacks(runner, name):
    fixed = [trial for trial in fixed_trials(BUGS[name]) if trial.base.column == LATEST]
    found = [form for trial in fixed for form in forms_that_outlive_a_fix(runner, trial)]
    found += other_paths(runner, live_trials(BUGS[name]))
    assert [(each.trial.scenario.name, each.form) for each in found] == []


def test_a_fix_that_covers_one_neighbour_of_a_bug_is_found_out(runner):
    [live, *_] = live_trials(BUGS["missing_required_scale"])
    assert any(
        neighbours_that_show(runner, replace(live, scenario=live.module.scenario("minimal")))
    )


@pytest.mark.parametrize(
    ("name", "form"),
    [("ragged_calibration", "calibrate_method=Percentile"), ("pool_dilations", "QOperator")],
)
def test_a_path_that_the_first_scenario_misses_is_found(runner, name, form):
    [found] = other_paths(runner, live_trials(BUGS[name])[:1])
    assert form in found.form
