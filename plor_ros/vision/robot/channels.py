"""What each 4x4 cell of a frame looks like, as a stack of channels that may be averaged.

    0-2 blue, green, red     3-4 brightest and darkest grey
    5-14 texture at full resolution     15-24 texture at half resolution
    25-34 texture at quarter resolution, only for cells of 8x8 and more

Ten texture channels are gradient energy in six directions, then four kinds of one-pixel ridge.
"""

import cv2
import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.simd import (
    Lanes,
    absolute,
    evens,
    full,
    greater,
    load,
    maximum,
    minimum,
    odds,
    store,
    to_float,
    to_int16,
)

CELL = 4
BRIGHTEST = 3
DARKEST = 4
FIRST_TEXTURE = 5
TEXTURE_KINDS = 10


def channel_count(textures: int) -> int:
    return FIRST_TEXTURE + textures * TEXTURE_KINDS


def add_texture(grey: np.ndarray, halvings: int, channels: np.ndarray) -> None:
    """Fill ten channels from the frame (4x4 pixels a cell) or a halved copy (2x2 pixels a cell)."""
    # One pixel all round for neighbours, and more to the right for whole vectors.
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, 33, cv2.BORDER_REPLICATE)
    _texture(padded, 2 if halvings else 4, channels, channel_count(halvings))


@kernel
def add_colour(cell_colours: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Fill channels 0-2, and return the log2 of each one's mean over the frame."""
    rows, columns, _ = cell_colours.shape
    log_mean = np.empty(3, np.float32)
    for colour in range(3):
        total = 0
        for row in range(rows):
            for col in range(columns):
                value = cell_colours[row, col, colour]
                channels[colour, row, col] = value
                total += value
        log_mean[colour] = np.log2(total / (rows * columns) + 2)
    return log_mean


@inline
def _store_cell_means(channels: np.ndarray, at: int, column_sums: Lanes, cell: int) -> None:
    pairs = evens(column_sums) + odds(column_sums)
    if cell == 4:
        store(channels, at, to_float(evens(pairs) + odds(pairs)) * (1 / 16))
    else:
        store(channels, at, to_float(pairs) * (1 / 4))


@kernel
def _texture(grey: np.ndarray, cell: int, channels: np.ndarray, first: int) -> None:
    """Sum 32 columns of a row of cells in int16 vectors, then fold neighbouring columns."""
    step = grey.shape[1]
    _, rows, pitch = channels.shape
    area = rows * pitch
    zero = full(np.int16(0), 32)
    for row in range(rows):
        for col in range(0, step - 34, 32):
            along_x = along_y = rising_x = rising_y = falling_x = falling_y = zero
            peak_x = trough_x = peak_y = trough_y = brightest = zero
            darkest = zero + 255
            for line in range(cell):
                pixel = (row * cell + line + 1) * step + col + 1
                centre = to_int16(load(grey, pixel, 32))
                left = to_int16(load(grey, pixel - 1, 32))
                right = to_int16(load(grey, pixel + 1, 32))
                above = to_int16(load(grey, pixel - step, 32))
                below = to_int16(load(grey, pixel + step, 32))
                dx = right - left
                dy = below - above
                size_x = absolute(dx)
                size_y = absolute(dy)
                magnitude = maximum(size_x, size_y) + (minimum(size_x, size_y) >> 1)

                # A gradient lies along an axis when that component is over 4 times the other.
                only_x = magnitude & greater(size_x, size_y << 2)
                only_y = magnitude & greater(size_y, size_x << 2)
                along_x += only_x
                along_y += only_y

                # The rest are split by the sign of dx * dy, then by the larger component.
                oblique = magnitude - only_x - only_y
                rising = oblique & ((dx ^ dy) >> 15)
                falling = oblique - rising
                nearer_x = greater(size_x, size_y)
                rising_x += rising & nearer_x
                rising_y += rising - (rising & nearer_x)
                falling_x += falling & nearer_x
                falling_y += falling - (falling & nearer_x)

                peak_x += maximum(centre - maximum(left, right), 0)
                trough_x += maximum(minimum(left, right) - centre, 0)
                peak_y += maximum(centre - maximum(above, below), 0)
                trough_y += maximum(minimum(above, below) - centre, 0)
                brightest = maximum(brightest, centre)
                darkest = minimum(darkest, centre)

            at = row * pitch + (col >> (cell >> 1))
            out = first * area + at
            _store_cell_means(channels, out, along_x, cell)
            _store_cell_means(channels, out + area, along_y, cell)
            _store_cell_means(channels, out + 2 * area, rising_x, cell)
            _store_cell_means(channels, out + 3 * area, rising_y, cell)
            _store_cell_means(channels, out + 4 * area, falling_x, cell)
            _store_cell_means(channels, out + 5 * area, falling_y, cell)
            _store_cell_means(channels, out + 6 * area, peak_x, cell)
            _store_cell_means(channels, out + 7 * area, trough_x, cell)
            _store_cell_means(channels, out + 8 * area, peak_y, cell)
            _store_cell_means(channels, out + 9 * area, trough_y, cell)
            if cell == 4:
                pairs = maximum(evens(brightest), odds(brightest))
                store(channels, BRIGHTEST * area + at, to_float(maximum(evens(pairs), odds(pairs))))
                pairs = minimum(evens(darkest), odds(darkest))
                store(channels, DARKEST * area + at, to_float(minimum(evens(pairs), odds(pairs))))
