"""Precision against recall over the pooled pixels of many frames, in fixed memory.

Each pixel takes the score of the cell that it lies in, and scores are counted in narrow bins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plor_ros.evaluation.metrics import match_classes
from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.pipeline import MAX_LOG_ODDS

BINS = 4096
_BINS_PER_UNIT = BINS / (2 * MAX_LOG_ODDS)
# Histograms of a class's scores: on its own pixels, and on all labelled pixels of the frames that
# do and do not show it.
_OWN, _SHOWN, _NOT_SHOWN = range(3)


class Curve(NamedTuple):
    """Points in order of falling threshold."""

    precision: np.ndarray
    recall: np.ndarray
    equal_error_precision: float  # where precision equals recall


class ScorePool:
    def __init__(self, truth_classes: Sequence[str], model_classes: Sequence[str]) -> None:
        self._classes = tuple(truth_classes)
        self._model_ids = match_classes(truth_classes, model_classes)
        self._to_model = np.full(256, -1, np.int32)  # -1: unlabelled
        for truth_id, model_id in enumerate(self._model_ids):
            self._to_model[truth_id] = len(model_classes) if model_id is None else model_id
        self._histograms = np.zeros((3, len(model_classes), BINS), np.int64)

    def add(self, truth: np.ndarray, cell_scores: np.ndarray) -> None:
        """Pool a frame, given its mask and `Result.cell_scores()`. One thread at a time."""
        if cell_scores.shape[2] != self._histograms.shape[1]:
            raise ValueError("the scores are not this model's")
        truth = np.require(truth, np.uint8, ["C", "W"])
        scores = np.require(cell_scores, np.float32, ["C", "W"])
        bins = np.empty(scores.shape, np.uint16)
        _bin(scores.reshape(-1), bins.reshape(-1))
        _pool(truth, self._to_model, bins, self._histograms)

    def merge(self, other: "ScorePool") -> None:
        self._histograms += other._histograms

    def curves(self, single: bool) -> dict[str, Curve]:
        """Return the curve of each labelled class that the model has.

        The paper's "Single" pools only the frames that show the class, and "Multi" pools all.
        """
        curves = {}
        for name, model_id in zip(self._classes, self._model_ids, strict=True):
            if model_id is not None and self._histograms[_OWN, model_id].any():
                own, shown, not_shown = self._histograms[:, model_id]
                curves[name] = _curve(own, shown if single else shown + not_shown)
        return curves


def _curve(own: np.ndarray, pooled: np.ndarray) -> Curve:
    used = np.flatnonzero(pooled)[::-1]
    hits, accepted = own[used].cumsum(), pooled[used].cumsum()
    # Precision equals recall where as many pixels are accepted as the class has.
    hits_there = np.interp(hits[-1], np.r_[0, accepted], np.r_[0, hits])
    return Curve(hits / accepted, hits / hits[-1], float(hits_there / hits[-1]))


@kernel
def _bin(scores: np.ndarray, bins: np.ndarray) -> None:
    for at in range(len(scores)):
        position = np.int32(scores[at] * np.float32(_BINS_PER_UNIT) + np.float32(BINS / 2))
        bins[at] = min(max(position, np.int32(0)), np.int32(BINS - 1))


@kernel
def _pool(truth: np.ndarray, to_model: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    rows, columns, classes = bins.shape
    tops, lefts = _cell_edges(truth.shape[0], rows), _cell_edges(truth.shape[1], columns)
    labelled = np.zeros((rows, columns), np.int32)
    kinds = np.full(classes + 1, _NOT_SHOWN)
    changes = np.empty(truth.shape[1], np.uint8)
    for row in range(rows):
        band = truth[tops[row] : tops[row + 1]]
        if len(band) == 0:
            continue
        # Most cells hold one class. A vectorised pass finds them, and each is then counted at once.
        first = band[0]
        changes[:] = 0
        for down in range(1, len(band)):
            line = band[down]
            for across in range(len(line)):
                changes[across] |= line[across] ^ first[across]
        for column in range(columns):
            left, right = lefts[column], lefts[column + 1]
            mixed = left == right
            for across in range(left, right):
                mixed |= (changes[across] | (first[across] ^ first[left])) != 0
            weight = 1 if mixed else len(band) * (right - left)
            for down in range(len(band) if mixed else 1):
                for across in range(left, right if mixed else left + 1):
                    own = to_model[band[down, across]]
                    if own >= 0:
                        labelled[row, column] += weight
                        kinds[own] = _SHOWN
                        if own < classes:
                            out[_OWN, own, bins[row, column, own]] += weight
    for class_id in range(classes):
        histogram = out[kinds[class_id], class_id]
        for row in range(rows):
            for column in range(columns):
                histogram[bins[row, column, class_id]] += labelled[row, column]


@inline
def _cell_edges(pixels: int, cells: int) -> np.ndarray:
    """Return the first pixel whose centre lies in each cell, and then `pixels`."""
    edges = np.empty(cells + 1, np.int64)
    for cell in range(cells + 1):
        edges[cell] = (2 * cell * pixels + cells - 1) // (2 * cells)
    return edges
