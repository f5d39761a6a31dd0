"""From the labels of 4x4 cells to pixels, with borders that follow the image's edges."""

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.robot.scores import ranking_key
from plor_ros.vision.simd import (
    Lanes,
    full,
    high_half,
    interleave,
    lane_numbers,
    load,
    low_half,
    maximum,
    store,
    to_float,
    to_uint8,
)

EDGE_SOFTNESS = 50.0  # the squared grey difference that halves a cell's say over a pixel


@inline
def _distance(pixels: Lanes, cell_grey: int) -> Lanes:
    difference = pixels - cell_grey
    return difference * difference + EDGE_SOFTNESS


@kernel
def pixel_labels(
    scores: np.ndarray, cell_labels: np.ndarray, grey: np.ndarray, cell_grey: np.ndarray
) -> np.ndarray:
    """Give pixels their cell's label, then redo each 4x4 block between four cells that disagree.

    There a pixel mixes the four cells' scores, each weighted by its bilinear weight over
    (grey difference ** 2 + EDGE_SOFTNESS), and takes the best of the four cells' classes.
    """
    rows, columns = cell_grey.shape
    pitch = cell_labels.shape[1]
    step = 4 * columns
    labels = np.empty((4 * rows, step), np.uint8)
    for row in range(4 * rows):
        for col in range(0, columns, 4):
            four = load(cell_labels, (row >> 2) * pitch + col, 4)
            doubled = interleave(four, four)
            store(labels, row * step + 4 * col, interleave(doubled, doubled))

    # The 16 lanes are a block's pixels, row by row.
    across = (to_float(lane_numbers(16) & 3) + 0.5) * 0.25
    down = (to_float(lane_numbers(16) >> 2) + 0.5) * 0.25
    block = np.empty(16, np.uint8)
    for row in range(rows - 1):
        for col in range(columns - 1):
            first, second = cell_labels[row, col], cell_labels[row, col + 1]
            third, fourth = cell_labels[row + 1, col], cell_labels[row + 1, col + 1]
            if (first == second) & (first == third) & (first == fourth):
                continue
            at = (4 * row + 2) * step + 4 * col + 2
            for line in range(4):
                store(block, 4 * line, load(grey, at + line * step, 4))
            pixels = to_float(load(block, 0, 16))
            top_left = (1.0 - across) * (1.0 - down) / _distance(pixels, cell_grey[row, col])
            top_right = across * (1.0 - down) / _distance(pixels, cell_grey[row, col + 1])
            low_left = (1.0 - across) * down / _distance(pixels, cell_grey[row + 1, col])
            low_right = across * down / _distance(pixels, cell_grey[row + 1, col + 1])
            normaliser = 1.0 / (top_left + top_right + low_left + low_right)
            key = full(np.int32(first - 2**31), 16)
            for label in (first, second, third, fourth):
                top = top_left * scores[label, row, col] + top_right * scores[label, row, col + 1]
                low = low_left * scores[label, row + 1, col]
                low += low_right * scores[label, row + 1, col + 1]
                key = maximum(key, ranking_key((top + low) * normaliser, label))
            winners = to_uint8(key)
            store(labels, at, low_half(low_half(winners)))
            store(labels, at + step, high_half(low_half(winners)))
            store(labels, at + 2 * step, low_half(high_half(winners)))
            store(labels, at + 3 * step, high_half(high_half(winners)))
    return labels
