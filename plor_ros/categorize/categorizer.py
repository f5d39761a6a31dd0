"""The public Categorizer and its answer."""

import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plor_ros.categorize.classifiers import Classifier, log_probabilities
from plor_ros.categorize.options import DENSE, HARRIS_AFFINE, UNKNOWN_NAME
from plor_ros.errors import InputError
from plor_ros.io.model_file import CATEGORIZATION, Model, load_model
from plor_ros.limits import UNKNOWN
from plor_ros.vision.pipeline import checked_frame, checked_number

MAX_SHARPNESS = 1e4
_VOCABULARIES = {DENSE: ("dense", "DenseWords"), HARRIS_AFFINE: ("keypoints", "KeypointWords")}


class Category(NamedTuple):
    """What a frame shows. One with nothing to see is "unknown", and all its probabilities are 0."""

    name: str
    label: int  # the class id; 255 is unknown
    probability: float
    probabilities: np.ndarray  # (classes,) float64, by class id


class Categorizer:
    """Names whole frames with one model. Threads may share it."""

    def __init__(self, model: Model) -> None:
        model.check_task(CATEGORIZATION)
        if model.preset not in _VOCABULARIES:
            raise InputError(f"this release has no features {model.preset!r}: upgrade plor_ros")
        self.model = model
        self.classes = list(model.classes)
        module, name = _VOCABULARIES[model.preset]
        vocabulary = getattr(import_module(f"plor_ros.categorize.{module}"), name)
        self._words = vocabulary(model.settings, model.arrays)
        self._classifier = Classifier(
            model.settings.get("classifier"), model.arrays, self._words.bins, len(self.classes)
        )
        self._sharpness = checked_number(model.settings, "sharpness", 0, MAX_SHARPNESS)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Categorizer":
        """Open a model file. A missing, damaged or newer one raises InputError."""
        return load_model(Path(path), cls)

    def categorize(self, frame: np.ndarray) -> Category:
        """Name an (H, W, 3) BGR or (H, W) grey uint8 frame of any size."""
        counts = self._words.histogram(checked_frame(frame))
        if not counts.any():
            return Category(UNKNOWN_NAME, UNKNOWN, 0.0, np.zeros(len(self.classes)))
        scores = self._classifier.scores(counts[None])[0]
        probabilities = np.exp(log_probabilities(scores, self._sharpness))
        label = int(scores.argmax())
        return Category(self.classes[label], label, float(probabilities[label]), probabilities)

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame is as quick as any."""
        blocks = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
        self.categorize(blocks.repeat(10, axis=0).repeat(10, axis=1))
