"""Random tests for trees to choose from. Drawing them needs no labels."""

import numpy as np

from plor_ros.vision.robot.pyramid import Level

DIFFERENCE_SHARE = 0.75  # the rest threshold a single value
CROSS_PLANE_SHARE = 0.225  # differences between two planes


def draw_reads(count: int, planes: np.ndarray, reach: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 2, 3) int16 pairs of reads among `planes`, at most `reach` cells away."""
    reads = np.empty((count, 2, 3), np.int16)
    reads[..., 0] = rng.choice(planes, (count, 2))
    # Gaussian with a log-uniform spread: mostly near, sometimes far.
    spread = np.exp(rng.uniform(np.log(0.3), np.log(0.7 * reach), (count, 2, 1)))
    reads[..., 1:] = np.rint(rng.normal(size=(count, 2, 2)) * spread).clip(-reach, reach)
    first, second = reads[:, 0], reads[:, 1]
    kind = rng.random(count)
    same_plane = kind >= CROSS_PLANE_SHARE
    same_place = kind < CROSS_PLANE_SHARE / 2
    second[same_plane, 0] = first[same_plane, 0]
    second[same_place, 1:] = first[same_place, 1:]
    second[(kind >= DIFFERENCE_SHARE) | (second == first).all(axis=1)] = 0  # the zero plane
    return reads


def vary_reads(count: int, parents: np.ndarray, reach: int, rng: np.random.Generator) -> np.ndarray:
    """Return tests like ones that proved useful: the same planes, looking a little elsewhere."""
    reads = parents[rng.integers(len(parents), size=count)]
    shifts = reads[..., 1:]
    spread = 0.4 + 0.3 * np.abs(shifts).max(axis=2, keepdims=True)
    shifts[:] = np.rint(shifts + rng.normal(size=shifts.shape) * spread).clip(-reach, reach)
    shifts[rng.random(count) < 0.5, :, 1] *= -1
    reads[(reads[:, 0] == reads[:, 1]).all(axis=1), 1] = 0
    return reads


def draw_thresholds(level: Level, reads: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each test's response at a random cell of the level, so that it splits real cells."""
    row, col = rng.integers((level.rows, level.columns), size=(len(reads), 2)).T
    places = level.planes.origin + row * level.planes.row_step + col
    first, second = level.planes.values[places + level.offsets(reads).T]
    return first - second - rng.integers(2, size=len(first))
