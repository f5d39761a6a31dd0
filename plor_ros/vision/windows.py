"""Score any rectangle of a frame in constant time, and find the one that a class fills best."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.kernel import kernel
from plor_ros.vision.pipeline import MAX_LOG_ODDS, Votes


class Box(NamedTuple):
    """Pixel bounds: the box is `frame[top:bottom, left:right]`."""

    left: int
    top: int
    right: int
    bottom: int


class Window(NamedTuple):
    box: Box
    score: float  # equation 6: the mean vote in the box, as log-odds
    total: float  # the score times the number of votes, which is what the search maximises


class WindowScorer:
    """The integral images of one frame's votes."""

    def __init__(self, votes: Votes, frame_shape: tuple[int, ...]) -> None:
        self._votes = votes
        self._height, self._width = frame_shape
        self._sums = _integral(votes.sums)
        self._counts = _integral(votes.counts[..., None])[..., 0]

    def score(self, box: Sequence[float]) -> np.ndarray:
        """Return equation 6 for each class, over the votes inside (left, top, right, bottom)."""
        try:
            left, top, right, bottom = map(float, box)
        except (TypeError, ValueError):
            raise InputError(f"a box is (left, top, right, bottom), not {box!r}") from None
        if not (left < right and top < bottom):
            raise InputError(f"the box {box!r} is empty: give (left, top, right, bottom)")
        if right <= 0 or bottom <= 0 or left >= self._width or top >= self._height:
            raise InputError(f"the box {box!r} is outside the {self._width}x{self._height} frame")
        rows = self._cells(max(top, 0), min(bottom, self._height), axis=0)
        columns = self._cells(max(left, 0), min(right, self._width), axis=1)
        return self._score_cells(*rows, *columns)

    def best(self, class_id: int) -> Window | None:
        """Return the rectangle of the highest total, or None if no total is above zero."""
        votes = self._votes
        values = votes.sums[..., class_id] + votes.counts * float(votes.offsets[class_id])
        total, top, bottom, left, right = best_rectangle(values)
        if total <= 0:
            return None
        # Margins where nothing voted change no total, and are no part of the object.
        rows, columns = np.nonzero(votes.counts[top:bottom, left:right])
        top, bottom = top + rows.min(), top + rows.max() + 1
        left, right = left + columns.min(), left + columns.max() + 1
        score = float(self._score_cells(top, bottom, left, right)[class_id])
        left, right = self._pixels(left, right, votes.cell_size[1], self._width)
        top, bottom = self._pixels(top, bottom, votes.cell_size[0], self._height)
        return Window(Box(left, top, right, bottom), score, total)

    def _cells(self, low: float, high: float, axis: int) -> tuple[int, int]:
        """Return the cells whose votes are cast from low up to, but not at, high."""
        size = self._votes.cell_size[axis]
        shift = 0.0 if self._votes.at_corners else 0.5
        begin, end = math.ceil(low / size - shift), math.ceil(high / size - shift)
        if begin == end and not self._votes.at_corners:  # the cell around so thin a box
            begin = min(int((low + high) / 2 / size), self._votes.counts.shape[axis] - 1)
            end = begin + 1
        return begin, end

    @staticmethod
    def _pixels(begin: int, end: int, size: float, limit: int) -> tuple[int, int]:
        low = min(math.ceil(begin * size - 0.5), limit - 1)
        return low, min(max(math.ceil(end * size - 0.5), low + 1), limit)

    def _score_cells(self, top: int, bottom: int, left: int, right: int) -> np.ndarray:
        total, count = (
            image[top, left] + image[bottom, right] - image[top, right] - image[bottom, left]
            for image in (self._sums, self._counts)
        )
        if not count:
            return np.full(len(total), -MAX_LOG_ODDS, np.float32)
        scores = np.minimum(total / count + self._votes.offsets, MAX_LOG_ODDS)
        return np.maximum(scores, -MAX_LOG_ODDS, dtype=np.float32)


def best_rectangle(values: np.ndarray) -> tuple[float, int, int, int, int]:
    """Return the highest sum of any rectangle, and its top, bottom, left and right.

    The sum is 0 if no value is positive.
    """
    if values.shape[0] > values.shape[1]:  # the search's worst case is rows ** 2 * columns
        total, left, right, top, bottom = best_rectangle(values.T)
        return total, top, bottom, left, right
    return _search(np.array(values, np.float64, order="C"))


def _integral(image: np.ndarray) -> np.ndarray:
    rows, columns, depth = image.shape
    integral = np.zeros((rows + 1, columns + 1, depth))
    _accumulate(np.require(image, np.float32, ["C", "W"]), integral)
    return integral


@kernel
def _accumulate(image: np.ndarray, integral: np.ndarray) -> None:
    rows, columns, depth = image.shape
    for row in range(rows):
        line, above, here = image[row].ravel(), integral[row].ravel(), integral[row + 1].ravel()
        for at in range(columns * depth):
            here[at + depth] = here[at] + line[at]
        for at in range(len(here)):
            here[at] += above[at]


@kernel
def _search(values: np.ndarray) -> tuple[float, int, int, int, int]:
    """Efficient subwindow search (Lampert et al.): best-first branch and bound.

    A set of rectangles is a range of tops and a range of bottoms. None of them beats the positive
    values of the tallest plus the negative values of the shortest, which is Lampert's bound. Left
    and right are not branched on, but solved exactly in one scan. So there are fewer than
    2 * rows ** 2 sets, even on noise, where branching on all four sides visits most rectangles.
    """
    rows, columns = values.shape
    gains, losses = np.zeros((rows + 1, columns)), np.zeros((rows + 1, columns))
    for row in range(rows):
        for column in range(columns):
            gains[row + 1, column] = gains[row, column] + max(values[row, column], 0.0)
            losses[row + 1, column] = losses[row, column] + min(values[row, column], 0.0)

    best = 0.0, 0, 0, 0, 0
    queue = [(-np.inf, 0, rows - 1, 1, rows)]  # minus the bound; first and last top and bottom
    while queue and -queue[0][0] > best[0]:
        _, first_top, last_top, first_bottom, last_bottom = heapq.heappop(queue)
        if last_top - first_top >= last_bottom - first_bottom:
            middle = (first_top + last_top) // 2
            halves = (
                (first_top, middle, first_bottom, last_bottom),
                (middle + 1, last_top, first_bottom, last_bottom),
            )
        else:
            middle = (first_bottom + last_bottom) // 2
            halves = (
                (first_top, last_top, first_bottom, middle),
                (first_top, last_top, middle + 1, last_bottom),
            )
        for top, inner_top, inner_bottom, bottom in halves:
            if top >= bottom or top > inner_top:
                continue
            bound = run = 0.0
            start = left = right = 0
            for column in range(columns):
                run += gains[bottom, column] - gains[top, column]
                run += losses[max(inner_bottom, inner_top), column] - losses[inner_top, column]
                if run <= 0:
                    run, start = 0.0, column + 1
                elif run > bound:
                    bound, left, right = run, start, column + 1
            if bound > best[0] and top == inner_top and bottom == inner_bottom:
                best = bound, top, bottom, left, right
            elif bound > best[0]:
                heapq.heappush(queue, (-bound, top, inner_top, inner_bottom, bottom))
    return best
