"""The measures of outputs, without a process."""

import numpy as np
import pytest

from quantrepro import normal
from quantrepro.guest.numbers.alignment import aligned
from quantrepro.guest.numbers.closeness import closeness
from quantrepro.guest.numbers.measures import OutputKind, Padding, output_error

NUMBERS, LABELS = OutputKind("y"), OutputKind("label", indices=True)


def close(actual, expected, kind=NUMBERS, **batch):
    return closeness([[actual]], [[expected]], [kind], [batch])


def test_a_flipped_label_is_ordinary_beside_scores_that_are_close():
    scores = np.array([[0.5, 0.501]], np.float32)
    actual, expected = [[scores[:, ::-1], np.array([0])]], [[scores, np.array([1])]]
    assert output_error(actual, expected, [NUMBERS, LABELS], lengths_vary=False) < 0.01
    assert output_error([actual[0][1:]], [expected[0][1:]], [LABELS], lengths_vary=False) == 1
    assert not closeness(actual, expected, [NUMBERS, LABELS], [{}]).lost


def test_many_labels_that_change_are_lost_however_near_their_numbers():
    labels = np.arange(1000, 1100)
    assert close(labels + labels % 2, labels, LABELS).lost
    assert close(labels + labels % 2, labels).error < 0.001


def test_the_top_few_may_come_in_any_order():
    top = np.arange(40).reshape(8, 5)
    assert close(top[:, ::-1], top, LABELS._replace(chosen=True)).error == 0


@pytest.mark.parametrize("gone", [[0], [17], [3, 4, 39]])
def test_rows_that_rounding_dropped_do_not_shift_the_rest(gone):
    rows = normal(40, 2)
    fewer = np.delete(rows, gone, 0)
    for pair in (aligned(fewer, rows), aligned(rows, fewer)):
        np.testing.assert_array_equal(pair, [fewer, fewer])
    assert close(fewer, rows).error == len(gone) / 40
    assert close(normal(*fewer.shape, seed=1), rows).lost


def test_boxes_may_change_places_only_where_the_graph_chooses_them():
    boxes = normal(10, 6)
    assert close(boxes[::-1], boxes, NUMBERS._replace(chosen=True)).error == 0
    assert close(boxes[::-1], boxes).lost


@pytest.mark.parametrize(
    ("shape", "axis", "said"),
    [((50, 6), 1, "column 2"), ((2, 6, 5, 5), 1, "channel 2"), ((2, 30, 6), 2, "column 2")],
)
def test_one_small_part_that_is_flattened_is_lost(shape, axis, said):
    expected = np.moveaxis(
        np.moveaxis(normal(*shape), axis, -1) * [99, 99, 0.1, 99, 99, 99], -1, axis
    )
    [lost] = close(np.round(expected / 2) * 2, expected).lost
    assert said in lost.what
    assert not close(expected * 1.01, expected).lost


def test_small_values_beside_a_sentinel_are_looked_at():
    expected = np.where(np.arange(64) % 3, normal(64), -1e9)
    assert close(np.where(expected < -100, expected, 0), expected).lost


@pytest.mark.parametrize("real", [0, 1])
def test_padding_is_told_by_the_mask(real):
    expected, tokens = normal(2, 8, 4), np.arange(8) < np.array([[8], [3]])
    actual = np.where(tokens[..., None], expected, -expected)
    kind = NUMBERS._replace(padding=Padding("m", real))
    found = close(actual, expected, kind, m=(tokens == real).astype(int))
    assert (found.error, found.figures["relative error at padded positions"]) == (0, 2)


def test_a_waveform_that_comes_later_is_compared_by_its_spectrum():
    time = np.arange(8192)
    notes = [np.sin(time * pitch) * np.hanning(len(time)) for pitch in (0.05, 0.3, 0.11, 0.9)]
    tune, later = np.concatenate(notes[:3]), np.concatenate([np.zeros(256), *notes[:3]])
    found = close(later, tune)
    assert (found.figures["relative error"] > 0.5, found.lost, found.doubt) == (True, [], None)
    assert "--check" in close(later * 0.8, tune).doubt
    assert close(np.concatenate([np.zeros(256), *[notes[3]] * 3]), tune).lost
