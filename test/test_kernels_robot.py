"""Each kernel that labels a frame with the robot preset equals its slow twin."""

import cv2
import naive_robot as naive
import numpy as np
import pytest

from plor_ros.learning.robot.candidates import draw_reads
from plor_ros.vision.robot import (
    borders,
    calibration,
    channels,
    grids,
    planes,
    resampling,
    scores,
    taught,
    trees,
)
from plor_ros.vision.robot.pyramid import REACH, Level, first_context_plane, plane_count

SHAPES = [(8, 8), (9, 36), (5, 64)]  # rows, columns
shapes = pytest.mark.parametrize("shape", SHAPES)
class_counts = pytest.mark.parametrize("classes", [2, 11, 17, 255])


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def padded(values):
    """A stack whose padding is rubbish, which must never reach a cell."""
    stack = grids.new_stack(*values.shape)
    stack[:] = 777
    stack[..., : values.shape[2]] = values
    return stack


def level_of(shape, classes, stride=8):
    return Level(stride, (shape[1] * stride, shape[0] * stride), classes)


def planes_of(level, first, count):
    return np.array([level.plane(number) for number in range(first, first + count)], int)


@shapes
def test_grids_move_between_scales(shape, rng):
    rows, columns = shape
    values = rng.normal(size=(3, *shape))
    half = grids.new_stack(3, -(-rows // 2), columns // 2)
    grids.average_2x2(padded(values), half, columns // 2)
    assert np.allclose(half[..., : columns // 2], naive.average_2x2(values), atol=1e-5)
    for fine_rows in (2 * rows, 2 * rows - 1):
        double = grids.new_stack(3, fine_rows, 2 * columns)
        grids.upsample(padded(values), double, columns)
        expected = naive.upsample(values)[:, :fine_rows]
        assert np.allclose(double[..., : 2 * columns], expected, atol=1e-5)
    for gap in (1, 2, 3, 4):
        stack = padded(values)
        grids.blur(stack, stack, columns, gap)
        assert np.allclose(stack[..., :columns], naive.blur(values, gap), atol=1e-5)


@pytest.mark.parametrize("halvings", [0, 1, 2])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_texture_channels(shape, halvings, rng):
    cell = 2 if halvings else 4
    grey = rng.integers(0, 256, np.multiply(shape, cell), dtype=np.uint8)
    stack = grids.new_stack(channels.channel_count(3), *shape)
    channels.add_texture(grey, halvings, stack)
    found = stack[..., : shape[1]]
    first = channels.channel_count(halvings)
    assert np.array_equal(found[first : first + 10], naive.texture(grey, cell))
    if not halvings:
        blocks = grey.reshape(shape[0], 4, shape[1], 4)
        assert np.array_equal(found[channels.BRIGHTEST], blocks.max(axis=(1, 3)))
        assert np.array_equal(found[channels.DARKEST], blocks.min(axis=(1, 3)))


def test_colour_channels(rng):
    colours = rng.integers(0, 256, (9, 36, 3), dtype=np.uint8)
    stack = grids.new_stack(3, 9, 36)
    log_mean = channels.add_colour(colours, stack)
    assert np.array_equal(stack[..., :36], colours.transpose(2, 0, 1))
    assert np.allclose(log_mean, np.log2(colours.mean(axis=(0, 1)) + 2))


@shapes
@pytest.mark.parametrize("textures", [2, 3])
def test_appearance_planes(shape, textures, rng):
    values = rng.exponential(3, (channels.channel_count(textures), *shape))
    values[:5] = rng.uniform(0, 255, (5, *shape))
    log_mean = np.array([6.5, 7, 6.8], np.float32)
    level = level_of(shape, 2)
    before = np.count_nonzero(level.planes.values)
    planes.appearance_planes(padded(values), log_mean, level.planes, 4)
    expected = naive.appearance_planes(values, log_mean)
    # The kernel's log2 is approximate.
    assert np.abs(planes_of(level, 4, len(expected)) - expected).max() <= 2
    assert np.count_nonzero(level.planes.values) - before == expected.size  # the margins stay 0


@shapes
@class_counts
def test_context_planes(shape, classes, rng):
    values = rng.normal(0, 3, (classes, *shape))
    level = level_of(shape, classes)
    level.write_context(padded(values))
    margins = naive.margins(values)
    presence = np.sqrt(naive.blur(naive.blur(np.exp(values - values.max(axis=0)), 1), 3))
    expected = naive.as_plane(np.concatenate([margins * 8 + 80, presence * 126 + 1]))
    assert np.abs(planes_of(level, first_context_plane(8), 2 * classes) - expected).max() <= 1
    assert np.abs(level.leads[:, : shape[1]] - (margins.max(axis=0) * 16).clip(0, 255)).max() <= 1


@shapes
@class_counts
def test_words_and_votes(shape, classes, rng):
    level = level_of(shape, 2)
    count = plane_count(8, 2)
    for number in range(1, count):
        level.plane(number)[:] = rng.integers(1, 128, shape)
    reads = draw_reads(16 * trees.DEPTH, np.arange(count), REACH, rng).reshape(16, -1, 2, 3)
    reads[0, :2, :, 1:] = [[[-REACH, -REACH], [REACH, REACH]], [[-REACH, REACH], [REACH, -REACH]]]
    thresholds = rng.integers(-40, 60, (16, trees.DEPTH)).astype(np.int8)
    weights = rng.choice([-trees.MAX_WEIGHT, 3, trees.MAX_WEIGHT], (16, trees.LEAVES, classes))
    cells = np.sort(rng.choice(level.cells, 40, replace=False))
    rows, columns = np.divmod(cells, level.pitch)
    values = planes_of(level, 0, count)
    words = np.array(
        [
            [naive.word(values, *tree, *cell) for cell in zip(rows, columns, strict=True)]
            for tree in zip(reads, thresholds, strict=True)
        ]
    )
    questions = level.questions(reads, thresholds)
    assert np.array_equal(trees.words_at(level.planes, questions, level.pitch, cells), words)

    expected = np.ones((classes, level.rows, level.pitch))
    expected[:, rows, columns] += weights[np.arange(16)[:, None], words].sum(axis=0).T / 4
    votes = trees.Votes(trees.packed_table(weights.astype(np.int8)), 0.25)
    for word_rows in (0, 16):
        stack = level.new_stack(classes)
        stack += 1
        kept = trees.new_words(word_rows, stack)
        trees.add_votes(level.planes, questions, votes, cells, kept, stack)
        assert np.array_equal(stack, expected)
    assert np.array_equal(kept[:, cells], words)


@pytest.mark.parametrize("count", [8, 32, 56])
@pytest.mark.parametrize("share", [0.002, 0.8, 1])
def test_votes_over_many_spans_and_passes(count, share, rng):
    level = level_of((70, 100), 2)
    level.planes.values[:] = rng.integers(1, 128, len(level.planes.values))
    reads = draw_reads(count * trees.DEPTH, np.arange(9), REACH, rng).reshape(count, -1, 2, 3)
    questions = level.questions(reads, np.zeros((count, trees.DEPTH), np.int8))
    weights = rng.integers(-31, 32, (count, trees.LEAVES, 19), np.int8)
    cells = level.cells[rng.random(len(level.cells)) < share]
    words = trees.words_at(level.planes, questions, level.pitch, cells)
    expected = np.zeros((19, level.rows * level.pitch))
    expected[:, cells] = weights[np.arange(count)[:, None], words].sum(axis=0).T

    stack, votes = level.new_stack(19), trees.Votes(trees.packed_table(weights), 1.0)
    kept = trees.new_words(count, stack)
    trees.add_votes(level.planes, questions, votes, cells, kept, stack)
    assert np.array_equal(stack.reshape(19, -1), expected)
    assert np.array_equal(kept[:, cells], words)


@pytest.mark.parametrize("known", [0, 4])
def test_stage_scores_are_raised_to_the_floor_and_new_classes_start_there(known, rng):
    stages, table = (rng.normal(0, 15, (classes, 37)).astype(np.float32) for classes in (4, 6))
    expected = np.tile(stages.max(axis=0) - taught.FLOOR, (6, 1))
    expected[:known] = np.maximum(expected[:known], stages[:known])
    assert np.allclose(taught.with_stage_scores(table, stages, known), expected + table, atol=1e-4)


@pytest.mark.parametrize("share", [0.01, 0.35, 0.999])
def test_doubtful_cells(share, rng):
    leads = rng.integers(0, 256, (9, 64), dtype=np.uint8)
    limit = np.sort(leads[:, :36].ravel())[int(np.ceil(share * 9 * 36)) - 1]
    expected = np.flatnonzero((leads <= limit) & (np.arange(64) < 36))
    assert np.array_equal(scores.doubtful_cells(leads, 36, share), expected)


def distinct_scores(rng, classes, shape):
    """Scores that are never as close as the kernels' rounding."""
    ranks = rng.random((classes, *shape)).argsort(axis=0)
    return ranks * 0.37 - 20 + rng.uniform(0, 0.3, ranks.shape)


@shapes
@class_counts
def test_best_classes_and_pixel_labels(shape, classes, rng):
    values = distinct_scores(rng, classes, shape)
    stack = padded(values)
    labels, confidence = scores.best_classes(stack)
    assert np.array_equal(labels[:, : shape[1]], values.argmax(axis=0))
    assert np.abs(confidence[:, : shape[1]] - 255 * naive.softmax(values).max(axis=0)).max() < 1.5

    grey = rng.integers(0, 256, np.multiply(shape, 4), dtype=np.uint8)
    cell_grey = rng.integers(0, 256, shape, dtype=np.uint8)
    expected = naive.pixel_labels(values, grey, cell_grey, borders.EDGE_SOFTNESS)
    # Mixed scores within 1/1024 of each other tie.
    assert np.mean(borders.pixel_labels(stack, labels, grey, cell_grey) != expected) < 0.003


@class_counts
def test_cooling(classes, rng):
    values = distinct_scores(rng, classes, (10, 36))
    surprise = rng.normal(0, 6, (classes, 5, 18))
    limits = rng.uniform(0, 2, (classes, 2)).astype(np.float32)
    bias = rng.normal(size=classes).astype(np.float32)
    stack = padded(values - bias[:, None, None])
    calibration.cool(stack, padded(surprise), limits, bias, 1.5, 36)
    excess = (surprise - limits[:, :1, None]) * limits[:, 1:, None]
    excess = excess.repeat(2, axis=1).repeat(2, axis=2).clip(0, 16)
    winners = np.take_along_axis(excess, values.argmax(axis=0)[None], axis=0)
    assert np.allclose(stack[..., :36], values / (1.5 * (1 + winners)), rtol=1 / 15, atol=1e-4)


@pytest.mark.parametrize("shape", [(32, 32), (40, 48, 3)])
def test_softening_equals_opencvs_gaussian(shape, rng):
    frame = rng.choice(np.array([0, 90, 254, 255], np.uint8), shape)
    # Older releases of OpenCV round their weights another way.
    assert cv2.absdiff(resampling.softened(frame), cv2.GaussianBlur(frame, (3, 3), 0.6)).max() <= 1
    assert (resampling.softened(np.full(shape, 255, np.uint8)) == 255).all()


@pytest.mark.parametrize("shape", [(1, 5, 3), (2, 2, 3), (53, 64, 3), (41, 999, 3), (53, 64)])
def test_interpolation_is_within_a_level_of_opencvs(shape, rng):
    frame = rng.choice(np.array([0, 90, 254, 255], np.uint8), shape)
    result = resampling.interpolated(frame, (48, 40))
    assert cv2.absdiff(result, cv2.resize(frame, (48, 40))).max() <= 1
    assert (resampling.interpolated(np.full(shape, 255, np.uint8), (48, 40)) == 255).all()


@pytest.mark.parametrize("size", [(1, 1), (33, 90), (48, 40), (49, 7), (64, 53), (333, 777)])
def test_resized_labels_are_the_nearest(size, rng):
    labels = rng.choice(np.array([0, 3, 128, 255], np.uint8), (40, 2)).repeat(24, axis=1)
    labels[rng.random(labels.shape) < 0.02] = 7
    rows = ((np.arange(size[1]) + 0.5) * 40 / size[1]).astype(int)
    columns = ((np.arange(size[0]) + 0.5) * 48 / size[0]).astype(int)
    assert np.array_equal(resampling.resized_labels(labels, size), labels[np.ix_(rows, columns)])
