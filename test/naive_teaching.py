"""Slow, obvious twins of the teaching kernels."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax

from plor_ros.learning.teaching.descent import TOLERANCE
from plor_ros.learning.teaching.rows import SCORE_UNIT
from plor_ros.limits import UNKNOWN


def places(weights, words):
    return np.arange(words.shape[-1]) * weights.word_step + words


def scores_of(weights, rows, chosen):
    votes = weights.table[places(weights, rows.words[chosen])].sum(axis=1)
    return rows.scores[chosen] * SCORE_UNIT + votes


def descended(weights, rows, order, lesson):
    """Return the table that `descend` leaves."""
    table = weights.table.astype(np.float64)
    for step, row in enumerate(order):
        team = lesson.teams[step % len(lesson.teams)]
        words = places(weights, rows.words[row])[team]
        base = rows.scores[row] * SCORE_UNIT
        answer = softmax(base + lesson.bias + table[words].mean(axis=0) * rows.words.shape[1])
        if rows.labels[row] != UNKNOWN:
            target = np.arange(len(base)) == rows.labels[row]
        else:
            target = softmax(base + lesson.base_bias)
        known = lesson.is_new == 0
        answer[known] *= target[known].sum() / answer[known].sum()
        errors = ((target - answer) * lesson.pulls[rows.kinds[row]]).reshape(-1, 16)
        errors *= np.abs(errors).max(axis=1, keepdims=True) > TOLERANCE
        change = errors.ravel() * lesson.rates * (1 - 0.9 * step / len(order))
        for word in words:
            table[word] += change * lesson.word_rates[word]
    return table


def geodesic_distances(down, across, seeds):
    cells = np.arange(seeds.size).reshape(seeds.shape)
    starts = np.append(cells[:-1], cells[:, :-1])
    ends = np.append(cells[1:], cells[:, 1:])
    graph = coo_matrix((np.append(down, across), (starts, ends)), (seeds.size, seeds.size))
    found = dijkstra(graph, directed=False, indices=np.flatnonzero(seeds), min_only=True)
    return found.reshape(seeds.shape)
