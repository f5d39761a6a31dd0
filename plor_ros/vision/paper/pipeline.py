"""The `paper` and `paper-hkm` presets: descriptors, words, window scores, labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import kernel
from plor_ros.vision.paper.classifier import GROUP, NEVER, NO_WORD, ClassGroup
from plor_ros.vision.paper.descriptors import CELL, Descriptors, describe_rows, orientation_sums
from plor_ros.vision.paper.forest import Forest
from plor_ros.vision.paper.kmeans_tree import KMeansTree
from plor_ros.vision.pipeline import MAX_LOG_ODDS, Labelling, Votes, checked_array, checked_number
from plor_ros.vision.workers import Workers

Codebook = Forest | KMeansTree
CODEBOOKS: dict[str, type[Codebook]] = {"paper": Forest, "paper-hkm": KMeansTree}

MAX_WEIGHT = 1e6  # keeps every real score far above NEVER

# A probability x 255 for log-odds from -8 to 8, in steps of 1/256.
_CONFIDENCES = np.rint(255 / (1 + np.exp(-np.arange(-2048, 2049) / 256))).astype(np.uint8)


def build(
    preset: str,
    class_count: int,
    settings: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    workers: Workers,
) -> "PaperPipeline":
    min_gradient = checked_number(settings, "min_gradient", 0, 255)
    codebook = CODEBOOKS[preset](arrays)
    weights = checked_array(arrays, "weights", np.float32, (codebook.word_count, class_count))
    bias = checked_array(arrays, "bias", np.float32, (class_count,))
    if max(np.abs(weights).max(), np.abs(bias[bias != NEVER]).max(initial=0)) > MAX_WEIGHT:
        raise InputError(f"the classifier has a weight past {MAX_WEIGHT:g}")
    return PaperPipeline(min_gradient, codebook, weights, bias, workers)


class PaperPipeline:
    """`weights` is (words, classes) float32 and `bias` is (classes,): w and b of equation 1."""

    def __init__(
        self,
        min_gradient: float,
        codebook: Codebook,
        weights: np.ndarray,
        bias: np.ndarray,
        workers: Workers,
    ) -> None:
        self.min_gradient = min_gradient
        self.codebook = codebook
        self.weights = weights
        self.bias = bias
        self.rehearsal_sizes: Sequence[tuple[int, int]] = [(160, 120)]
        self._workers = workers
        self._groups = {
            first: ClassGroup(weights[:, first : first + GROUP], bias[first : first + GROUP])
            for first in range(0, len(bias), GROUP)
        }

    def label(self, frame: np.ndarray) -> Labelling:
        return self.classify(self.words(orientation_sums(frame, self._workers)), frame.shape[:2])

    def words(self, sums: np.ndarray) -> np.ndarray:
        """Return (rows, columns, words a cell) int32 words from a frame's `orientation_sums`."""
        rows, columns, _ = sums.shape
        words = np.empty((rows, columns, self.codebook.words_per_descriptor), np.int32)

        def fill(span: tuple[int, int]) -> None:
            words[slice(*span)] = NO_WORD
            descriptors = describe_rows(sums, self.min_gradient, *span)
            _scatter(self.codebook.look_up(descriptors.values), descriptors.cells, words)

        self._workers.map(fill, self._workers.spans(rows))
        return words

    def classify(self, words: np.ndarray, shape: tuple[int, ...]) -> Labelling:
        """Give each pixel of a frame the class that scores highest in its cell's window."""
        labels, confidence = np.empty(shape, np.uint8), np.empty(shape, np.uint8)

        def fill(span: tuple[int, int]) -> None:
            begin, end = span
            best = np.full((end - begin, words.shape[1]), NEVER / 2, np.float32)
            winners = np.full(best.shape, UNKNOWN, np.uint8)
            for first, group in self._groups.items():
                _keep_best(group.window_scores(words, begin, end), first, best, winners)
            lines = slice(begin * CELL, end * CELL)
            _paint(best, winners, _CONFIDENCES, labels[lines], confidence[lines])

        self._workers.map(fill, self._workers.spans(len(words)))
        return Labelling(
            labels, confidence, lambda: self.cell_scores(words), lambda: self.votes(words)
        )

    def cell_scores(self, words: np.ndarray) -> np.ndarray:
        scores = self._by_class(words, lambda group: group.window_scores(words, 0, len(words)))
        return np.clip(scores, -MAX_LOG_ODDS, MAX_LOG_ODDS, out=scores)

    def votes(self, words: np.ndarray) -> Votes:
        sums = self._by_class(words, lambda group: group.vote_image(words))
        counts = (words[..., 0] != NO_WORD) * words.shape[2]
        offsets = np.concatenate([group.offsets[: group.size] for group in self._groups.values()])
        return Votes(sums, counts, offsets, (CELL, CELL), at_corners=True)

    def _by_class(self, words: np.ndarray, part: Callable[[ClassGroup], np.ndarray]) -> np.ndarray:
        joined = np.empty((*words.shape[:2], len(self.bias)), np.float32)
        for first, group in self._groups.items():
            joined[..., first : first + GROUP] = part(group)[..., : group.size]
        return joined


def word_grid(
    descriptors: Descriptors, codebook: Codebook, grid_shape: tuple[int, ...]
) -> np.ndarray:
    """Return what `PaperPipeline.words` does, from a whole frame's descriptors."""
    words = np.full((*grid_shape, codebook.words_per_descriptor), NO_WORD, np.int32)
    _scatter(codebook.look_up(descriptors.values), descriptors.cells, words)
    return words


@kernel
def _scatter(found: np.ndarray, cells: np.ndarray, words: np.ndarray) -> None:
    by_cell = words.reshape(-1, words.shape[2])
    for position in range(found.shape[1]):
        for index in range(len(cells)):
            by_cell[np.uint32(cells[index]), position] = found[index, position]


@kernel
def _keep_best(scores: np.ndarray, first: int, best: np.ndarray, winners: np.ndarray) -> None:
    for row in range(best.shape[0]):
        for column in range(best.shape[1]):
            top, winner = best[row, column], int(winners[row, column])
            for lane in range(GROUP):
                if scores[row, column, lane] > top:
                    top, winner = scores[row, column, lane], first + lane
            best[row, column], winners[row, column] = top, winner


@kernel
def _paint(
    best: np.ndarray,
    winners: np.ndarray,
    confidences: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """A cell's four pixels of a line are written as one uint32, then the line is repeated."""
    fours = np.empty((2, best.shape[1]), np.uint32)
    lines = fours.view(np.uint8)
    for row in range(best.shape[0]):
        for column in range(best.shape[1]):
            step = min(max(best[row, column] * np.float32(256) + np.float32(2048.5), 0), 4096)
            fours[0, column] = winners[row, column] * 0x01010101
            fours[1, column] = confidences[np.uint32(step)] * 0x01010101
        for y in range(row * CELL, min((row + 1) * CELL, labels.shape[0])):
            for x in range(labels.shape[1]):
                labels[np.uint64(y), x] = lines[0, x]
                confidence[np.uint64(y), x] = lines[1, x]
