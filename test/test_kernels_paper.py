"""The paper presets' kernels against their slow twins."""

import naive_paper as naive
import numpy as np
import pytest

from plor_ros import Segmenter
from plor_ros.learning.paper import samples
from plor_ros.learning.paper.forest import grow_tree, n_log_n_table, split_score
from plor_ros.learning.paper.kmeans_tree import MIN_SPLIT, fit_centres, grow_kmeans_tree
from plor_ros.vision.paper.classifier import ClassGroup
from plor_ros.vision.paper.descriptors import UNIT, describe, grid_shape, orientation_sums
from plor_ros.vision.paper.forest import MAX_TREES, Forest
from plor_ros.vision.paper.kmeans_tree import KMeansTree
from plor_ros.vision.workers import Workers


@pytest.mark.parametrize("seed", range(12))
def test_descriptors_equal_the_slow_ones(seed):
    rng = np.random.default_rng(seed)
    frame = naive.textured_frame(rng, *rng.integers(41, 110, 2), color=seed % 2)
    min_gradient = rng.choice([0, 1, 20])
    expected = naive.descriptors(frame, min_gradient)
    values, cells = describe(frame, min_gradient)
    assert [tuple(4 * np.array(divmod(c, grid_shape(frame)[1]))) for c in cells] == list(expected)
    exact = np.minimum(np.reshape(list(expected.values()), (-1, 32)) * UNIT, 255)
    assert np.abs(values - exact).max(initial=0) < 0.501


def test_every_possible_gradient_has_the_exact_direction_and_size():
    dy, dx = np.mgrid[-255:256, -255:256]
    # In each cell the pixel (1, 1) gets one such gradient. Its neighbours get others.
    blocks = np.zeros((512, 4, 512, 4), np.uint8)
    blocks[:-1, 1, :-1, 2], blocks[:-1, 1, :-1, 0] = dx.clip(0), (-dx).clip(0)
    blocks[:-1, 2, :-1, 1], blocks[:-1, 0, :-1, 1] = dy.clip(0), (-dy).clip(0)
    frame = blocks.reshape(2048, 2048)
    magnitude, direction = naive.gradients(frame)
    cells = np.arange(2048)[:, None] // 4 * 512 + np.arange(2048) // 4
    expected = np.bincount((cells * 8 + direction).ravel(), magnitude.ravel(), 512 * 512 * 8)
    sums = orientation_sums(frame, Workers(3))
    assert np.array_equal(sums[:-1, :-1], expected.reshape(sums.shape)[:-1, :-1])


def test_a_vga_frame_has_the_papers_16500_descriptors():
    frame = np.random.default_rng(0).integers(0, 256, (480, 640), dtype=np.uint8)
    assert describe(frame, 1).values.shape == (16_500, 32)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 61])
def test_codebooks_equal_the_slow_walks(count):
    rng = np.random.default_rng(count)
    values = rng.integers(0, rng.choice([32, 256], (count, 1)), (count, 32), dtype=np.uint8)
    splits = naive.random_splits(rng, rng.integers(1, 6), rng.integers(1, 12))
    expected = [naive.forest_words(splits, value) for value in values]
    assert Forest({"splits": splits}).look_up(values).tolist() == expected
    tree = naive.random_kmeans_tree(rng, 6)
    expected = [naive.kmeans_words(**tree, descriptor=value) for value in values]
    assert KMeansTree(tree).look_up(values).tolist() == expected


@pytest.mark.parametrize(
    ("preset", "classes", "shape"),
    [
        ("paper", 2, (150, 141)),
        ("paper", 255, (45, 99)),
        ("paper", 5, (123, 42)),
        ("paper-hkm", 4, (142, 160)),
    ],
)
def test_every_pixel_is_labelled_by_its_windows_histogram(preset, classes, shape):
    rng = np.random.default_rng(classes)
    model, frame = naive.random_model(rng, preset, classes), naive.textured_frame(rng, *shape)
    votes = naive.placed_words(model, describe(frame, 3), grid_shape(frame)[1])
    result = Segmenter(model).segment(frame)
    scores = result.cell_scores()
    for row, column in np.ndindex(grid_shape(frame)):
        y, x = 4 * row + 2, 4 * column + 2
        expected = naive.window_score(model, votes, (x - 40, y - 40, x + 40, y + 40))
        pixels = np.s_[y - 2 : y + 2, x - 2 : x + 2]
        labels, confidence = result.labels[pixels], result.confidence[pixels]
        if expected is None:
            assert (labels == 255).all() and not confidence.any()
        else:
            assert np.abs(scores[row, column] - expected).max() < 1e-4
            assert expected[labels].min() > expected.max() - 1e-4
            assert np.abs(confidence - 255 / (1 + np.exp(-expected.max()))).max() < 0.7


def test_scores_stay_exact_where_the_integral_image_wraps():
    group = ClassGroup(np.float32([[-3], [4.9375]]), np.float32([0.5]))
    words = np.ones((60, 60, MAX_TREES), np.int32)
    assert words.size * int(group.shifted.max()) > 2**32
    assert np.allclose(group.window_scores(words, 0, 60)[..., 0], 5.4375, atol=1e-5)
    assert (group.vote_image(words)[..., 0] == MAX_TREES * 7.9375).all()


@pytest.mark.parametrize("count", [9, 300, 20_000])
def test_the_split_score_is_normalised_mutual_information(count):
    rng = np.random.default_rng(count)
    labels = rng.choice([0, 1, 3], count)
    sides = rng.random(count) < (labels + 1) / 5
    totals, above = np.bincount(labels), np.bincount(labels[sides], minlength=4)
    score = split_score(totals, above, n_log_n_table())
    assert score == pytest.approx(naive.split_score(labels, sides))


def _separable(rng, count=2000):
    """Only dimension 7 tells the two classes apart."""
    values = rng.integers(0, 64, (count, 32), dtype=np.uint8)
    labels = rng.integers(0, 2, count, dtype=np.uint8)
    values[:, 7] = labels * 9
    return values, labels


def test_s_min_and_t_max_run_from_random_to_discriminative_trees():
    values, labels = _separable(np.random.default_rng(0))

    def perfect_roots(min_score, max_trials):
        trees = [grow_tree(values, labels, min_score, max_trials, [seed]) for seed in range(20)]
        return sum(tuple(tree[1]) == (7, 0) for tree in trees)

    assert perfect_roots(0.99, 640) == 20
    assert perfect_roots(0, 640) < 4
    assert perfect_roots(0.99, 1) < 4


def test_a_tree_splits_every_mixed_node_and_no_other():
    values, labels = _separable(np.random.default_rng(1), 600)
    tree = grow_tree(values, labels, 0.001, 50, [1])
    nodes = np.ones(len(labels), int)
    while nodes[0] < len(tree):
        sides = values[np.arange(len(values)), tree[nodes, 0]] > tree[nodes, 1]
        for node in np.unique(nodes):
            assert len(set(sides[nodes == node])) == len(set(labels[nodes == node]))
        nodes = 2 * nodes + sides


@pytest.mark.parametrize("count", [3, 40, 400])
def test_centres_equal_lloyds(count):
    members = np.random.default_rng(count).integers(0, 256, (count, 32), dtype=np.uint8)
    centres = np.empty((10, 32), np.uint8)
    fit_centres(members, centres)
    assert np.array_equal(centres, naive.lloyd(members, 10))


def test_a_kmeans_tree_divides_all_that_can_be_divided():
    values = np.random.default_rng(0).integers(0, 64, (6000, 32), dtype=np.uint8)
    values[:500] = values[0]
    tree = KMeansTree(grow_kmeans_tree(values, 0, Workers(2), lambda *_: None))
    sizes = np.sort(np.bincount(tree.look_up(values).ravel()))
    assert sizes[-1] >= 500 and sizes[-2] < MIN_SPLIT
    assert np.array_equal(np.sort(~tree.children[tree.children < 0]), np.arange(tree.word_count))


def test_a_training_window_samples_the_window_that_is_scored():
    frame = naive.textured_frame(np.random.default_rng(0), 200, 170)
    found, (rows, columns) = describe(frame, 3), grid_shape(frame)
    y, x = 4 * np.array(np.divmod(found.cells, columns))
    for row, column in [(0, 0), (0, columns - 1), (rows - 1, 0), (30, 30), (19, 15), (20, 15)]:
        labels = np.full((rows, columns), 255, np.uint8)
        labels[row, column] = 1
        inside = np.flatnonzero((abs(y - 4 * row - 2) < 40) & (abs(x - 4 * column - 2) < 40))
        described, rng = samples.DescribedFrame(found, labels), np.random.default_rng(0)
        drawn = [samples.draw_windows(described, 1, 30, rng).members for _ in range(200)]
        assert np.array_equal(np.unique(drawn), inside)
