"""Stochastic gradient descent on a table of (word, class) weights, under a softmax.

A row's scores are its base scores, a bias, and the sum of its words' weights. A labelled row is
pulled towards its label, and any other towards what the base alone says there.

The classes that the base knows are pulled only against each other. Were they also lowered where a
new class is painted, they would lose to each other wherever that class nearly wins.
"""

from typing import NamedTuple

import numpy as np

from plor_ros.learning.teaching.rows import SCORE_UNIT, Rows
from plor_ros.limits import UNKNOWN
from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.robot.trees import LANES
from plor_ros.vision.simd import (
    absolute,
    exp,
    full,
    lane_max,
    lane_sum,
    load,
    load_scalar,
    maximum,
    store,
    store_scalar,
    to_float,
)

TOLERANCE = 0.005  # a smaller error is not worth a write
_CACHE_LINE = 64


class Weights(NamedTuple):
    table: np.ndarray  # (word, lane) float32
    word_step: int  # a row's word number n is at table[n * word_step + words[n]]


class Lesson(NamedTuple):
    """Arrays are (lane,) float32, unless stated."""

    bias: np.ndarray
    base_bias: np.ndarray
    is_new: np.ndarray  # 1 for a class that the base does not know
    pulls: np.ndarray  # (kind of row, lane) float32: the share of an error that counts
    rates: np.ndarray
    word_rates: np.ndarray  # (word,) float32
    teams: np.ndarray  # (team, member) int32: the words that a step uses. The rest drop out


@inline
def _softmax(values: np.ndarray) -> None:
    best = load(values, 0, LANES)
    for at in range(LANES, len(values), LANES):
        best = maximum(best, load(values, at, LANES))
    highest = lane_max(best)
    total = full(np.float32(0), LANES)
    for at in range(0, len(values), LANES):
        odds = exp(load(values, at, LANES) - highest)
        store(values, at, odds)
        total += odds
    scale = np.float32(1) / lane_sum(total)
    for at in range(0, len(values), LANES):
        store(values, at, load(values, at, LANES) * scale)


@inline
def _known_share(probabilities: np.ndarray, is_new: np.ndarray) -> float:
    total = full(np.float32(0), LANES)
    for at in range(0, len(probabilities), LANES):
        total += load(probabilities, at, LANES) * (1.0 - load(is_new, at, LANES))
    return lane_sum(total)


@kernel
def descend(weights: Weights, rows: Rows, order: np.ndarray, lesson: Lesson) -> int:
    """Take a step on each row of `order`, at a rate that falls, so that the last add little noise.

    The result means nothing: it keeps alive the reads that bring a row into cache all at once.
    """
    table, word_step = weights
    words, scores, labels, kinds = rows
    bias, base_bias, is_new, pulls, rates, word_rates, teams = lesson
    lanes, width, members = table.shape[1], words.shape[1], teams.shape[1]
    gain = np.float32(width / members)
    places = np.empty(members, np.int64)
    answer, target = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    touched = 0
    for step in range(len(order)):
        row = order[step]
        coming = order[min(step + 1, len(order) - 1)]
        touched += load_scalar(scores, coming * lanes)
        for at in range(coming * width, (coming + 1) * width, _CACHE_LINE // words.itemsize):
            touched += load_scalar(words, at)
        team = step % len(teams) * members
        for member in range(members):
            number = load_scalar(teams, team + member)
            word = number * word_step + load_scalar(words, row * width + number)
            store_scalar(places, member, word)
        for at in range(0, lanes, LANES):
            total = full(np.float32(0), LANES)
            for member in range(members):
                total += load(table, load_scalar(places, member) * lanes + at, LANES)
            base = to_float(load(scores, row * lanes + at, LANES)) * SCORE_UNIT
            store(answer, at, base + load(bias, at, LANES) + total * gain)
            store(target, at, base + load(base_bias, at, LANES))
        _softmax(answer)

        if labels[row] != UNKNOWN:
            target[:] = 0
            target[labels[row]] = 1
        else:
            _softmax(target)
        rescale = _known_share(target, is_new) / (_known_share(answer, is_new) + np.float32(1e-12))

        pace = np.float32(1.0 - 0.9 * step / len(order))
        for at in range(0, lanes, LANES):
            new = load(is_new, at, LANES)
            error = load(target, at, LANES) - load(answer, at, LANES) * (
                new + (1.0 - new) * rescale
            )
            error *= load(pulls, kinds[row] * lanes + at, LANES)
            if lane_max(absolute(error)) > TOLERANCE:
                change = error * load(rates, at, LANES) * pace
                for member in range(members):
                    word = load_scalar(places, member)
                    moved = change * load_scalar(word_rates, word)
                    store(table, word * lanes + at, load(table, word * lanes + at, LANES) + moved)
    return touched


@kernel
def scores_of(weights: Weights, rows: Rows, chosen: np.ndarray) -> np.ndarray:
    """Return the (row, lane) scores of the chosen rows, without the bias."""
    table, word_step = weights
    words, scores, _, _ = rows
    lanes, width = table.shape[1], words.shape[1]
    found = np.empty((len(chosen), lanes), np.float32)
    for index in range(len(chosen)):
        row = chosen[index]
        for at in range(0, lanes, LANES):
            total = to_float(load(scores, row * lanes + at, LANES)) * SCORE_UNIT
            for number in range(width):
                word = number * word_step + load_scalar(words, row * width + number)
                total += load(table, word * lanes + at, LANES)
            store(found, index * lanes + at, total)
    return found
