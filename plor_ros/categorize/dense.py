"""The default words: the leaves of label-free trees, at every cell of the segmenter's planes."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.pipeline import checked_integer, checked_number
from plor_ros.vision.robot.blindness import detail, is_blind
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.pyramid import Pyramid
from plor_ros.vision.robot.scale import resized
from plor_ros.vision.robot.trees import LEAVES, words_at
from plor_ros.vision.workers import Workers

SIZE = (256, 192)  # every frame is stretched to this, so that its own size says nothing
STRIDE = 8
BANDS = 3  # top, middle and bottom are counted apart
MARGIN = 0.04  # of each side is cut off, with any border that it has
_FLAT = 6  # grey levels between the brightest and the darkest pixel


def thumbnail(frame: np.ndarray) -> np.ndarray:
    height, width = frame.shape[:2]
    top, left = int(height * MARGIN), int(width * MARGIN)
    return np.ascontiguousarray(resized(frame[top : height - top, left : width - left], SIZE))


class Viewer(threading.local):
    """The planes of one thumbnail at a time. Each thread has its own."""

    def __init__(self) -> None:
        self._pyramid = Pyramid(SIZE, 0, Workers(1))
        self.level = self._pyramid.levels[STRIDE]

    def look_at(self, frame: np.ndarray, min_detail: float = 0.0) -> bool:
        """Fill `level`, and return whether there is anything to see."""
        self._pyramid.look_at(thumbnail(frame), STRIDE)
        grey = self._pyramid.grey
        flat = int(grey.max()) - int(grey.min()) < _FLAT
        return not flat and not is_blind(self._pyramid.cell_grey, min_detail)

    def detail(self) -> float:
        return detail(self._pyramid.cell_grey)


class DenseWords:
    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        forest = Forest.from_file("trees", settings.get("trees"), arrays, 0)
        checked_integer(settings["trees"], "stride", STRIDE, STRIDE)
        self._min_detail = checked_number(settings, "min_detail", 0, 1)
        self.bins = len(forest) * BANDS * LEAVES
        self._viewer = Viewer()
        self._questions = self._viewer.level.questions(forest.reads, forest.thresholds)

    def histogram(self, frame: np.ndarray) -> np.ndarray:
        """Return uint16 counts by tree, band and leaf; all zero if there is nothing to see."""
        counts = np.zeros(self.bins, np.uint16)
        if self._viewer.look_at(frame, self._min_detail):
            level = self._viewer.level
            _count(words_at(level.planes, self._questions, level.pitch, level.cells), counts)
        return counts


@kernel
def _count(words: np.ndarray, counts: np.ndarray) -> None:
    """The bands take turns, so that a run of equal words does not wait on one counter."""
    trees, cells = words.shape
    band_cells = cells // BANDS
    for tree in range(trees):
        for cell in range(band_cells):
            for band in range(BANDS):
                word = words[tree, np.uint64(band * band_cells + cell)]
                counts[np.uint64((tree * BANDS + band) * LEAVES + word)] += 1
