"""The public Segmenter and its result."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.model_file import SEGMENTATION, Model, load_model
from plor_ros.limits import MIN_BOX_AREA, UNKNOWN
from plor_ros.vision.boxes import Detection, class_ids, find_boxes
from plor_ros.vision.pipeline import Labelling, Pipeline, Votes, checked_frame
from plor_ros.vision.windows import Window, WindowScorer
from plor_ros.vision.workers import Workers

# Each has `build(preset, class_count, settings, arrays, workers)`, which checks the model whole.
PIPELINES = {
    "robot": "plor_ros.vision.robot.pipeline",
    "paper": "plor_ros.vision.paper.pipeline",
    "paper-hkm": "plor_ros.vision.paper.pipeline",
}


class Result:
    """One frame's segmentation. It stays valid after later calls.

    labels      (H, W) uint8 class ids; 255 is unknown
    confidence  (H, W) uint8: the winning class's probability x 255
    """

    def __init__(self, labelling: Labelling, classes: Sequence[str] = ()) -> None:
        self.labels = labelling.labels
        self.confidence = labelling.confidence
        self._labelling = labelling
        self._classes = classes

    def cell_scores(self) -> np.ndarray:
        """Return (rows, columns, classes) float32 log-odds on the model's grid over the frame."""
        return self._labelling.cell_scores()

    def scores(self) -> np.ndarray:
        """Return (H, W, classes) float32 log-odds. A known pixel's label has its highest score."""
        cells = self.cell_scores()
        height, width = self.labels.shape
        scores = np.empty((height, width, cells.shape[2]), np.float32)
        for first in range(0, cells.shape[2], 4):  # OpenCV's fast paths stop at four channels
            part = cv2.resize(np.ascontiguousarray(cells[..., first : first + 4]), (width, height))
            scores[..., first : first + 4] = part.reshape(height, width, -1)

        # Labels are decided more finely than the grid, so near borders two classes trade places.
        leaders = scores.argmax(axis=2)
        rows, columns = np.nonzero((leaders != self.labels) & (self.labels != UNKNOWN))
        leader = rows, columns, leaders[rows, columns]
        winner = rows, columns, self.labels[rows, columns]
        scores[leader], scores[winner] = scores[winner], scores[leader]
        return scores

    def window_score(self, box: Sequence[float]) -> np.ndarray:
        """Return (classes,) float32 log-odds for the pixels (left, top, right, bottom) as a whole.

        This is the paper's equation 6. After the first call, its time does not depend on the box.
        """
        return self._windows.score(box)

    def best_window(self, name: str) -> Window | None:
        """Return the rectangle whose votes for a class add up highest; None if none favours it."""
        return self._windows.best(*class_ids([name], self._classes))

    def boxes(self, *names: str, min_area: float = MIN_BOX_AREA) -> list[Detection]:
        """Return a box for each connected region of these classes, or of all, the surest first.

        A region that covers less than the share `min_area` of the frame is left out.
        """
        return find_boxes(self.labels, self.confidence, self._classes, names, min_area)

    @cached_property
    def _windows(self) -> WindowScorer:
        if self._labelling.votes:
            return WindowScorer(self._labelling.votes(), self.labels.shape)
        scores = self.cell_scores()
        (height, width), (rows, columns, classes) = self.labels.shape, scores.shape
        cell_size = height / rows, width / columns
        votes = Votes(scores, np.ones((rows, columns)), np.zeros(classes), cell_size, False)
        return WindowScorer(votes, self.labels.shape)


class Segmenter:
    """Labels frames with one model. Threads may share it; their calls take turns."""

    def __init__(self, model: Model, threads: int = 1) -> None:
        model.check_task(SEGMENTATION)
        if model.preset not in PIPELINES:
            raise InputError(f"this release has no preset {model.preset!r}: upgrade plor_ros")
        self.model = model
        self.classes = list(model.classes)
        self.colors = list(model.colors)
        self._pipeline: Pipeline = import_module(PIPELINES[model.preset]).build(
            model.preset, len(model.classes), model.settings, model.arrays, Workers(threads)
        )
        self._turn = threading.Lock()

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int = 1) -> "Segmenter":
        """Open a model file. A missing, damaged or newer one raises InputError."""
        return load_model(Path(path), lambda model: cls(model, threads))

    def segment(self, frame: np.ndarray, min_confidence: float = 0.0) -> Result:
        """Label an (H, W, 3) BGR or (H, W) grey uint8 frame of any size.

        Pixels whose probability is below `min_confidence` (0 to 1) become unknown.
        """
        if not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {min_confidence}")
        frame = checked_frame(frame)
        with self._turn:
            result = Result(self._pipeline.label(frame), self.model.classes)
        if min_confidence > 0:
            # Doubtful pixels get all bits set, which is UNKNOWN.
            highest_refused = np.ceil(min_confidence * 255) - 1
            _, doubtful = cv2.threshold(
                result.confidence, highest_refused, UNKNOWN, cv2.THRESH_BINARY_INV
            )
            result.labels |= doubtful
        return result

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame is as quick as any."""
        blocks = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
        for size in self._pipeline.rehearsal_sizes:
            frame = cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)
            self.segment(frame)
            self.segment(frame[..., 0])
