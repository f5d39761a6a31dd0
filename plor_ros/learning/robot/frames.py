"""The training frames, reduced to the working size and kept on disk, so that memory is bounded."""

import math
import os
import tempfile
from itertools import islice

import cv2
import numpy as np

from plor_ros.io.examples import LabelledSet
from plor_ros.learning.training import Progress, check_two_classes
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.blindness import detail
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.scale import Size, halved, resized, size_with

MAX_WORKING_AREA = 480 * 360
FINE_WORKING_AREA = 640 * 480  # for labels too thin for the usual cells, such as seedlings
MAX_BORDER_LOSS = 0.08
_FRAMES_TO_JUDGE = 16


class TrainingFrames:
    """A sequence of (image, mask). Threads may read it at once."""

    def __init__(self, data: LabelledSet, progress: Progress) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._places: list[tuple[int, Size]] = []
        self.details: list[float] = []
        shapes, pixel_counts = [], []
        max_area = _largest_working_area(data)
        for number, (_, image, mask) in enumerate(data):
            height, width = mask.shape
            scale = min(1.0, math.sqrt(max_area / mask.size))
            size = max(round(width * scale), 8), max(round(height * scale), 8)
            mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
            found = cv2.calcHist([mask], [0], None, [UNKNOWN + 1], [0, UNKNOWN + 1]).ravel()
            if found[:UNKNOWN].any():
                pixel_counts.append(found[: len(data.classes)] / mask.size)
                shapes.append((mask.size, width / height))
                self._append(resized(image, size), mask)
            progress("reading", number + 1, len(data))
        self._file.flush()
        self.labelled = np.array(pixel_counts, float).reshape(-1, len(data.classes))  # frame, class
        check_two_classes(data, list(np.count_nonzero(self.labelled, axis=0)))
        self.class_shares = self.labelled.sum(axis=0) / self.labelled.sum()
        self.size = size_with(*np.median(shapes, axis=0))

    def _append(self, image: np.ndarray, mask: np.ndarray) -> None:
        self._places.append((self._file.tell(), (mask.shape[1], mask.shape[0])))
        self._file.write(image.tobytes() + mask.tobytes())
        self.details.append(detail(halved(halved(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)))))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        start, (width, height) = self._places[number]
        area = width * height
        values = np.frombuffer(os.pread(self._file.fileno(), 4 * area, start), np.uint8)
        return values[: 3 * area].reshape(height, width, 3), values[3 * area :].reshape(
            height, width
        )

    def close(self) -> None:
        self._file.close()


def _largest_working_area(data: LabelledSet) -> int:
    """Work finer if the usual cells would give much of the average class to its neighbours."""
    counts = np.zeros((UNKNOWN, UNKNOWN))
    for _, _, mask in islice(data, _FRAMES_TO_JUDGE):
        scale = min(1.0, math.sqrt(MAX_WORKING_AREA / mask.size)) / CELL
        grid = math.ceil(mask.shape[1] * scale), math.ceil(mask.shape[0] * scale)
        cells = cv2.resize(mask, grid, interpolation=cv2.INTER_NEAREST_EXACT)
        coarse = cv2.resize(cells, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        counts += cv2.calcHist([mask, coarse], [0, 1], None, [UNKNOWN] * 2, [0, UNKNOWN] * 2)
    seen = counts.any(axis=1)
    losses = 1 - counts.diagonal()[seen] / counts[seen].sum(axis=1)
    return FINE_WORKING_AREA if losses.sum() > MAX_BORDER_LOSS * len(losses) else MAX_WORKING_AREA
