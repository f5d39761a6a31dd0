"""The integral linear classifier: equations 1 to 6 of the paper (section 2.3).

A window's histogram X of N words scores

    (1)  sum(x_i * w_i) / |X| + b

With W_m the lowest weight, no shifted weight is negative:

    (2)  w~_i = w_i - W_m
    (3)  sum(x_i * w~_i) / |X| + W_m * sum(x_i) / |X| + b

and as |X| is the L1 norm, N, that is

    (4)  sum(x_i * w~_i) / N + W_m + b

The sum needs no histogram: each word adds its w~ to an image L, whose integral image I gives

    (5)  H = I(top left) + I(bottom right) - I(top right) - I(bottom left)
    (6)  H / N + W_m + b

Here w~ is a 16-bit multiple of a step. So I is exact in any frame: it may wrap, but H does not.
"""

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.simd import full, load, load_scalar, store, to_float, to_int32

WINDOW = 20  # cells along a window: 80 px
BEFORE, AFTER = 9, 11  # a cell's window is cell - BEFORE .. cell + AFTER, which centres it
GROUP = 4  # classes scored at once, so that memory does not grow with their number
NO_WORD = -1
NEVER = -1e9  # the bias of a class with no examples, and the score of a window with no words


def weight_steps(weights: np.ndarray) -> np.ndarray:
    """Return each class's step: a power of two, so that weights can be rounded to it exactly."""
    spread = np.maximum(weights.max(axis=0) - weights.min(axis=0), 1e-3)
    return np.exp2(np.ceil(np.log2(spread / 65000))).astype(np.float32)


class ClassGroup:
    """The classifiers of up to GROUP classes, from (words, classes) weights and their biases."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        self.size = len(bias)
        self.steps = np.ones(GROUP, np.float32)
        self.steps[: self.size] = weight_steps(weights)
        lowest = weights.min(axis=0)
        self.shifted = np.zeros((len(weights), GROUP), np.uint16)
        self.shifted[:, : self.size] = np.rint((weights - lowest) / self.steps[: self.size])  # (2)
        self.offsets = np.full(GROUP, NEVER, np.float32)
        self.offsets[: self.size] = lowest + bias

    def window_scores(self, words: np.ndarray, begin: int, end: int) -> np.ndarray:
        """Return (end - begin, columns, GROUP) float32: equation 6 around these rows' cells.

        `words` is (rows, columns, words a cell) int32, with NO_WORD for a dropped descriptor.
        """
        top = max(begin - BEFORE, 0)
        votes, counts = _integrate(words[top : end + AFTER - 1], self.shifted)
        return _score(votes, counts, self.steps, self.offsets, begin - top, end - top)

    def vote_image(self, words: np.ndarray) -> np.ndarray:
        """Return L, as (rows, columns, GROUP) float32: the sum of w~ over each cell's words."""
        votes, _ = _integrate(words, self.shifted)
        return np.diff(np.diff(votes, axis=0), axis=1).astype(np.float32) * self.steps


@kernel
def _integrate(words: np.ndarray, shifted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return I, and the integral image of word counts that gives N."""
    rows, columns, per_cell = words.shape
    votes = np.zeros((rows + 1, columns + 1, GROUP), np.int32)
    counts = np.zeros((rows + 1, columns + 1), np.int32)
    for row in range(rows):
        row_votes, row_count = full(np.int32(0), GROUP), 0
        for column in range(columns):
            first = (row * columns + column) * per_cell
            if load_scalar(words, first) != NO_WORD:
                row_count += per_cell
                for at in range(first, first + per_cell):
                    row_votes += to_int32(load(shifted, load_scalar(words, at) * GROUP, GROUP))
            above = row * (columns + 1) + column + 1
            here = above + columns + 1
            store(votes, here * GROUP, load(votes, above * GROUP, GROUP) + row_votes)
            store(counts, here, load(counts, above, 1) + row_count)
    return votes, counts


@kernel
def _score(
    votes: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
    offsets: np.ndarray,
    begin: int,
    end: int,
) -> np.ndarray:
    rows, columns = counts.shape[0] - 1, counts.shape[1] - 1
    scores = np.empty((end - begin, columns, GROUP), np.float32)
    for row in range(begin, end):
        top = max(row - BEFORE, 0) * (columns + 1)
        bottom = min(row + AFTER, rows) * (columns + 1)
        for column in range(columns):
            left, right = max(column - BEFORE, 0), min(column + AFTER, columns)
            a, b, c, d = top + left, bottom + right, top + right, bottom + left
            count = load_scalar(counts, a) + load_scalar(counts, b)
            count -= load_scalar(counts, c) + load_scalar(counts, d)
            score = full(np.float32(NEVER), GROUP)
            if count:
                total = load(votes, a * GROUP, GROUP) + load(votes, b * GROUP, GROUP)
                total -= load(votes, c * GROUP, GROUP) + load(votes, d * GROUP, GROUP)  # (5)
                mean = to_float(total) * load(steps, 0, GROUP) / count
                score = mean + load(offsets, 0, GROUP)  # (6)
            store(scores, ((row - begin) * columns + column) * GROUP, score)
    return scores
