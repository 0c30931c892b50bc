"""A sample of the benchmark of planted faults: each kind of fault under each kind of recipe."""

from benchmark.planted.scoring import outcomes


def test_strong_faults_are_caught_and_sound_models_are_not_accused(engine, tmp_path):
    found = list(outcomes(engine, 200_000, 98, tmp_path))
    assert len({(each.truth.family, each.truth.fault) for each in found}) == 98
    assert sum(each.strong for each in found) >= 60
    assert len([each.truth for each in found if each.missed]) <= 2
    assert len([each.truth for each in found if each.accused]) <= 2
