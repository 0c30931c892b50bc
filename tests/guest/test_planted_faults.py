"""A sample of the benchmark of planted faults: each kind of fault under each kind of recipe."""

from benchmark.planted.scoring import outcomes


def test_strong_faults_are_caught_and_sound_models_are_not_accused(engine, tmp_path):
    found = list(outcomes(engine, 200_000, 98, tmp_path))
    assert len({(each.truth.family, each.truth.fault) for each in found}) == 98
    assert sum(each.strong for each in found) >= 60
    assert len([each.truth for each in found if each.missed]) <= 2
    assert len([each.truth for each in found if each.accused]) <= 2


def test_a_column_that_rounding_loses_excuses_no_fault_after_it(engine, tmp_path):
    [found] = outcomes(engine, 801_740, 1, tmp_path)
    assert found.truth.fault == "lost_attribute"
    assert "LeakyRelu: its alpha is lost" in found.planted[1]
