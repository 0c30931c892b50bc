"""An offset that scores share hides no error, and no output is judged by its name."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.guest.numbers.closeness import WITHOUT_OFFSET, closeness
from quantrepro.guest.numbers.measures import OutputKind
from tests.support.places import SAMPLES

HEAD = OutputKind("y", linear=True)


def noisy(expected, noise, kind=HEAD):
    actual = expected + normal(*expected.shape, seed=9, scale=noise)
    return closeness([[actual]], [[expected]], [kind], [{}])


@pytest.mark.parametrize("name", ["output", "logits"])
def test_scores_under_an_offset_are_lost_whatever_they_are_called(ask, tmp_path, name):
    model = onnx.load(SAMPLES / "offset_scores.onnx")
    model.graph.output[0].name = model.graph.node[-1].output[0] = name
    onnx.save(model, tmp_path / "m.onnx")
    recipe = "m.onnx", "--nbits", "--data", SAMPLES / "offset_scores.npz"
    answer = ask(*recipe)
    figures = answer["measured"]
    assert (answer["verdict"], figures["relative error"] < 0.04) == ("reproduced", True)
    assert figures["top classes that agree"] == pytest.approx(0.38, abs=0.03)
    assert figures[WITHOUT_OFFSET] == pytest.approx(0.7, abs=0.03)
    assert ask(*recipe, "--option=bits=8")["verdict"] == "clean"


def test_a_smooth_output_is_not_accused_for_being_called_logits(ask, tmp_path):
    """Each row is a slow wave, whose peak moves with the least error."""
    waves = np.sin(np.arange(256) / 60 + normal(32, 1) * 3, dtype="f")
    graph = "(float[64,32] x) => (float[64,256] logits) { logits = MatMul(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=waves)
    assert ask("m.onnx", "--nbits")["verdict"] == "clean"


def test_scores_for_each_token_of_a_table_are_known_to_be_scores(ask, tmp_path):
    graph = (
        "(int64[4,64] ids) => (float[4,64,C] y) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    )
    verdicts = {}
    for classes in (300, 301):
        head = normal(64, classes, seed=1) + normal(64, 1, seed=2, scale=4)
        head[0] += 12  # it sets the size of every block's steps
        save_graph(tmp_path / "m.onnx", graph, table=normal(300, 64), w=head)
        answer = ask("m.onnx", "--nbits", status=3 * (classes == 301))
        assert answer["measured"][WITHOUT_OFFSET] < 0.5
        verdicts[classes] = answer["verdict"]
    assert verdicts == {300: "reproduced", 301: "unexplained"}
    assert "--check" in answer["detail"]


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize(
    ("shape", "axis"), [((64, 10), 1), ((4, 16, 500), 2), ((2, 21, 8, 8), 1), ((2, 8, 8, 21), 3)]
)
def test_an_offset_hides_no_error_at_any_shape_or_scale(shape, axis, scale):
    offsets = normal(*shape, seed=1, scale=30).take([0], axis) - 100
    scores, kind = (normal(*shape) + offsets) * scale, HEAD._replace(channels=axis == 1)
    [lost] = noisy(scores, 0.8 * scale, kind).lost
    assert "Without the offset" in lost.what
    sound = noisy(scores, 0.05 * scale, kind)
    assert (sound.lost, sound.doubt) == ([], None)


def test_a_few_columns_that_move_together_may_be_scores_or_not():
    found = noisy(normal(200, 3) + normal(200, 1, seed=1, scale=30), 1)
    assert (found.lost, "--check" in found.doubt) == ([], True)


LEVELS = normal(64, 1, seed=1, scale=30) + 280
SOUND = {
    "a forecast": (LEVELS + np.sin(np.arange(48) / 8 + LEVELS), 0.6, HEAD),
    "columns of other sizes": (LEVELS * np.float32([1, 2, 3, 5, 8]), 3, HEAD),
    "a regressor at 4 bits": (normal(64, 256, scale=50), 6, HEAD),
    "a normalized embedding": (normal(256, 384, scale=3), 1.2, OutputKind("y")),
    "a projected embedding": (normal(256, 512, scale=0.5), 0.2, HEAD),
    "a grey image": (
        normal(2, 1, 32, 32, scale=50) + normal(2, 3, 32, 32, seed=1) + 128,
        2,
        HEAD._replace(channels=True),
    ),
    "audio": (np.sin(np.arange(4000) / 9 + LEVELS), 0.1, HEAD),
}


@pytest.mark.parametrize("what", SOUND)
def test_other_numbers_are_not_taken_for_scores(what):
    found = noisy(*SOUND[what])
    assert (found.lost, found.doubt) == ([], None)
