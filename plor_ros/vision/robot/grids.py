"""Stacks of float grids, and moving them between scales.

A stack is float32 (layer, row, pitch): a value per cell, with each row padded to whole vectors.
Kernels fill the padding with finite values that mean nothing, and never let it reach a real cell.
"""

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.simd import aligned_zeros, evens, full, interleave, load, odds, store

RUN = 32  # a pitch is a multiple of this many cells


def new_stack(layers: int, rows: int, columns: int) -> np.ndarray:
    return aligned_zeros((layers, rows, -(-columns // RUN) * RUN))


@kernel
def average_2x2(fine: np.ndarray, coarse: np.ndarray, columns: int) -> None:
    """Fill `columns` of a stack of half the size. An odd last row is averaged with itself."""
    layers, fine_rows, fine_pitch = fine.shape
    _, rows, pitch = coarse.shape
    for layer in range(layers):
        for row in range(rows):
            upper = (layer * fine_rows + 2 * row) * fine_pitch
            lower = (layer * fine_rows + min(2 * row + 1, fine_rows - 1)) * fine_pitch
            for col in range(0, columns, 8):
                sums = load(fine, upper + 2 * col, 16) + load(fine, lower + 2 * col, 16)
                store(coarse, (layer * rows + row) * pitch + col, (evens(sums) + odds(sums)) * 0.25)


@kernel
def upsample(coarse: np.ndarray, fine: np.ndarray, columns: int) -> None:
    """Double `columns` bilinearly: along each axis, 3/4 of the nearest cell and 1/4 of the next."""
    layers, rows, pitch = coarse.shape
    _, fine_rows, fine_pitch = fine.shape
    # A whole layer goes through each pass: reading a line just written, shifted, would stall.
    step = pitch + 16
    lines = np.zeros(fine_rows * step + 16, np.float32)
    for layer in range(layers):
        for row in range(fine_rows):
            near = (layer * rows + (row >> 1)) * pitch
            far = (layer * rows + min(max((row >> 1) + (row & 1) * 2 - 1, 0), rows - 1)) * pitch
            line = row * step + 8
            for col in range(0, columns, 16):
                mixed = load(coarse, near + col, 16) * 0.75 + load(coarse, far + col, 16) * 0.25
                store(lines, line + col, mixed)
            lines[line - 1] = lines[line]
            lines[line + columns] = lines[line + columns - 1]
        for row in range(fine_rows):
            line = row * step + 8
            for col in range(0, columns, 8):
                centre = load(lines, line + col, 8) * 0.75
                left = centre + load(lines, line + col - 1, 8) * 0.25
                right = centre + load(lines, line + col + 1, 8) * 0.25
                store(
                    fine, (layer * fine_rows + row) * fine_pitch + 2 * col, interleave(left, right)
                )


@kernel
def blur(source: np.ndarray, result: np.ndarray, columns: int, gap: int) -> None:
    """Average 3x3 cells that lie `gap` (at most 4) apart, repeating the edges. Works in place."""
    layers, rows, pitch = source.shape
    step = pitch + 16
    lines = np.zeros(rows * step + 16, np.float32)
    for layer in range(layers):
        for row in range(rows):
            line = row * step + 8
            middle = (layer * rows + row) * pitch
            above = (layer * rows + max(row - gap, 0)) * pitch
            below = (layer * rows + min(row + gap, rows - 1)) * pitch
            for col in range(0, columns, 16):
                outer = load(source, above + col, 16) + load(source, below + col, 16)
                store(lines, line + col, load(source, middle + col, 16) + outer)
            store(lines, line - 4, full(lines[line], 4))
            store(lines, line + columns, full(lines[line + columns - 1], 4))
        for row in range(rows):
            line = row * step + 8
            for col in range(0, columns, 16):
                outer = load(lines, line + col - gap, 16) + load(lines, line + col + gap, 16)
                total = load(lines, line + col, 16) + outer
                store(result, (layer * rows + row) * pitch + col, total * (1 / 9))
