"""From histograms of words to a score for each class."""

from collections.abc import Mapping

import numpy as np

from plor_ros.categorize.options import CLASSIFIERS, DEGREES, NAIVE_BAYES
from plor_ros.errors import InputError
from plor_ros.vision.pipeline import checked_array


def root_shares(counts: np.ndarray) -> np.ndarray:
    """Return float32 rows of length 1, in which a word that repeats cannot drown the others."""
    shares = counts.astype(np.float32)
    shares *= 1 / shares.sum(axis=1, keepdims=True)
    return np.sqrt(shares, out=shares)


def polynomial_kernel(first: np.ndarray, second: np.ndarray, degree: int) -> np.ndarray:
    return (first @ second.T + 1) ** degree


class Classifier:
    """A row of `weights` for each class: over the words, or over an SVM's support vectors."""

    def __init__(
        self, kind: object, arrays: Mapping[str, np.ndarray], bins: int, classes: int
    ) -> None:
        if not isinstance(kind, str) or kind not in CLASSIFIERS:
            raise InputError(f"this release has no classifier {kind!r}: upgrade plor_ros")
        self._kind = kind
        if kind in DEGREES:
            support = checked_array(arrays, "support", np.uint16, (None, bins))
            if not support.any(axis=1).all():
                raise InputError("a support vector is empty")
            self._support, bins = root_shares(support), len(support)
        self._weights = checked_array(arrays, "weights", np.float32, (classes, bins))
        self._bias = checked_array(arrays, "bias", np.float32, (classes,))

    def scores(self, counts: np.ndarray) -> np.ndarray:
        """Return (image, class) scores for (image, bin) counts. Each image has some word."""
        if self._kind == NAIVE_BAYES:
            # log P(class) + log P(words | class), per word so that one calibration fits all images.
            log_joint = counts.astype(np.float64) @ self._weights.T + self._bias
            return log_joint / counts.sum(axis=1, keepdims=True)
        features = root_shares(counts)
        if self._kind in DEGREES:
            features = polynomial_kernel(features, self._support, DEGREES[self._kind])
        return features @ self._weights.T + self._bias


def log_probabilities(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """Return the logarithm of a softmax along the last axis."""
    gaps = (scores - scores.max(axis=-1, keepdims=True)).astype(np.float64) * sharpness
    return gaps - np.log(np.exp(gaps).sum(axis=-1, keepdims=True))
