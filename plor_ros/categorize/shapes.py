"""Adapt each corner's neighbourhood to an ellipse, and cut out the patch that makes it round."""

import math

import numpy as np

from plor_ros.vision.kernel import kernel

SPACING = 0.7  # between a patch's samples, in units of the region's scale
_SIDE = 23  # of the patch on which shape is measured
_INNER = _SIDE - 6  # what is left after smoothing and differences
_ROUNDS = 12
_ROUND_ENOUGH = 0.9  # the lesser eigenvalue of the second moments, over the greater
_MAX_ELONGATION = 6.0
_DIRECTIONS = 36
_SECOND_DIRECTION = 0.8  # of the main one's weight, to get a region of its own

_BELL = np.exp(-0.5 * ((np.arange(_INNER) - _INNER // 2) / 3.5) ** 2)
_WINDOW = np.outer(_BELL, _BELL).astype(np.float32)


def adapt_shapes(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Turn rows of (x, y, scale, ...) into (region, 2, 3) maps, as `Octave.regions` has them.

    A corner whose shape does not settle is dropped. One with two main directions gives two regions.
    """
    regions = np.zeros((len(corners), 2, 3), np.float32)
    regions[:, :, 2] = corners[:, :2]
    regions[:, 0, 0] = regions[:, 1, 1] = corners[:, 2]
    weights = np.zeros((len(corners), _DIRECTIONS), np.float32)
    _adapt(image, regions, _WINDOW, weights)

    for _ in range(4):
        weights = np.roll(weights, 1, axis=1) + weights + np.roll(weights, -1, axis=1)
    before, after = np.roll(weights, 1, axis=1), np.roll(weights, -1, axis=1)
    strong = weights > _SECOND_DIRECTION * weights.max(axis=1, keepdims=True)
    peaks = np.nonzero(strong & (weights > before) & (weights >= after))
    shift = summit(before[peaks], weights[peaks], after[peaks])
    angle = (peaks[1] + shift) * (2 * np.pi / _DIRECTIONS)
    turns = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    regions = regions[peaks[0]]
    regions[:, :, :2] = regions[:, :, :2] @ turns.transpose(2, 0, 1)
    return regions


def summit(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return how far from the middle of three samples their parabola peaks."""
    return (after - before) / np.maximum(2 * (2 * middle - before - after), 1e-9)


@kernel
def cut_patches(image: np.ndarray, regions: np.ndarray, patches: np.ndarray) -> None:
    """Fill float32 (region, side, side) normalised patches."""
    for index in range(len(regions)):
        _cut(image, regions[index], patches[index])


@kernel
def _cut(image: np.ndarray, region: np.ndarray, patch: np.ndarray) -> None:
    """Sample bilinearly. Past the image's edge, the edge repeats."""
    half = len(patch) // 2
    last_x, last_y = image.shape[1] - 1.01, image.shape[0] - 1.01
    for row in range(len(patch)):
        v = (row - half) * SPACING
        for col in range(len(patch)):
            u = (col - half) * SPACING
            x = min(max(region[0, 0] * u + region[0, 1] * v + region[0, 2], 0.0), last_x)
            y = min(max(region[1, 0] * u + region[1, 1] * v + region[1, 2], 0.0), last_y)
            left, top = np.uint32(x), np.uint32(y)
            upper = image[top, left] + (x - left) * (image[top, left + 1] - image[top, left])
            lower = image[top + 1, left]
            lower += (x - left) * (image[top + 1, left + 1] - lower)
            patch[row, col] = upper + (y - top) * (lower - upper)


@kernel
def _smooth_and_transpose(source: np.ndarray, result: np.ndarray) -> None:
    """Blur down the columns by 1 4 6 4 1. Twice gives a blur that is round in the patch."""
    for row in range(result.shape[1]):
        for col in range(result.shape[0]):
            near = source[row + 1, col] + source[row + 3, col]
            far = source[row, col] + source[row + 4, col]
            result[col, row] = np.float32(6) * source[row + 2, col] + np.float32(4) * near + far


@kernel
def _adapt(image: np.ndarray, regions: np.ndarray, window: np.ndarray, weights: np.ndarray) -> None:
    """Stretch each region, at constant area, until its gradients favour no axis.

    Then fill its row of `weights` with a histogram of their directions.
    """
    patch = np.empty((_SIDE, _SIDE), np.float32)
    halfway = np.empty((_SIDE, _INNER + 2), np.float32)
    smooth = np.empty((_INNER + 2, _INNER + 2), np.float32)
    for index in range(len(regions)):
        region = regions[index]
        area = region[0, 0] * region[1, 1]
        for _ in range(_ROUNDS):
            _cut(image, region, patch)
            _smooth_and_transpose(patch, halfway)
            _smooth_and_transpose(halfway, smooth)
            xx = xy = yy = 0.0
            for row in range(_INNER):
                for col in range(_INNER):
                    dx = smooth[row + 1, col + 2] - smooth[row + 1, col]
                    dy = smooth[row + 2, col + 1] - smooth[row, col + 1]
                    xx += window[row, col] * dx * dx
                    xy += window[row, col] * dx * dy
                    yy += window[row, col] * dy * dy
            mean, spread = (xx + yy) / 2, math.sqrt(((xx - yy) / 2) ** 2 + xy * xy)
            if mean - spread <= 1e-4 * mean:
                break
            if mean - spread > _ROUND_ENOUGH * (mean + spread):
                _weigh_directions(smooth, window, weights[index])
                break

            # The moments' inverse square root, scaled to a determinant of 1.
            root = math.sqrt(xx * yy - xy * xy)
            norm = math.sqrt(root * (xx + yy + 2 * root))
            squares = 0.0
            for axis in range(2):
                first, second = region[axis, 0], region[axis, 1]
                region[axis, 0] = (first * (yy + root) - second * xy) / norm
                region[axis, 1] = (second * (xx + root) - first * xy) / norm
                squares += region[axis, 0] ** 2 + region[axis, 1] ** 2
            if squares > area * (_MAX_ELONGATION + 1 / _MAX_ELONGATION):
                break


@kernel
def _weigh_directions(smooth: np.ndarray, window: np.ndarray, weights: np.ndarray) -> None:
    for row in range(_INNER):
        for col in range(_INNER):
            dx = smooth[row + 1, col + 2] - smooth[row + 1, col]
            dy = smooth[row + 2, col + 1] - smooth[row, col + 1]
            direction = int((math.atan2(dy, dx) / (2 * np.pi) + 1) * _DIRECTIONS + 0.5)
            weights[direction % _DIRECTIONS] += window[row, col] * math.sqrt(dx * dx + dy * dy)
