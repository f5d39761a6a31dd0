"""Fit a logistic regression of each class against the rest, with LIBLINEAR (section 3.1)."""

import warnings

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from plor_ros.learning.training import Progress
from plor_ros.vision.paper.classifier import NEVER, weight_steps

COST = 400.0  # histograms of norm 1 are short vectors, which need large weights
EPOCHS = 6  # of dual coordinate descent. Thirty gain under 0.1 points on Graz-02


def fit_classifiers(
    window_words: np.ndarray,
    labels: np.ndarray,
    shape: tuple[int, int],
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Return `weights` of this (words, classes) shape and `bias`, from each window's words."""
    histograms = _histograms(window_words, shape[0])
    weights, bias = np.zeros(shape, np.float32), np.full(shape[1], NEVER, np.float32)
    present = np.unique(labels)
    fitted = present[1:] if len(present) == 2 else present  # one of two mirrors the other
    for done, class_id in enumerate(fitted):
        progress("Fitting", done, len(fitted))
        solver = LogisticRegression(
            solver="liblinear",
            dual=True,
            C=COST,
            intercept_scaling=window_words.shape[1] ** -0.5,  # as large as a histogram
            max_iter=EPOCHS,
            tol=0.1,
            random_state=0,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            solver.fit(histograms, labels == class_id)
        weights[:, class_id], bias[class_id] = solver.coef_[0], solver.intercept_[0]
    if len(present) == 2:
        weights[:, present[0]], bias[present[0]] = -weights[:, present[1]], -bias[present[1]]
    progress("Fitting", len(fitted), len(fitted))
    steps = weight_steps(weights)
    return {"weights": np.rint(weights / steps) * steps, "bias": bias}


def _histograms(window_words: np.ndarray, word_count: int) -> csr_matrix:
    """Return a row for each window, of L1 norm 1."""
    windows, size = window_words.shape
    shares = np.full(windows * size, 1 / size)
    starts = np.arange(windows + 1) * size
    histograms = csr_matrix((shares, np.sort(window_words).ravel(), starts), (windows, word_count))
    histograms.sum_duplicates()
    return histograms
