"""The teaching kernels against their slow twins, and the pool that feeds them."""

import naive_teaching as naive
import numpy as np
import pytest

from plor_ros.learning.teaching import rows as rows_module
from plor_ros.learning.teaching import spread
from plor_ros.learning.teaching.descent import Lesson, Weights, descend, scores_of
from plor_ros.learning.teaching.rows import Kind, Pool, Rows
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.model import ABSENT

WIDTH = 24


def random_rows(count, lanes, dtype, word_count, rng):
    kinds = rng.choice([Kind.STROKE, Kind.UNLABELLED, Kind.MEMORY], count).astype(np.uint8)
    labels = np.where(kinds == Kind.STROKE, rng.integers(lanes - 3, size=count), UNKNOWN)
    words = rng.integers(word_count, size=(count, WIDTH)).astype(dtype)
    scores = rng.integers(-16, 1, (count, lanes)).astype(np.int8)
    return Rows(words, scores, labels.astype(np.uint8), kinds)


@pytest.mark.parametrize(("lanes", "dtype", "word_step"), [(16, np.uint8, 64), (48, np.int32, 0)])
def test_descent_equals_its_twin(lanes, dtype, word_step):
    rng = np.random.default_rng(0)
    rows = random_rows(40, lanes, dtype, word_step or 300, rng)
    table = rng.normal(0, 0.1, (WIDTH * word_step or 300, lanes)).astype(np.float32)
    weights = Weights(table, word_step)
    bias = np.where(np.arange(lanes) < lanes - 3, 0, ABSENT).astype(np.float32)
    is_new = (np.arange(lanes) % 5 == 1) & (bias == 0)
    lesson = Lesson(
        bias,
        np.where(is_new, ABSENT, bias).astype(np.float32),
        is_new.astype(np.float32),
        rng.uniform(0.2, 1, (len(Kind), lanes)).astype(np.float32),
        rng.uniform(0.01, 0.05, lanes).astype(np.float32),
        rng.uniform(0.5, 2, len(table)).astype(np.float32),
        rng.random((7, WIDTH)).argsort()[:, :9].astype(np.int32),
    )
    order = rng.integers(40, size=300)
    assert np.allclose(
        scores_of(weights, rows, order), naive.scores_of(weights, rows, order), atol=1e-5
    )
    expected, before = naive.descended(weights, rows, order, lesson), table.copy()
    descend(weights, rows, order, lesson)
    # The kernel's exp is approximate.
    assert np.abs(table - expected).max() < 0.01 * np.abs(expected - before).max()


def test_sweeps_find_the_shortest_paths():
    rng = np.random.default_rng(0)
    down, across = (rng.uniform(1, 2, shape).astype(np.float32) for shape in ((8, 13), (9, 12)))
    nearest = np.full((9, 13), UNKNOWN, np.uint8)
    nearest[1, 10], nearest[7, 2] = 0, 1
    expected = np.stack([naive.geodesic_distances(down, across, nearest == c) for c in (0, 1)])
    distances = np.where(nearest == UNKNOWN, np.float32(1e9), np.float32(0))
    spread._sweep(down, across, nearest, distances)
    assert np.allclose(distances, expected.min(axis=0))
    assert np.array_equal(nearest, expected.argmin(axis=0))


def test_a_label_spreads_up_to_an_edge():
    picture = np.zeros((40, 80, 3), np.uint8)
    picture[:, 60:] = 200
    labels = np.full((10, 20), UNKNOWN, np.uint8)
    labels[5, 14], labels[5, 19] = 0, 1
    nearest, _ = spread.spread(labels, picture)
    assert (nearest == (np.arange(20) >= 15)).all()


def test_a_full_pool_is_shared_by_claim_and_keeps_each_owners_first_rows(monkeypatch):
    monkeypatch.setattr(rows_module, "POOL_BYTES", 1000 * (WIDTH + 16))
    rng = np.random.default_rng(0)
    pool = Pool(np.zeros((0, WIDTH), np.uint8), classes=3)
    given = [random_rows(count, 16, np.uint8, 64, rng) for count in (100, 800, 800, 800)]
    for owner, (rows, claim) in enumerate(zip(given, (1, 1, 1, 0.25), strict=True)):
        pool.put(owner, rows, claim)
    held = {bytes(words) for words in pool.rows.words[pool.rows.kinds != Kind.FREE]}
    expected = [rows.words[:count] for rows, count in zip(given, (100, 400, 400, 100), strict=True)]
    assert held == set(map(bytes, np.concatenate(expected)))
    pool.remove(1)
    assert np.count_nonzero(pool.rows.kinds) == 600
