"""Fit each kind of classifier to histograms, on several subsets of them at once."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import SVC, LinearSVC

from plor_ros.categorize.classifiers import polynomial_kernel, root_shares
from plor_ros.categorize.options import DEGREES, DENSE, NAIVE_BAYES, CategorizeOptions

Arrays = dict[str, np.ndarray]
Subsets = Sequence[np.ndarray]  # each says which rows to learn from, and has every class

SVM_COST = 10.0
RIDGE = 0.1  # against the rows' mean squared distance from their centre
_MAX_SOLVED_ROWS = 4000


def fit_each(
    options: CategorizeOptions, counts: np.ndarray, labels: np.ndarray, subsets: Subsets
) -> Iterator[Arrays]:
    """Yield the arrays of a `Classifier` for each subset."""
    if options.classifier == NAIVE_BAYES:
        return (_naive_bayes(counts[rows], labels[rows]) for rows in subsets)
    if options.classifier in DEGREES:
        return _kernel_svms(counts, labels, subsets, DEGREES[options.classifier])
    if options.features == DENSE:
        return _least_squares(counts, labels, subsets)
    return (_linear_svms(counts[rows], labels[rows]) for rows in subsets)


def _arrays(weights: np.ndarray, bias: np.ndarray) -> Arrays:
    return {"weights": np.array(weights, np.float32), "bias": np.array(bias, np.float32)}


def _naive_bayes(counts: np.ndarray, labels: np.ndarray) -> Arrays:
    """P(word | class) = (its count in the class + 1) / (the class's words + vocabulary size)."""
    bayes = MultinomialNB(alpha=1.0).fit(counts.astype(np.float64), labels)
    return _arrays(bayes.feature_log_prob_, bayes.class_log_prior_)


def _linear_svms(counts: np.ndarray, labels: np.ndarray) -> Arrays:
    svms = LinearSVC(C=SVM_COST, dual=False).fit(root_shares(counts), labels)
    if len(svms.coef_) == 1:  # one of two classes mirrors the other
        return _arrays(svms.coef_ * [[-1], [1]], svms.intercept_ * [-1, 1])
    return _arrays(svms.coef_, svms.intercept_)


def _kernel_svms(
    counts: np.ndarray, labels: np.ndarray, subsets: Subsets, degree: int
) -> Iterator[Arrays]:
    """Train each class against all the others, where scikit-learn would train pairs."""
    features = root_shares(counts)
    kernel = polynomial_kernel(features, features, degree)
    for subset in subsets:
        rows = np.flatnonzero(subset)
        among_rows = kernel[np.ix_(rows, rows)].astype(np.float64)
        weights, bias = np.zeros((labels.max() + 1, len(rows))), np.zeros(labels.max() + 1)
        for class_id in range(len(bias)):
            svm = SVC(C=SVM_COST, kernel="precomputed").fit(among_rows, labels[rows] == class_id)
            weights[class_id, svm.support_], bias[class_id] = svm.dual_coef_[0], svm.intercept_[0]
        used = weights.any(axis=0)
        yield _arrays(weights[:, used], bias) | {"support": counts[rows[used]]}


def _least_squares(counts: np.ndarray, labels: np.ndarray, subsets: Subsets) -> Iterator[Arrays]:
    """Fit ridge regression in its dual form, where all subsets share one product of the rows.

    Many rows are dealt into parts whose solutions are averaged, so time grows only as they do.
    """
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    weights = np.zeros((len(subsets), targets.shape[1], counts.shape[1]), np.float32)
    bias = np.zeros(weights.shape[:2], np.float32)
    parts = math.ceil(len(counts) / _MAX_SOLVED_ROWS)
    for part in (slice(first, None, parts) for first in range(parts)):
        features = root_shares(counts[part])
        centre = features.mean(axis=0)
        features -= centre
        products = features @ features.T
        spread = max(products.diagonal().mean(), 1e-6)
        products[np.diag_indices_from(products)] += RIDGE * spread
        products += spread  # a constant feature, which gives the bias
        for number, subset in enumerate(subsets):
            rows = subset[part]
            duals = np.zeros_like(targets[part])
            duals[rows] = solve(products[np.ix_(rows, rows)], targets[part][rows], assume_a="pos")
            solution = duals.T @ features / parts
            weights[number] += solution
            bias[number] += duals.sum(axis=0) * spread / parts - solution @ centre
    return map(_arrays, weights, bias)
