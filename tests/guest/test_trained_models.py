"""Two public models, which are downloaded. Set QUANTREPRO_TRAINED to a folder to keep them in."""

import os
from pathlib import Path

import pytest

from benchmark.trained.__main__ import prepare
from tests.support.small_cases import LATEST

pytestmark = pytest.mark.skipif(
    "QUANTREPRO_TRAINED" not in os.environ, reason="opt-in: it downloads"
)


def prepared(name):
    prepare(folder := Path(os.environ["QUANTREPRO_TRAINED"], name))
    return folder, f"--data={folder / 'evaluation.npz'}"


def test_minilms_best_recipe_is_clean_though_its_padding_is_far_off(ask):
    folder, data = prepared("minilm")
    options = ["--option=per_channel=True", "--option=reduce_range=True"]
    answer = ask(folder / "model.onnx", "--dynamic", *options, data)
    figures = answer["measured"]
    assert (answer["verdict"], figures["relative error"] < 0.2) == ("clean", True)
    assert figures["relative error at padded positions"] > 0.5


@pytest.mark.parametrize("real_data", [True, False])
def test_minilm_quantized_statically_is_the_attention_masks_case(ask, real_data):
    folder, data = prepared("minilm")
    answer = ask(folder / "model.onnx", "--static", *[data] * real_data, remedies=True)
    assert answer["known"] == ["attention_mask.SCORES_LOST"]
    assert min(answer["remedies"].values()) < 0.25


def test_minilms_own_quantized_file_differs_between_releases(ask):
    folder, data = prepared("minilm")
    answer = ask(folder / "model_quantized.onnx", data, "--ort=1.16.3,latest")
    assert 0.03 < answer.lines["1.16.3"]["measured"]["difference from baseline"] < 0.15
    assert f"away from those of {LATEST}" in answer.said


def test_a_voice_of_another_length_is_not_clean_for_its_length_alone(ask):
    folder, data = prepared("piper")
    answer = ask(folder / "model.onnx", "--dynamic", "--option=weight_type=QUInt8", data, status=3)
    assert (answer["verdict"], answer["measured"]["relative error"] > 0.9) == ("unexplained", True)
    assert "--check" in answer["detail"]
