"""`Result.window_score` and `Result.best_window` against histograms and exhaustive search."""

import naive_paper as naive
import numpy as np
import pytest

from plor_ros import InputError, Result, Segmenter
from plor_ros.vision.paper.descriptors import describe, grid_shape
from plor_ros.vision.pipeline import MAX_LOG_ODDS, Labelling
from plor_ros.vision.windows import best_rectangle


def _random_boxes(rng, height, width, count):
    for _ in range(count):
        left, top = rng.integers(-9, width), rng.integers(-9, height)
        right = rng.integers(max(left, 0), width + 9) + 1
        yield left, top, right, rng.integers(max(top, 0), height + 9) + 1


def _result_of_cells(scores, height, width):
    labels = np.zeros((height, width), np.uint8)
    return Result(Labelling(labels, labels, lambda: scores.astype(np.float32)), ("a", "b"))


@pytest.mark.parametrize("seed", range(60))
def test_the_search_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, rng.choice([3, 9, 30]), 2)
    values = [
        rng.normal(rng.uniform(-1.5, 0.5), size=shape),
        rng.integers(-1, 2, shape),  # full of ties
        np.indices(shape).sum(axis=0) % 2 * 2 - 1,  # a chequerboard, where bounds prune nothing
    ][seed % 3]
    total, top, bottom, left, right = best_rectangle(values)
    assert total == pytest.approx(naive.highest_rectangle_sum(values))
    assert total == pytest.approx(values[top:bottom, left:right].sum())


@pytest.mark.parametrize(("preset", "classes"), [("paper", 2), ("paper", 9), ("paper-hkm", 4)])
def test_paper_windows_equal_histogram_times_weights(preset, classes):
    rng = np.random.default_rng(classes)
    model, frame = naive.random_model(rng, preset, classes), naive.textured_frame(rng, 131, 150)
    votes = rows, columns, words = naive.placed_words(model, describe(frame, 3), 38)
    result = Segmenter(model).segment(frame)
    for box in _random_boxes(rng, 131, 150, 300):
        expected = naive.window_score(model, votes, box)
        expected = -MAX_LOG_ODDS if expected is None else expected
        assert np.allclose(result.window_score(box), expected, atol=1e-5)

    for class_id, name in enumerate(model.classes):
        values = np.zeros(grid_shape(frame))
        weights = model.arrays["weights"][words, class_id] + model.arrays["bias"][class_id]
        np.add.at(values, (rows // 4, columns // 4), weights)
        window = result.best_window(name)
        assert (window.total if window else 0) == naive.highest_rectangle_sum(values)
        if window:
            left, top, right, bottom = window.box
            inside = values[top // 4 : bottom // 4, left // 4 : right // 4]
            assert inside.sum() == window.total
            assert min(left, top) >= 20  # nothing votes nearer the border
            assert window.score == result.window_score(window.box)[class_id]


@pytest.mark.parametrize("shape", [(48, 64), (101, 333), (13, 17)])
def test_cell_scores_vote_once_each_from_their_centres(shape):
    rng = np.random.default_rng(0)
    scores = rng.normal(-0.2, 1, (12, 16, 2))
    result = _result_of_cells(scores, *shape)
    y, x = (np.arange(12) + 0.5) * shape[0] / 12, (np.arange(16) + 0.5) * shape[1] / 16
    for left, top, right, bottom in _random_boxes(rng, *shape, 200):
        inside = scores[(top <= y) & (y < bottom)][:, (left <= x) & (x < right)]
        if inside.size:
            score = result.window_score((left, top, right, bottom))
            assert np.allclose(score, inside.mean(axis=(0, 1)), atol=1e-5)
    window = result.best_window("b")
    assert window.total == pytest.approx(naive.highest_rectangle_sum(scores[..., 1]))
    assert window.score == result.window_score(window.box)[1]


def test_a_box_within_one_cell_takes_that_cells_scores():
    scores = np.arange(24).reshape(3, 4, 2)
    assert _result_of_cells(scores, 30, 40).window_score((21, 11, 22, 12)).tolist() == [12, 13]


def test_the_best_window_surrounds_an_object_and_is_none_without_one():
    scores = np.full((12, 16, 2), -2.0)
    scores[3:9, 5:7, 0] = 3
    result = _result_of_cells(scores, 120, 160)
    assert result.best_window("a") == ((50, 30, 70, 90), 3, 36)
    assert result.best_window("b") is None
    with pytest.raises(InputError, match="no class is called 'c': use a, b"):
        result.best_window("c")


def test_a_frame_smaller_than_the_grid_still_gets_a_box():
    scores = np.full((12, 16, 2), -2.0)
    scores[11, 15] = 1
    assert _result_of_cells(scores, 2, 3).best_window("a").box == (2, 1, 3, 2)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((1, 2, 3), "a box is"),
        (None, "a box is"),
        ((5, 5, 5, 9), "is empty"),
        ((30, 20, 10, 10), "is empty"),
        ((0, 0, float("nan"), 9), "is empty"),
        ((40, 0, 50, 9), "outside the 40x30 frame"),
        ((0, -9, 9, 0), "outside the 40x30 frame"),
    ],
)
def test_a_bad_box_is_refused(box, cause):
    with pytest.raises(InputError, match=cause):
        _result_of_cells(np.zeros((3, 4, 2)), 30, 40).window_score(box)
