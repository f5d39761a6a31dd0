"""The confusion matrix, and the figures that follow from it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import kernel

_RUN = 32  # pixels: one vector compare


def match_classes(truth_classes: Sequence[str], model_classes: Sequence[str]) -> list[int | None]:
    """Return the model's id for each class of the truth, by name; None where it has no such class.

    Names that differ only in case match too, where that is not ambiguous.
    """

    def plain(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    truth_names, model_names = list(map(plain, truth_classes)), list(map(plain, model_classes))
    ids: list[int | None] = []
    for name, loose in zip(truth_classes, truth_names, strict=True):
        if name in model_classes:
            ids.append(model_classes.index(name))
        elif truth_names.count(loose) == model_names.count(loose) == 1:
            ids.append(model_names.index(loose))
        else:
            ids.append(None)
    if all(class_id is None for class_id in ids):
        raise InputError(
            f"none of its classes ({', '.join(truth_classes)}) is among the model's "
            f"({', '.join(model_classes)}), and classes are matched by name"
        )
    return ids


def count_pairs(first: np.ndarray, second: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Count pixels by their ids in two label images, into (rows + 1, columns + 1) int64.

    The last row and column take UNKNOWN, with any other id that is out of range.
    """
    if first.shape != second.shape:
        raise InputError(f"label images of shapes {first.shape} and {second.shape} do not match")
    counts = np.zeros((rows + 1, columns + 1), np.int64)
    flat = [np.require(labels, np.uint8, ["C", "W"]).reshape(-1) for labels in (first, second)]
    _count_pairs(flat[0], flat[1], counts)
    return counts


@kernel
def _count_pairs(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    # Most runs of pixels hold a single pair, which a vectorised scan finds and one addition counts.
    last_row, last_column = counts.shape[0] - 1, counts.shape[1] - 1
    for begin in range(0, len(first), _RUN):
        ours, theirs = first[begin : begin + _RUN], second[begin : begin + _RUN]
        differences = np.uint8(1)
        if len(ours) == _RUN:
            differences = np.uint8(0)
            for at in range(_RUN):
                differences = np.uint8(
                    differences | (ours[at] ^ ours[0]) | (theirs[at] ^ theirs[0])
                )
        if differences == 0:
            counts[min(ours[0], last_row), min(theirs[0], last_column)] += _RUN
        else:
            for at in range(len(ours)):
                counts[min(ours[at], last_row), min(theirs[at], last_column)] += 1


@dataclass(frozen=True)
class Metrics:
    """Fractions from 0 to 1. A class's figure is NaN where it is undefined, and means skip it."""

    classes: tuple[str, ...]  # the truth's
    answers: tuple[str, ...]  # the same, then the model's other classes, then "unknown"
    confusion: np.ndarray  # (classes, answers) pixel counts
    frames: int

    @property
    def pixels(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def recall(self) -> np.ndarray:
        return _ratio(self.confusion.diagonal(), self.pixels)

    @property
    def precision(self) -> np.ndarray:
        return _ratio(self.confusion.diagonal(), self._answered)

    @property
    def iou(self) -> np.ndarray:
        hits = self.confusion.diagonal()
        return _ratio(hits, self.pixels + self._answered - hits)

    @property
    def miou(self) -> float:
        return float(np.nanmean(self.iou))

    @property
    def pixel_accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def class_accuracy(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def _answered(self) -> np.ndarray:
        return self.confusion.sum(axis=0)[: len(self.classes)]

    def as_json(self) -> dict[str, Any]:
        columns = {"iou": self.iou, "precision": self.precision, "recall": self.recall}
        return {
            "frames": self.frames,
            "miou": self.miou,
            "pixel_accuracy": self.pixel_accuracy,
            "class_accuracy": self.class_accuracy,
            "classes": {
                name: {key: json_number(values[row]) for key, values in columns.items()}
                | {"pixels": int(pixels)}
                for row, (name, pixels) in enumerate(zip(self.classes, self.pixels, strict=True))
            },
            "confusion": self.confusion.tolist(),
            "confusion_columns": list(self.answers),
        }


class Confusion:
    """Pools frames. Unlabelled pixels are left out, and unknown on a labelled one is a miss."""

    def __init__(self, truth_classes: Sequence[str], model_classes: Sequence[str]) -> None:
        self.model_ids = match_classes(truth_classes, model_classes)
        others = [index for index in range(len(model_classes)) if index not in self.model_ids]
        self._classes = tuple(truth_classes)
        self._answers = (*truth_classes, *(model_classes[index] for index in others), "unknown")
        self._model_count = len(model_classes)
        answer_ids = [*self.model_ids, *others, len(model_classes)]
        self._columns = [column for column, index in enumerate(answer_ids) if index is not None]
        self._sources = [index for index in answer_ids if index is not None]
        self._counts = np.zeros((len(self._classes), len(self._answers)), np.int64)
        self.frames = 0

    def count(self, truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return one frame's matrix without pooling it. Any thread may call this."""
        return self.by_name(count_pairs(truth, labels, len(self._classes), self._model_count))

    def by_name(self, pairs: np.ndarray) -> np.ndarray:
        """Turn what `count_pairs` gives for the truth's ids and the model's into a matrix."""
        counts = np.zeros_like(self._counts)
        counts[:, self._columns] = pairs[:-1, self._sources]
        return counts

    def add_counts(self, counts: np.ndarray, frames: int = 1) -> None:
        self._counts += counts
        self.frames += frames

    def add(self, truth: np.ndarray, labels: np.ndarray) -> None:
        """Pool a frame: `truth` has the truth's ids, and `labels` the model's."""
        self.add_counts(self.count(truth, labels))

    def metrics(self) -> Metrics:
        if not self._counts.any():
            raise InputError(f"no pixel is labelled: every mask is {UNKNOWN}")
        return Metrics(self._classes, self._answers, self._counts.copy(), self.frames)


def json_number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
