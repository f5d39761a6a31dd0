"""Draw what training needs from labelled frames: descriptors, and the words of some windows.

Each frame gets an equal share of a fixed total, so memory does not grow with the set.
"""

from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.io.examples import Example
from plor_ros.learning.cells import cell_labels
from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import kernel
from plor_ros.vision.paper.classifier import AFTER, BEFORE, WINDOW
from plor_ros.vision.paper.descriptors import Descriptors, describe, grid_shape
from plor_ros.vision.pipeline import checked_frame

MIN_GRADIENT = 1.0  # grey levels across two pixels, averaged over a patch
_EVEN_WINDOWS = 0.2  # the share spread evenly over a frame's classes; the rest go by area


class DescribedFrame(NamedTuple):
    descriptors: Descriptors
    labels: np.ndarray  # (rows, columns) uint8: each cell's class, or UNKNOWN


class Windows(NamedTuple):
    members: np.ndarray  # (n, size) indices into the frame's descriptors
    labels: np.ndarray  # (n,) uint8: the class at each window's centre


class WindowPool(NamedTuple):
    words: np.ndarray  # (n, words a window) int32
    labels: np.ndarray  # (n,) uint8
    frames: np.ndarray  # (n,) the number of the frame that each window is from


def describe_example(example: Example) -> DescribedFrame:
    descriptors = describe(checked_frame(example.image), MIN_GRADIENT)
    return DescribedFrame(descriptors, cell_labels(example.mask, grid_shape(example.mask)))


def draw_descriptors(
    frame: DescribedFrame, most: int, evenly: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `most` labelled descriptors, and their classes: by area, or `evenly`."""
    labels = frame.labels.ravel()[frame.descriptors.cells]
    chosen = np.flatnonzero(labels != UNKNOWN)
    if len(chosen) > most and evenly:
        chosen = chosen[_draw_by_class(labels[chosen], most, 1, rng)]
    elif len(chosen) > most:
        chosen = rng.choice(chosen, most, replace=False, shuffle=False)
    return frame.descriptors.values.take(chosen, axis=0), labels[chosen]


def descriptors_per_window(words_per_descriptor: int) -> int:
    """Return how many descriptors stand for a training window: 75 words' worth, or at least 15."""
    return max(75 // words_per_descriptor, 15)


def draw_windows(frame: DescribedFrame, most: int, size: int, rng: np.random.Generator) -> Windows:
    """Return up to `most` windows around labelled cells, each as `size` of its descriptors.

    Neighbouring descriptors are nearly alike, so for the same cost many sampled histograms teach
    more than a few whole ones.
    """
    described = np.zeros(frame.labels.shape, np.uint8)
    described.ravel()[frame.descriptors.cells] = 1
    centres = np.flatnonzero(has_window(described) & (frame.labels != UNKNOWN))
    labels = frame.labels.ravel()[centres]
    if len(centres) > most:
        chosen = _draw_by_class(labels, most, _EVEN_WINDOWS, rng)
        centres, labels = centres[chosen], labels[chosen]
    return Windows(window_members(described, centres, size, rng), labels)


def _draw_by_class(
    labels: np.ndarray, count: int, even_share: float, rng: np.random.Generator
) -> np.ndarray:
    areas = np.bincount(labels)
    evenly = 1 / (areas[labels] * np.count_nonzero(areas))
    return rng.choice(len(labels), count, p=(1 - even_share) / len(labels) + even_share * evenly)


def has_window(described: np.ndarray) -> np.ndarray:
    """Return which cells have a descriptor in their window, from a uint8 grid of which have one."""
    window = np.ones((WINDOW, WINDOW), np.uint8)
    return cv2.dilate(described, window, anchor=(BEFORE, BEFORE)).astype(bool)


def window_members(
    described: np.ndarray, centres: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a sample of the descriptors in the window of each of `centres`, as in `Windows`."""
    ranks = np.concatenate([[0], described.cumsum(dtype=np.int64)])
    draws = rng.random((len(centres), size))
    return _draw_members(ranks, described.shape, centres, draws)


@kernel
def _draw_members(
    ranks: np.ndarray, shape: tuple[int, ...], centres: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Take a descriptor from each equal part of a window. `ranks` counts those before a cell."""
    rows, columns = shape
    members = np.empty(draws.shape, np.int32)
    inside = np.empty(WINDOW * WINDOW, np.int32)
    for window, centre in enumerate(centres):
        row, column = centre // columns, centre % columns
        left, right = max(column - BEFORE, 0), min(column + AFTER, columns)
        count = 0
        for line in range(max(row - BEFORE, 0), min(row + AFTER, rows)):
            for index in range(ranks[line * columns + left], ranks[line * columns + right]):
                inside[count] = index
                count += 1
        for part in range(draws.shape[1]):
            place = int((part + draws[window, part]) * count / draws.shape[1])
            members[window, part] = inside[min(place, count - 1)]
    return members
