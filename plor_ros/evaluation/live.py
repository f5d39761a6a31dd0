"""Score a running segmenter from its frames, masks and truth, which arrive in any order."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.evaluation.metrics import Confusion, count_pairs
from plor_ros.evaluation.results import latency_json
from plor_ros.limits import MAX_CLASSES, UNKNOWN

_WAITING_BYTES = 64 << 20  # of masks with no truth yet, and again of the reverse
_WAITING_COUNT = 1000
_OVERTAKING = 0.1  # seconds
_KEPT_LATENCIES = 100_000


class LiveScore:
    """Pairs by stamp. A stamp may come again, as when a bag loops. Times are in seconds."""

    def __init__(self) -> None:
        self.truth_classes: Sequence[str] = ()
        self.model_classes: Sequence[str] = ()
        self.played = self.answered = 0
        self._scored = self._truth_count = self._pixels = self._unknown = 0
        self._arrivals: dict[int, float] = {}
        self._early_masks: dict[int, float] = {}
        self._latencies = deque[float](maxlen=_KEPT_LATENCIES)
        self._masks: dict[int, np.ndarray] = {}
        self._truths: dict[int, np.ndarray] = {}
        self._problem = ""
        # By id, since the names may come later than the first masks.
        self._pairs = np.zeros((256, 256), np.int64)
        pixel = np.zeros((1, 1), np.uint8)
        count_pairs(pixel, pixel, 1, 1)  # compile before any frame waits on it

    def add_frame(self, stamp: int, now: float) -> None:
        self.played += 1
        # A mask that has just overtaken its frame gives no latency.
        if self._early_masks.pop(stamp, -math.inf) < now - _OVERTAKING:
            _hold(self._arrivals, stamp, now, _WAITING_COUNT)

    def add_mask(self, stamp: int, labels: np.ndarray, now: float) -> None:
        self.answered += 1
        self._pixels += labels.size
        self._unknown += int(np.count_nonzero(labels == UNKNOWN))
        if stamp in self._arrivals:
            self._latencies.append(1000 * (now - self._arrivals.pop(stamp)))
        else:
            _hold(self._early_masks, stamp, now, _WAITING_COUNT)
        self._pair(stamp, labels, self._masks)

    def add_truth(self, stamp: int, truth: np.ndarray) -> None:
        self._truth_count += 1
        self._pair(stamp, truth, self._truths)

    def _pair(self, stamp: int, image: np.ndarray, waiting: dict[int, np.ndarray]) -> None:
        _hold(waiting, stamp, image, min(max(_WAITING_BYTES // image.size, 4), _WAITING_COUNT))
        if stamp in self._masks and stamp in self._truths:
            truth, labels = self._truths.pop(stamp), self._masks.pop(stamp)
            try:
                self._pairs += count_pairs(truth, labels, MAX_CLASSES, MAX_CLASSES)
                self._scored += 1
            except InputError as error:
                self._problem = str(error)

    def as_json(self) -> dict[str, Any]:
        """Return the keys of `plor evaluate --json`, and `problem` if truth cannot be scored."""
        figures: dict[str, Any] = {
            "frames": self._scored,
            "played": self.played,
            "answered": self.answered,
            "dropped": max(self.played - self.answered, 0),
        }
        if self._pixels:
            figures["unknown_share"] = self._unknown / self._pixels
        if self._latencies:
            figures["latency_ms"] = latency_json(np.array(self._latencies))
        try:
            if self._problem:
                raise InputError(self._problem)
            if self._truth_count and self.answered:
                figures |= self._confusion().metrics().as_json()
        except InputError as error:
            figures["problem"] = f"the truth cannot be scored: {error}"
        return figures

    def _confusion(self) -> Confusion:
        if not self._scored:
            raise InputError("none of it has the stamp of a mask")
        if not self.truth_classes:
            raise InputError("nothing names its classes: set the parameter classes")
        if not self.model_classes:
            raise InputError("nothing names the model's classes: set the parameter model")
        rows, columns = len(self.truth_classes), len(self.model_classes)
        if self._pairs[rows:UNKNOWN].any() or self._pairs[:, columns:UNKNOWN].any():
            raise InputError("it or a mask has ids beyond the classes named")
        confusion = Confusion(self.truth_classes, self.model_classes)
        pairs = self._pairs[np.ix_([*range(rows), UNKNOWN], [*range(columns), UNKNOWN])]
        confusion.add_counts(confusion.by_name(pairs), self._scored)
        return confusion


def _hold(waiting: dict[int, Any], stamp: int, value: Any, limit: int) -> None:
    waiting.pop(stamp, None)
    waiting[stamp] = value
    while len(waiting) > limit:
        del waiting[next(iter(waiting))]
