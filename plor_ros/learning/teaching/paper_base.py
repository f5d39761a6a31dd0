"""Teaching a `paper` model: the changes go into its own weights, so it stays the paper's method."""

from typing import Any

import numpy as np

from plor_ros.io.model_file import Model
from plor_ros.learning.paper import samples
from plor_ros.learning.teaching.base import View, variations
from plor_ros.learning.teaching.memory import memory_arrays, memory_size
from plor_ros.learning.teaching.rows import rounded_scores
from plor_ros.vision.paper.classifier import NEVER, NO_WORD, weight_steps
from plor_ros.vision.paper.descriptors import orientation_sums
from plor_ros.vision.paper.pipeline import PaperPipeline, build
from plor_ros.vision.robot.model import ABSENT
from plor_ros.vision.robot.taught import FLOOR
from plor_ros.vision.workers import Workers

VIEW_PIXELS = 4 * 640 * 480  # in all views of a frame, as this preset works at the frame's own size


def window_memory(windows: np.ndarray, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the memory of a newly trained model, from its (window, word) training windows."""
    weights, bias = arrays["weights"], arrays["bias"]
    chosen = np.random.default_rng(0).permutation(len(windows))[: memory_size(windows, len(bias))]
    words = windows[chosen]
    scores = sum(weights[column] for column in words.T) / words.shape[1] + bias
    return dict(memory_arrays(words, rounded_scores(np.where(bias > NEVER, scores, -FLOOR))))


class PaperView:
    def __init__(self, pipeline: PaperPipeline, picture: np.ndarray, sources: np.ndarray) -> None:
        words = pipeline.words(orientation_sums(picture, Workers(1)))
        self._described = (words[..., 0] != NO_WORD).astype(np.uint8)
        self._words = words[self._described > 0]
        scores = pipeline.cell_scores(words).reshape(sources.size, -1)
        self._scores = np.where(pipeline.bias > NEVER, scores, np.float32(-FLOOR))
        self.sources = np.where(samples.has_window(self._described), sources, -1)

    def describe(self, cells: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        size = samples.descriptors_per_window(self._words.shape[1])
        words = self._words[samples.window_members(self._described, cells, size, rng)]
        width = words.shape[1] * words.shape[2]
        return words.reshape(len(cells), width), rounded_scores(self._scores[cells])


class PaperBase:
    word_step = 0
    draws = 12

    def __init__(self, model: Model) -> None:
        self.model = model
        self._pipeline = build(
            model.preset, len(model.classes), model.settings, model.arrays, Workers(1)
        )
        codebook = self._pipeline.codebook
        self.bias = np.where(self._pipeline.bias > NEVER, 0, ABSENT).astype(np.float32)
        size = samples.descriptors_per_window(codebook.words_per_descriptor)
        width = size * codebook.words_per_descriptor
        self.no_words = np.zeros((0, width), np.int32)
        self.word_count = codebook.word_count

    def prepared(self, image: np.ndarray) -> np.ndarray:
        return image

    def views(self, picture: np.ndarray, count: int, rng: np.random.Generator) -> list[View]:
        count = min(count, max(VIEW_PIXELS // (picture.shape[0] * picture.shape[1]), 1))
        return [PaperView(self._pipeline, *each) for each in variations(picture, count, rng)]

    def taught(
        self, table: np.ndarray, bias: np.ndarray, least_detail: float
    ) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A row's score is the sum of its words' weights, and a window's is their mean."""
        known = len(self.bias)
        weights = table * ((bias > ABSENT) * np.float32(self.no_words.shape[1]))
        weights[:, :known] += self._pipeline.weights
        steps = weight_steps(weights)
        offsets = np.where(bias > ABSENT, bias - FLOOR, NEVER).astype(np.float32)
        offsets[:known] = np.where(self.bias > ABSENT, self._pipeline.bias, offsets[:known])
        changed = {"weights": np.rint(weights / steps) * steps, "bias": offsets}
        return dict(self.model.settings), {**self.model.arrays, **changed}
