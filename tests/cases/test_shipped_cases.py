"""The shipped cases and their histories agree with each other."""

import pytest

from quantrepro.cases.catalog import select
from quantrepro.cases.code import shown_code
from quantrepro.cases.module import SHIPPED
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import parse_spec
from quantrepro.trials.plan import plan
from quantrepro.trials.recording import objections
from tests.support.small_cases import LATEST

SELECTION = select()
EVERY_CASE = pytest.mark.parametrize("module", SELECTION.cases, ids=lambda module: module.name)
NAMES = {name for module in SELECTION.cases for name in module.symptoms}


def test_all_load():
    assert SELECTION.broken == []
    assert len(SELECTION.cases) >= 30


@EVERY_CASE
def test_a_history_holds_what_its_case_asserts(module):
    assert module.cause
    assert list(objections(module, module.history)) == []
    assert list(module.history.scenarios) == list(module.case.scenarios)


def test_no_folder_of_cases_hides_a_module_that_ort_imports_by_its_bare_name(engine):
    site = engine.stacks.get(stack_named(LATEST)).site
    modules = {path.stem for path in site.glob("onnxruntime/t[ro]*/*.py")}
    assert {"float16", "optimizer"} <= modules
    assert not modules & {marker.parent.name for marker in SHIPPED.glob("*/__init__.py")}


def test_edges_try_a_workaround_where_its_bug_shows():
    trials = plan(select(["resnet50_dag::workaround_pre_process"]).scenarios, parse_spec("edges"))
    its_own, the_bugs = {"1.5.1", "1.12.1", "1.13.1"}, {"1.8.0", "1.20.1"}
    assert its_own | the_bugs <= {trial.base.column for trial in trials}
    assert len(trials) < 15


@EVERY_CASE
def test_a_history_cites_only_symptoms_that_exist(module):
    for runtime, history in module.histories.items():
        entries = [entry for each in history.scenarios.values() for entry in each.values()]
        assert {entry.symptom for entry in entries} - {None} <= NAMES
        if runtime in ("cpu", module.runtime):
            assert "unexplained" not in {entry.verdict for entry in entries}


@EVERY_CASE
def test_all_but_the_costly_scenarios_were_run_on_every_release(module):
    for scenario in module.case.scenarios.values():
        recorded = set(module.on("cpu").history.scenarios[scenario.name])
        if scenario.stacks:
            assert recorded == {stack_named(name).column for name in scenario.stacks}
        elif scenario.name == "minimal" or not (scenario.opt_in or "over_2gb" in module.name):
            assert len(recorded) >= 51, scenario.name


def test_the_code_of_every_workaround_runs_as_it_is_shown(python, tmp_path):
    for module in SELECTION.cases:
        for name, scenario in module.case.scenarios.items():
            if code := shown_code(scenario):
                (tmp_path / f"{module.name}_{name}.py").write_text(code, encoding="utf-8")
    assert len(list(tmp_path.glob("*.py"))) > 20
    checked = python("ruff", "check", "--isolated", "--select=F821,F401", ".")
    assert checked.status == 0, checked.out
