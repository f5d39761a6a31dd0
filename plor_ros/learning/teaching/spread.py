"""Spread labels to the cells nearby that look the same."""

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import kernel

STEP_COST = 1.0  # of moving one cell, in the units of an 8-bit Lab difference
NOISE = 1.5  # a smaller difference between neighbours is free
_LAB_WEIGHTS = np.array([1, 2, 2], np.float32)  # shade changes within a class more than hue does
_SWEEPS = 8


def spread(labels: np.ndarray, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's nearest label and how far it is, along paths that avoid colour edges."""
    colours = cv2.resize(picture, labels.shape[::-1], interpolation=cv2.INTER_AREA)
    if colours.ndim == 2:
        colours = cv2.cvtColor(colours, cv2.COLOR_GRAY2BGR)
    lab = cv2.cvtColor(colours, cv2.COLOR_BGR2LAB).astype(np.float32) * _LAB_WEIGHTS
    down, across = (_costs(np.diff(lab, axis=axis)) for axis in (0, 1))
    nearest = labels.copy()
    distances = np.where(labels == UNKNOWN, np.float32(1e9), np.float32(0))
    _sweep(down, across, nearest, distances)
    return nearest, distances


def _costs(differences: np.ndarray) -> np.ndarray:
    edges = np.sqrt(np.square(differences) @ np.ones(3, np.float32))
    return np.maximum(edges - NOISE, 0) + np.float32(STEP_COST)


@kernel
def _sweep(
    down: np.ndarray, across: np.ndarray, nearest: np.ndarray, distances: np.ndarray
) -> None:
    """Relax geodesic distances in raster order, from each corner in turn."""
    rows, columns = nearest.shape
    for sweep in range(_SWEEPS):
        upwards, leftwards = sweep & 1, (sweep + 1) >> 1 & 1
        for line in range(rows):
            row = rows - 1 - line if upwards else line
            last_row = row + 2 * upwards - 1
            for place in range(columns):
                col = columns - 1 - place if leftwards else place
                last_col = col + 2 * leftwards - 1
                if line:
                    distance = distances[last_row, col] + down[min(row, last_row), col]
                    if distance < distances[row, col]:
                        distances[row, col], nearest[row, col] = distance, nearest[last_row, col]
                if place:
                    distance = distances[row, last_col] + across[row, min(col, last_col)]
                    if distance < distances[row, col]:
                        distances[row, col], nearest[row, col] = distance, nearest[row, last_col]
