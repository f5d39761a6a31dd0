"""A simulated person with a brush, who knows the true mask of each frame."""

from collections.abc import Hashable, Iterable, Sequence

import cv2
import numpy as np

from plor_ros.io.examples import Example
from plor_ros.io.model_file import Model
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter

BRUSH = 5 / 480  # of the frame's width, as is the longest reach of a stroke each way
REACH = 1 / 24
MIN_SHARE = 0.002  # of a frame, that a class must cover to get its first stroke
CORRECTIONS, CORRECTED_REGIONS = 2, 8
_ANGLES = np.arange(8) * np.pi / 8


class Canvas:
    """One frame, and the strokes on it so far."""

    def __init__(self, example: Example, rng: np.random.Generator) -> None:
        self.name, self.image, self.truth = example
        self.mask = np.full_like(self.truth, UNKNOWN)
        self._rng = rng
        self._brush = max(round(BRUSH * self.truth.shape[1]), 1)
        tip = np.ones((self._brush, self._brush), np.uint8)
        pure = cv2.erode(self.truth, tip) == cv2.dilate(self.truth, tip)
        self._inside = np.where(pure, self.truth, UNKNOWN)  # where the whole brush fits a class

    def first_strokes(self, classes: Iterable[int]) -> list[np.ndarray]:
        """Draw a stroke on each of these classes that is large enough."""
        large = [c for c in classes if np.mean(self.truth == c) >= MIN_SHARE]
        regions = [self._inside == class_id for class_id in large]
        return [self._stroke(region) for region in regions if region.any()]

    def corrections(self, labels: np.ndarray, count: int) -> list[np.ndarray]:
        """Draw a stroke on each of the largest regions that `labels` has wrong."""
        wrong = (labels != self._inside) & (self._inside != UNKNOWN)
        # Eroded classes do not touch, so each region is of one class.
        _, regions, stats, _ = cv2.connectedComponentsWithStats(wrong.astype(np.uint8))
        largest = np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:count] + 1
        return [self._stroke(regions == number) for number in largest]

    def _stroke(self, region: np.ndarray) -> np.ndarray:
        """Paint through a random pixel of the region, the longest way that stays in its class."""
        height, width = region.shape
        row, col = divmod(int(self._rng.choice(np.flatnonzero(region))), width)
        class_id = self._inside[row, col]
        steps = np.arange(round(REACH * width) + 1)
        angles = np.stack([_ANGLES, _ANGLES + np.pi])[..., None]
        rows = np.rint(row + np.sin(angles) * steps).astype(int)
        columns = np.rint(col + np.cos(angles) * steps).astype(int)
        fits = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        fits &= self._inside[rows % height, columns % width] == class_id
        passed = np.logical_and.accumulate(fits, axis=2)
        way = passed.sum(axis=(0, 2)).argmax()
        line = np.zeros_like(self.mask)
        line[rows[:, way][passed[:, way]], columns[:, way][passed[:, way]]] = 1
        tip = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (self._brush, self._brush))
        stroke = cv2.dilate(line, tip).astype(bool)
        self.mask[stroke] = class_id
        return stroke


class User:
    """Paints frames for a teacher, and looks at each new model's answer."""

    def __init__(self, start: Model | None, classes: Sequence[str], seed: int) -> None:
        self.teacher = Teacher(start, seed=seed)
        self.classes = classes
        self.model = start
        self.canvases: dict[Hashable, Canvas] = {}
        self.followed: list[float] = []  # the share of each batch of strokes that got its class
        self._rng = np.random.default_rng([seed, 1])

    def canvas(self, example: Example) -> Canvas:
        return self.canvases.setdefault(example.name, Canvas(example, self._rng))

    def answer(self, canvas: Canvas) -> np.ndarray:
        assert self.model is not None
        return Segmenter(self.model).segment(canvas.image).labels

    def submit(self, canvas: Canvas, strokes: list[np.ndarray]) -> np.ndarray:
        """Refit with these strokes, and return the new answer."""
        if not strokes:
            return self.answer(canvas)
        newest = np.any(strokes, axis=0)
        self.teacher.show(canvas.name, canvas.image, canvas.mask, newest)
        self.model = self.teacher.refit(self.classes)
        labels = self.answer(canvas)
        self.followed.append(float(np.mean(labels[newest] == canvas.mask[newest])))
        return labels

    def teach(self, example: Example) -> None:
        """Stroke each class once, then twice stroke the largest mistakes."""
        canvas = self.canvas(example)
        labels = self.submit(canvas, canvas.first_strokes(range(len(self.classes))))
        for _ in range(CORRECTIONS):
            labels = self.submit(canvas, canvas.corrections(labels, CORRECTED_REGIONS))

    def correct(self, example: Example) -> None:
        """Stroke the largest mistake."""
        canvas = self.canvas(example)
        self.submit(canvas, canvas.corrections(self.answer(canvas), 1))

    def rebuild(self) -> None:
        self.teacher.rebuild(self.classes, lambda key: self.canvases[key].image)
        self.model = self.teacher.refit(self.classes)

    def still_followed(self) -> float:
        """Return the share of all painted pixels to which the model gives their class."""
        agreed = [
            (self.answer(canvas) == canvas.mask)[canvas.mask != UNKNOWN]
            for canvas in self.canvases.values()
        ]
        return float(np.concatenate(agreed).mean())
