"""Spread labels to the cells nearby that look the same."""

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import kernel

STEP_COST = 1.0  # of moving one cell, in the units of an 8-bit Lab difference
NOISE = 1.5  # a smaller difference between neighbours is free
_SWEEPS = 2


def spread(labels: np.ndarray, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's nearest label and how far it is, along paths that avoid colour edges."""
    colours = cv2.resize(picture, labels.shape[::-1], interpolation=cv2.INTER_AREA)
    if colours.ndim == 2:
        colours = cv2.cvtColor(colours, cv2.COLOR_GRAY2BGR)
    lab = cv2.cvtColor(colours, cv2.COLOR_BGR2LAB).astype(np.float32) * np.float32([1, 2, 2])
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
    """Relax geodesic distances in raster order, forwards and backwards in turn."""
    rows, columns = nearest.shape
    for sweep in range(2 * _SWEEPS):
        back = sweep & 1
        way = 1 - 2 * back
        for line in range(rows):
            row = back * (rows - 1) + way * line
            for place in range(columns):
                col = back * (columns - 1) + way * place
                if line:
                    distance = distances[row - way, col] + down[row - 1 + back, col]
                    if distance < distances[row, col]:
                        distances[row, col], nearest[row, col] = distance, nearest[row - way, col]
                if place:
                    distance = distances[row, col - way] + across[row, col - 1 + back]
                    if distance < distances[row, col]:
                        distances[row, col], nearest[row, col] = distance, nearest[row, col - way]
