"""From a mask to the labels of a grid of cells."""

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN


def cell_labels(mask: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Return the label at each cell's centre, or else any in the cell: strokes can be thin."""
    rows, columns = grid
    cell = np.ones((-(-mask.shape[0] // rows), -(-mask.shape[1] // columns)), np.uint8)
    centres, lowest = (
        cv2.resize(each, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (mask, cv2.erode(mask, cell))
    )
    return np.where(centres == UNKNOWN, lowest, centres)
