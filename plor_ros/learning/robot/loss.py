"""Class-weighted cross-entropy on stacks, and samples of the cells where it is high."""

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.robot.trees import LANES
from plor_ros.vision.simd import absolute, exp, full, load, load_scalar, maximum, store


@kernel
def cell_targets(half_mask: np.ndarray, class_weights: np.ndarray, targets: np.ndarray) -> None:
    """Fill a stack with each class's weighted share of each 2x2 block of the mask."""
    targets[:] = 0
    for row in range(half_mask.shape[0]):
        for col in range(half_mask.shape[1]):
            label = half_mask[row, col]
            if label < len(class_weights):
                targets[label, row >> 1, col >> 1] += class_weights[label] * np.float32(0.25)


@kernel
def cell_residuals(scores: np.ndarray, targets: np.ndarray, residuals: np.ndarray) -> None:
    """Fill a stack with the loss's negative gradient: targets - weight * softmax(scores)."""
    classes, rows, pitch = scores.shape
    area = rows * pitch
    for cell in range(0, area, 16):
        best = load(scores, cell, 16)
        weight = total = full(np.float32(0), 16)
        for at in range(cell, classes * area, area):
            best = maximum(best, load(scores, at, 16))
            weight += load(targets, at, 16)
        for at in range(cell, classes * area, area):
            odds = exp(load(scores, at, 16) - best)
            store(residuals, at, odds)
            total += odds
        scale = weight / total
        for at in range(cell, classes * area, area):
            store(residuals, at, load(targets, at, 16) - load(residuals, at, 16) * scale)


@kernel
def sample_cells(
    residuals: np.ndarray, cells: np.ndarray, count: int, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `count` of `cells` in proportion to their error, and weights that undo that bias.

    Draws are evenly spaced along the running error, from `phase` (0 to 1). A cell may repeat.
    """
    classes, rows, pitch = residuals.shape
    area = rows * pitch
    errors = np.empty(area, np.float32)
    for cell in range(0, area, 16):
        error = full(np.float32(0), 16)
        for at in range(cell, classes * area, area):
            error += absolute(load(residuals, at, 16))
        store(errors, cell, error)
    total = 0.0
    for cell in cells:
        total += load_scalar(errors, cell)
    picked = np.full(count, cells[0], np.int32)
    weights = np.zeros(count, np.float32)
    spacing = total / count
    drawn = 0
    running = 0.0
    for cell in cells:
        running += load_scalar(errors, cell)
        while drawn < count and (drawn + phase) * spacing < running:
            picked[drawn] = cell
            weights[drawn] = spacing / errors[cell]
            drawn += 1
    return picked, weights


@kernel
def gather_rows(
    stack: np.ndarray, cells: np.ndarray, weights: np.ndarray, rows: np.ndarray, first: int
) -> None:
    """Write weight x each cell's values to (group, row, lane) `rows`, from row `first`."""
    area = stack.shape[1] * stack.shape[2]
    for class_id in range(len(stack)):
        group, lane = divmod(class_id, LANES)
        for number in range(len(cells)):
            value = load_scalar(stack, class_id * area + cells[number])
            rows[group, first + number, lane] = value * weights[number]
