"""Precision against recall over the pooled pixels of many frames, in fixed memory.

Each pixel takes the score of the cell that it lies in, and scores are counted in narrow bins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plor_ros.evaluation.metrics import match_classes
from plor_ros.vision.kernel import kernel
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
    height, width = truth.shape
    rows, columns, classes = bins.shape
    labelled = np.zeros((rows, columns), np.int32)
    kinds = np.full(classes, _NOT_SHOWN)
    for row in range(height):
        cell_row = (2 * row + 1) * rows // (2 * height)
        for column in range(width):
            own = to_model[truth[row, column]]
            if own >= 0:
                cell_column = (2 * column + 1) * columns // (2 * width)
                labelled[cell_row, cell_column] += 1
                if own < classes:
                    kinds[own] = _SHOWN
                    out[_OWN, own, bins[cell_row, cell_column, own]] += 1
    for class_id in range(classes):
        histogram = out[kinds[class_id], class_id]
        for row in range(rows):
            for column in range(columns):
                histogram[bins[row, column, class_id]] += labelled[row, column]
