"""Cross-validation, which chooses the vocabulary and calibrates the probabilities."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from plor_ros.categorize.categorizer import MAX_SHARPNESS
from plor_ros.categorize.classifiers import Classifier, log_probabilities
from plor_ros.categorize.fitting import Arrays, fit_each
from plor_ros.categorize.options import CategorizeOptions
from plor_ros.learning.training import Progress


class Validated(NamedTuple):
    classifier: Arrays  # fitted to every image
    scores: np.ndarray  # (image, class), each from a classifier that did not see the image


def assign_folds(labels: np.ndarray, folds: int) -> np.ndarray:
    """Cut each class into stretches, since neighbouring files are often near copies."""
    assigned = np.empty(len(labels), np.intp)
    for class_id, count in enumerate(np.bincount(labels)):
        assigned[labels == class_id] = np.arange(count) * folds // count
    return assigned


def cross_validate(
    counts: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
    options: CategorizeOptions,
    progress: Progress,
) -> Validated:
    """`images` numbers the image of each row of `counts`. Its first row is its plain view."""
    plain_rows = np.unique(images, return_index=True)[1]
    folds = assign_folds(labels, options.folds)
    held_out = [folds == fold for fold in np.unique(folds)]
    subsets = [*(~held[images] for held in held_out), np.ones(len(images), bool)]
    progress("Cross-validating", 0, len(subsets))
    fitted = fit_each(options, counts, labels[images], subsets)
    scores = np.empty((len(labels), labels.max() + 1))
    for done, held in enumerate(held_out, 1):
        classifier = Classifier(options.classifier, next(fitted), counts.shape[1], scores.shape[1])
        scores[held] = classifier.scores(counts[plain_rows[held]])
        progress("Cross-validating", done, len(subsets))
    return Validated(next(fitted), scores)


def calibrated_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor on held-out scores whose softmax makes the true classes most likely.

    As in Platt's scaling, n images vouch for no more than (n + 1) / (n + 2), even if all are right.
    """
    doubt = 1 / (len(labels) + 2)
    targets = np.full(scores.shape, doubt / (scores.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(log_sharpness: float) -> float:
        return -(targets * log_probabilities(scores, math.exp(log_sharpness))).sum()

    limit = math.log(MAX_SHARPNESS)
    return math.exp(minimize_scalar(loss, bounds=(-limit, limit), method="bounded").x)
