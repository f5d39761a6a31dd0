"""Dense IHOG descriptors (sections 2.1 and 3.1): 8 orientations in 2x2 bins of a 40 px patch.

The frame is a grid of 4 px cells. A cell's descriptor is that of the patch centred on its top left
corner. Cells whose patch would reach the frame's last row or column have none, which leaves the
paper's 150 x 110 descriptors at 640x480.
"""

from typing import NamedTuple

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.simd import (
    Lanes,
    absolute,
    evens,
    full,
    greater,
    lane_sum,
    load,
    load_scalar,
    minimum,
    odds,
    sqrt,
    store,
    to_float,
    to_int16,
    to_int32,
    to_uint8,
)
from plor_ros.vision.workers import Workers

CELL = 4  # pixels
BIN = 5  # cells along a position bin, which is half a patch
PATCH = 2 * BIN * CELL  # pixels
ORIENTATIONS = 8
DIMENSIONS = 4 * ORIENTATIONS
UNIT = 512  # a descriptor's L1 norm. A byte then holds shares up to a half, and larger ones clip

_RUN = 16  # pixels in a vector


class Descriptors(NamedTuple):
    values: np.ndarray  # (n, 32) uint8: top left, top right, bottom left, bottom right
    cells: np.ndarray  # (n,) int32, rising: row * columns + column


def grid_shape(frame: np.ndarray) -> tuple[int, int]:
    return -(-frame.shape[0] // CELL), -(-frame.shape[1] // CELL)


def orientation_sums(frame: np.ndarray, workers: Workers) -> np.ndarray:
    """Return (rows, columns, 8) int16: each cell's gradient magnitude by direction.

    Direction k is centred on k * 45 degrees, from right towards down. The last row and column,
    which are in no patch, are left unset.
    """
    rows, columns = grid_shape(frame)
    sums = np.empty((rows, columns, ORIENTATIONS), np.int16)
    lines = frame.reshape(len(frame), -1)
    if min(rows, columns) > 2 * BIN:
        workers.map(
            lambda span: _sum_gradients(lines, frame.ndim == 3, sums, *span),
            workers.spans(rows - 1),
        )
    return sums


def describe_rows(sums: np.ndarray, min_gradient: float, begin: int, end: int) -> Descriptors:
    """Describe the cells of rows begin..end whose patch has a mean gradient above the minimum."""
    rows, columns, _ = sums.shape
    begin, end = max(begin, BIN), min(end, rows - BIN)
    most = max(end - begin, 0) * max(columns - 2 * BIN, 0)
    values, cells = np.empty((most, DIMENSIONS), np.uint8), np.empty(most, np.int32)
    count = most and _describe(sums, int(min_gradient * PATCH**2), begin, end, values, cells)
    return Descriptors(values[:count], cells[:count])


def describe(frame: np.ndarray, min_gradient: float) -> Descriptors:
    sums = orientation_sums(frame, Workers(1))
    return describe_rows(sums, min_gradient, 0, len(sums))


@inline
def _read_grey(line: np.ndarray, is_color: bool, grey: np.ndarray) -> None:
    """Unsigned indices spare numba's wraparound test, so that LLVM vectorises these loops."""
    if is_color:
        for x in range(np.uint64(len(line) // 3)):
            at = np.uint64(3) * x
            blue, green, red = line[at], line[at + np.uint64(1)], line[at + np.uint64(2)]
            grey[x] = np.uint16(29 * blue + 150 * green + 77 * red + 128) >> 8
    else:
        for x in range(np.uint64(len(line))):
            grey[x] = line[x]


@inline
def _store_cells(planes: np.ndarray, at: int, column_sums: Lanes) -> None:
    pairs = evens(column_sums) + odds(column_sums)
    store(planes, at, evens(pairs) + odds(pairs))


@kernel
def _sum_gradients(
    lines: np.ndarray, is_color: bool, sums: np.ndarray, begin: int, end: int
) -> None:
    """Masks pick each pixel's direction, as a scatter would not vectorise."""
    columns = sums.shape[1]
    pitch = columns * CELL + 2 * _RUN
    grey = np.zeros((8, pitch), np.int16)  # a ring of lines, each starting one pixel early
    planes = np.empty((ORIENTATIONS, pitch), np.int16)
    unread = begin * CELL - 1
    for row in range(begin, end):
        while unread <= (row + 1) * CELL:
            _read_grey(lines[max(unread, 0)], is_color, grey[unread & 7, 1:])
            grey[unread & 7, 0] = grey[unread & 7, 1]
            unread += 1
        for x in range(0, (columns - 1) * CELL, _RUN):
            level = left = upright = up = full(np.int16(0), _RUN)
            oblique = oblique_left = oblique_up = up_left = level
            for y in range(row * CELL, (row + 1) * CELL):
                at = (y & 7) * pitch + x
                dx = load(grey, at + 2, _RUN) - load(grey, at, _RUN)
                below = load(grey, ((y + 1) & 7) * pitch + x + 1, _RUN)
                dy = below - load(grey, ((y - 1) & 7) * pitch + x + 1, _RUN)
                across, down = to_float(dx), to_float(dy)
                magnitude = to_int16(sqrt(across * across + down * down) + 0.5)

                # No ratio of two bytes lies between 70 / 169 and tan(22.5 degrees). The offset
                # keeps the difference within int16.
                size_x, size_y = absolute(dx), absolute(dy)
                along_x = magnitude & greater(size_x * 70 - size_y * 169 + 12000, 11999)
                along_y = magnitude & greater(size_y * 70 - size_x * 169 + 12000, 11999)
                rest = magnitude - along_x - along_y
                leftward, upward = dx >> 15, dy >> 15
                level += along_x
                left += along_x & leftward
                upright += along_y
                up += along_y & upward
                oblique += rest
                oblique_left += rest & leftward
                oblique_up += rest & upward
                up_left += rest & leftward & upward
            at = x // CELL
            _store_cells(planes, at, level - left)
            _store_cells(planes, at + pitch, oblique - oblique_left - oblique_up + up_left)
            _store_cells(planes, at + 2 * pitch, upright - up)
            _store_cells(planes, at + 3 * pitch, oblique_left - up_left)
            _store_cells(planes, at + 4 * pitch, left)
            _store_cells(planes, at + 5 * pitch, up_left)
            _store_cells(planes, at + 6 * pitch, up)
            _store_cells(planes, at + 7 * pitch, oblique_up - up_left)
        for column in range(columns - 1):
            for direction in range(ORIENTATIONS):
                value = load_scalar(planes, direction * pitch + column)
                sums[np.uint64(row), np.uint64(column), direction] = value


@inline
def _sum_bins(sums: np.ndarray, top: int, strip: np.ndarray, bins: np.ndarray) -> None:
    """Fill bins[c] with the histogram of the 5x5 cells from (top, c), by direct sums."""
    columns = sums.shape[1]
    step = columns * ORIENTATIONS
    for column in range(columns - 1):
        at = top * step + column * ORIENTATIONS
        total = load(sums, at, ORIENTATIONS)
        for below in range(1, BIN):
            total += load(sums, at + below * step, ORIENTATIONS)  # at most 80 * 361
        store(strip, column * ORIENTATIONS, to_float(total))
    for at in range(0, (columns - BIN) * ORIENTATIONS, ORIENTATIONS):
        total = load(strip, at, ORIENTATIONS)
        for beside in range(1, BIN):
            total += load(strip, at + beside * ORIENTATIONS, ORIENTATIONS)
        store(bins, at, total)


@kernel
def _describe(
    sums: np.ndarray, min_norm: int, begin: int, end: int, values: np.ndarray, cells: np.ndarray
) -> int:
    columns = sums.shape[1]
    step = columns * ORIENTATIONS
    strip = np.empty(step, np.float32)
    bins = np.empty((8, step), np.float32)  # a ring of rows
    count = 0
    for row in range(begin - BIN, end):
        _sum_bins(sums, row, strip, bins[row & 7])
        if row < begin:
            continue
        for column in range(BIN, columns - BIN):
            upper = ((row - BIN) & 7) * step + column * ORIENTATIONS
            lower = (row & 7) * step + column * ORIENTATIONS
            quarters = (
                load(bins, upper - BIN * ORIENTATIONS, ORIENTATIONS),
                load(bins, upper, ORIENTATIONS),
                load(bins, lower - BIN * ORIENTATIONS, ORIENTATIONS),
                load(bins, lower, ORIENTATIONS),
            )
            norm = lane_sum(quarters[0] + quarters[1] + quarters[2] + quarters[3])
            if norm <= min_norm:
                continue
            scale = np.float32(UNIT) / norm
            for quarter in range(4):
                shares = minimum(to_int32(quarters[quarter] * scale + 0.5), 255)
                store(values, count * DIMENSIONS + quarter * ORIENTATIONS, to_uint8(shares))
            cells[count] = row * columns + column
            count += 1
    return count
