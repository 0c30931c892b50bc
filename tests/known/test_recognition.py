"""What the cases print on real releases, pasted back as logs."""

from benchmark.logs import misrecognised
from quantrepro.cases.catalog import select
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import load_known
from quantrepro.stacks.spec import parse_spec
from quantrepro.trials.plan import plan
from quantrepro.trials.runner import Runner
from tests.support.small_cases import BROKEN, LATEST

# Its -inf mask is the bug of attention_mask, and a case about a warning explains no exception.
ANOTHER_CASES = {"reducemin_warnings.NAN_ZERO_POINT"}


def test_each_output_is_its_own_case_and_is_told_apart_from_any_with_its_message(engine):
    trials = [
        trial
        for trial in plan(select(quick=True).scenarios, parse_spec(f"{BROKEN},{LATEST}"))
        if trial.module.history.expected(trial.scenario.name, trial.base.column)
        == Verdict.REPRODUCED
    ]
    results = [result for _, result in Runner(engine).run_all(trials, None)]
    found = list(misrecognised(results, load_known(None)[0]))
    assert len(found) > 120
    wrong = {result.symptom: said for result, said in found if "taken for" in said}
    assert set(wrong) <= ANOTHER_CASES, wrong
