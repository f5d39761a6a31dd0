"""Fit a logistic regression of each class against the rest, with LIBLINEAR (section 3.1)."""

import warnings

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from plor_ros.learning.paper.samples import WindowPool
from plor_ros.learning.training import Progress
from plor_ros.vision.paper.classifier import NEVER, weight_steps

COST = 300.0  # histograms of norm 1 are short vectors, which need large weights
EPOCHS = 5  # of dual coordinate descent. Thirty gain under 0.1 points on Graz-02
# A class learns from one window in this many of the frames that lack it. In full, those teach it
# to recognise its usual surroundings instead of itself.
ELSEWHERE = 8


def fit_classifiers(
    windows: WindowPool, shape: tuple[int, int], progress: Progress
) -> dict[str, np.ndarray]:
    """Return `weights` of this (words, classes) shape, and `bias`."""
    weights, bias = np.zeros(shape, np.float32), np.full(shape[1], NEVER, np.float32)
    words = np.sort(windows.words)
    present = np.unique(windows.labels)
    progress("Fitting", 0, len(present))
    for done, class_id in enumerate(present, 1):
        positive = windows.labels == class_id
        used = np.isin(windows.frames, windows.frames[positive])
        used[np.flatnonzero(~used)[::ELSEWHERE]] = True
        solver = LogisticRegression(
            solver="liblinear",
            dual=True,
            C=COST,
            intercept_scaling=windows.words.shape[1] ** -0.5,  # as large as a histogram
            max_iter=EPOCHS,
            random_state=0,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            solver.fit(_histograms(words[used], shape[0]), positive[used])
        weights[:, class_id], bias[class_id] = solver.coef_[0], solver.intercept_[0]
        progress("Fitting", done, len(present))
    steps = weight_steps(weights)
    return {"weights": np.rint(weights / steps) * steps, "bias": bias}


def _histograms(window_words: np.ndarray, word_count: int) -> csr_matrix:
    """Return a row for each window, of L1 norm 1, from its sorted words."""
    windows, size = window_words.shape
    shares = np.full(windows * size, 1 / size)
    starts = np.arange(windows + 1) * size
    histograms = csr_matrix((shares, window_words.ravel(), starts), (windows, word_count))
    histograms.sum_duplicates()
    return histograms
