"""Passes over a frame's pixels that are quicker than OpenCV's, and within a level of them."""

import functools

import cv2
import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.simd import (
    Lanes,
    evens,
    full,
    greater,
    lane_bits,
    load,
    load_scalar,
    odds,
    paired_colours,
    store,
    store_scalar,
    to_int16,
    to_int32,
    to_uint8,
    to_uint16,
)

_SIDE, _CENTRE = 43, 170  # a Gaussian of 0.6 pixels, in 256ths
_WIDTH = 16
_ONE = 2048  # a bilinear weight of 1, as in OpenCV


def softened(frame: np.ndarray) -> np.ndarray:
    """Blur a BGR or grey frame as interpolation does. Its width is a multiple of 16."""
    lines = _lines_of(frame)
    return _soften(lines, lines.shape[1] // frame.shape[1]).reshape(frame.shape)


def _lines_of(frame: np.ndarray) -> np.ndarray:
    return np.require(frame, requirements=["C", "W"]).reshape(len(frame), -1)


@kernel
def _soften(lines: np.ndarray, channels: int) -> np.ndarray:
    rows, length = lines.shape
    result = np.empty_like(lines)
    sums = np.empty(length + 2 * channels, np.uint16)
    for row in range(rows):
        above, below = abs(row - 1), rows - 1 - abs(rows - 2 - row)  # the edges are mirrors
        for at in range(0, length, _WIDTH):
            sides = to_uint16(load(lines, above * length + at, _WIDTH))
            sides += to_uint16(load(lines, below * length + at, _WIDTH))
            centre = to_uint16(load(lines, row * length + at, _WIDTH))
            store(sums, channels + at, sides * _SIDE + centre * _CENTRE)
        for channel in range(channels):
            sums[channel] = sums[2 * channels + channel]
            sums[length + channels + channel] = sums[length - channels + channel]
        for at in range(0, length, _WIDTH):
            outer = to_int32(load(sums, at, _WIDTH))
            outer += to_int32(load(sums, at + 2 * channels, _WIDTH))
            total = outer * _SIDE + to_int32(load(sums, at + channels, _WIDTH)) * _CENTRE
            store(result, row * length + at, to_uint8((total + (1 << 15)) >> 16))
    return result


def interpolated(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize a BGR or grey frame bilinearly. The new width is a multiple of 16."""
    if frame.ndim == 2 or min(frame.shape[:2]) < 2:
        return cv2.resize(frame, size)
    lefts, across = _neighbours(frame.shape[1], size[0])
    tops, down = _neighbours(frame.shape[0], size[1])
    return _interpolate(_lines_of(frame), 3 * lefts, across, tops, down)


@functools.lru_cache(16)
def _neighbours(length: int, new_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of the two pixels around each new one, and their weights four times over."""
    places = ((np.arange(new_length) + 0.5) * (length / new_length) - 0.5).astype(np.float32)
    firsts = np.clip(np.floor(places), 0, length - 2)
    beyond = np.clip(places - firsts, 0, 1)
    weights = np.rint(np.stack([1 - beyond, beyond] * 4, axis=1) * _ONE)
    return firsts.astype(np.int32), weights.astype(np.int16)


@inline
def _stretch(
    line: np.ndarray, starts: np.ndarray, weights: np.ndarray, result: np.ndarray, out: int
) -> None:
    """A vector holds two neighbouring pixels. Their mix is in 128ths of a level."""
    for col in range(len(starts)):
        pairs = paired_colours(load(line, load_scalar(starts, col), 8))
        parts = to_int32(pairs) * to_int32(load(weights, 8 * col, 8))
        store(result, out + 3 * col, to_int16((evens(parts) + odds(parts)) >> 4))


@inline
def _weighted(values: Lanes, weight: int) -> Lanes:
    return to_int16((to_int32(values) * to_int32(full(weight, _WIDTH))) >> 16)


@kernel
def _interpolate(
    lines: np.ndarray, starts: np.ndarray, across: np.ndarray, tops: np.ndarray, down: np.ndarray
) -> np.ndarray:
    rows, length = lines.shape
    result = np.empty((len(tops), len(starts), 3), np.uint8)
    new_length = 3 * len(starts)
    last_line = np.zeros(length + 2, np.uint8)  # with room for the overhang of its last vector
    for at in range(length):
        last_line[at] = lines[rows - 1, at]
    step = new_length + _WIDTH
    stretched = np.empty(2 * step, np.int16)  # the latest even row, and the latest odd one
    done = -1
    for new_row, top in enumerate(tops):
        for row in range(max(top, done + 1), top + 2):
            line = lines[row] if row < rows - 1 else last_line
            _stretch(line, starts, across, stretched, (row & 1) * step)
        done = top + 1
        upper, lower = down[new_row, 0], down[new_row, 1]
        for at in range(0, new_length, _WIDTH):
            mixed = _weighted(load(stretched, (top & 1) * step + at, _WIDTH), upper)
            mixed += _weighted(load(stretched, (done & 1) * step + at, _WIDTH), lower)
            store(result, new_row * new_length + at, to_uint8((mixed + 2) >> 2))
    return result


def resized_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Take the nearest label for each pixel of a (width, height). `labels` is at least 16 wide."""
    if labels.shape[::-1] == size:
        return labels
    result = np.empty(size[::-1], np.uint8)
    _take_nearest(labels, result)
    return result


@kernel
def _take_nearest(labels: np.ndarray, result: np.ndarray) -> None:
    """Most vectors lie within one class, and most rows of a large frame repeat the one before."""
    rows, columns = labels.shape
    height, width = result.shape
    sources = np.empty(width, np.int64)
    for col in range(width):
        sources[col] = (2 * col + 1) * columns // (2 * width)
    whole = width - width % _WIDTH if width >= columns else 0
    previous = -1
    for row in range(height):
        line, out = (2 * row + 1) * rows // (2 * height) * columns, row * width
        for col in range(0, whole, _WIDTH):
            if line == previous:
                store(result, out + col, load(result, out - width + col, _WIDTH))
                continue
            at = line + min(load_scalar(sources, col), columns - _WIDTH)
            first = full(load_scalar(labels, at), _WIDTH)
            store(result, out + col, first)
            if lane_bits(greater(load(labels, at, _WIDTH) ^ first, 0)):
                for each in range(col, col + _WIDTH):
                    label = load_scalar(labels, line + load_scalar(sources, each))
                    store_scalar(result, out + each, label)
        for col in range(whole, width):
            store_scalar(result, out + col, load_scalar(labels, line + load_scalar(sources, col)))
        previous = line
