"""Each kernel that trains the robot preset equals its slow twin."""

import naive_robot as naive
import numpy as np
import pytest
from test_kernels_robot import level_of, padded

from plor_ros.learning.robot import loss, refit, splits
from plor_ros.vision.robot.grids import new_stack
from plor_ros.vision.robot.trees import DEPTH, LANES, LEAVES, MAX_WEIGHT, group_count

class_counts = pytest.mark.parametrize("classes", [3, 21])
ROWS = 6 * splits.BLOCK


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def grouped(values, filler=0):
    """(class, row) -> (group, row, lane)"""
    classes, rows = values.shape
    lanes = np.full((group_count(classes) * LANES, rows), filler, np.float32)
    lanes[:classes] = values
    return np.ascontiguousarray(lanes.reshape(-1, LANES, rows).transpose(0, 2, 1))


@class_counts
def test_targets_and_residuals(classes, rng):
    mask = rng.choice([*range(classes), 255], (12, 40)).astype(np.uint8)
    weights = rng.uniform(0.5, 3, classes).astype(np.float32)
    targets, residuals = new_stack(classes, 6, 20), new_stack(classes, 6, 20)
    loss.cell_targets(mask, weights, targets)
    expected = naive.average_2x2(np.array([(mask == c) * weights[c] for c in range(classes)]))
    assert np.allclose(targets[..., :20], expected)
    scores = rng.normal(0, 3, expected.shape)
    loss.cell_residuals(padded(scores), targets, residuals)
    assert np.allclose(residuals[..., :20], naive.derivatives(scores, expected)[0], atol=0.02)


def test_sampled_cells_add_up_to_all_cells(rng):
    residuals = padded(rng.normal(size=(3, 4, 20)) * (rng.random((4, 20)) < 0.7))
    cells = level_of((4, 20), 3).cells[::2].copy()
    errors = np.abs(residuals).sum(axis=0).ravel()[cells]
    picked, weights = loss.sample_cells(residuals, cells, 25, 0.3)
    marks = (np.arange(25) + 0.3) * errors.sum() / 25
    assert np.array_equal(picked, cells[np.searchsorted(errors.cumsum(), marks)])
    picked, weights = loss.sample_cells(residuals, cells, 20_000, 0.3)
    rows = np.zeros((1, 20_001, LANES), np.float32)
    loss.gather_rows(residuals, picked, weights, rows, 1)
    assert np.allclose(
        rows[0, :, :3].sum(axis=0), residuals.reshape(3, -1)[:, cells].sum(axis=1), atol=0.05
    )
    assert not loss.sample_cells(residuals * 0, cells, 5, 0.3)[1].any()


def test_gathered_responses_and_words(rng):
    level = level_of((4, 20), 2)
    values = level.planes.values
    values[:] = rng.integers(0, 128, len(values))
    offsets, places = rng.integers(0, 999, (7, 2)), rng.integers(0, 999, 30)
    responses = np.zeros((7, 33), np.int8)
    splits.gather_responses(level.planes, offsets, places, responses, 3)
    expected = values[places + offsets[:, :1]] - values[places + offsets[:, 1:]]
    assert np.array_equal(responses[:, 3:], expected)

    words, gathered = rng.integers(0, 64, (7, 999), dtype=np.uint8), np.zeros((7, 33), np.uint8)
    refit.gather_words(words, places.astype(np.int32), gathered, 3)
    assert np.array_equal(gathered[:, 3:], words[:, places])


@class_counts
def test_a_tree_takes_the_best_trials(classes, rng):
    scores = rng.normal(0, 2, (classes, ROWS))
    targets = np.eye(classes)[:, rng.integers(classes, size=ROWS)] * rng.uniform(0, 3, ROWS)
    responses = rng.integers(-50, 50, (20, ROWS)).astype(np.int8)
    sample = splits.Sample(grouped(scores, -1000), grouped(targets), responses)
    starts = np.array([0, 2, 3, 5]) * splits.BLOCK
    rows = (starts[:, None] + np.arange(splits.BLOCK)).ravel()

    derivatives = splits.derivatives_of(sample, starts)
    found = derivatives.transpose(2, 1, 3, 0).reshape(2, -1, len(rows))[:, :classes]
    assert np.allclose(found, naive.derivatives(scores[:, rows], targets[:, rows]), atol=0.02)

    trials = np.stack([rng.integers(*span, (DEPTH, 9)) for span in ((0, 20), (-45, 45))], axis=2)
    tests, sums = splits.choose_tests(responses, starts, derivatives, trials)
    expected, leaves = naive.choose_tests(responses[:, rows], *found, trials, splits.SEARCH_DAMPING)
    assert np.array_equal(tests, expected)
    assert np.allclose(
        sums, [derivatives[leaves == leaf].sum(axis=0) for leaf in range(LEAVES)], atol=1e-4
    )

    gains = rng.normal(size=(group_count(classes), 1, LEAVES, LANES)).astype(np.float32)
    before = sample.scores.copy()
    splits.add_to_scores(sample, tests[None], gains, 0, ROWS // splits.BLOCK)
    assert np.allclose(sample.scores[:, rows], before[:, rows] + gains[:, 0, leaves])


@class_counts
def test_rmsprop_moves_only_the_chosen_trees(classes, rng):
    shape = (group_count(classes), 8, LEAVES, LANES)
    exact = rng.uniform(-MAX_WEIGHT, MAX_WEIGHT, shape).astype(np.float32)
    squares = rng.uniform(0, 9, shape).astype(np.float32)
    words = rng.integers(0, LEAVES, (4, 300), dtype=np.uint8)
    residuals, chosen = grouped(rng.normal(size=(classes, 300))), np.array([1, 2, 5, 7])
    weights = np.rint(exact).astype(np.int8)
    fit = refit.Fit(weights, exact.copy(), squares.copy(), words, residuals, chosen)
    refit.rmsprop(fit, (0, 2), 3.0, 0.1)
    for tree, tree_words in zip(chosen, words, strict=True):
        for leaf in range(LEAVES):
            at = np.s_[:, tree, leaf]
            gradient = residuals[:, tree_words == leaf].sum(axis=1)
            squares[at] = 0.9 * squares[at] + 0.1 * gradient**2
            exact[at] += 3 * gradient / (np.sqrt(squares[at]) + refit.DAMPING)
    assert np.allclose(fit.mean_squares, squares, atol=1e-3)
    assert np.allclose(fit.exact, exact.clip(-MAX_WEIGHT, MAX_WEIGHT), atol=1e-3)
    assert np.abs(fit.weights - fit.exact).max() <= 0.5001
