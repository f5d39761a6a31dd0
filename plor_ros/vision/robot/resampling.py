"""Two passes over a frame's pixels that are quicker here than in OpenCV, with its results."""

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.simd import (
    full,
    greater,
    lane_bits,
    load,
    load_scalar,
    store,
    store_scalar,
    to_int32,
    to_uint8,
    to_uint16,
)

_SIDE, _CENTRE = 43, 170  # a Gaussian of 0.6 pixels, in 256ths
_WIDTH = 16


def softened(frame: np.ndarray) -> np.ndarray:
    """Blur a BGR or grey frame as interpolation does. Its width is a multiple of 16."""
    lines = np.require(frame, requirements=["C", "W"]).reshape(len(frame), -1)
    return _soften(lines, lines.shape[1] // frame.shape[1]).reshape(frame.shape)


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
