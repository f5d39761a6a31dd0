"""Grow one level-shared tree by a Newton step on sampled cells.

Sampled cells are rows, in blocks of BLOCK; classes come in groups of LANES:

    scores, targets  (group, row, lane) float32; targets carry the sampling weight
    responses        (candidate, row) int8: the difference that a candidate test thresholds
    derivatives      (row, group, 2, lane) residual and curvature; sums of them have the same layout
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.robot.planes import Planes
from plor_ros.vision.robot.trees import DEPTH, LANES, LEAVES
from plor_ros.vision.simd import (
    exp,
    full,
    greater,
    lane_bits,
    lane_max,
    lane_sum,
    load,
    load_scalar,
    maximum,
    store,
    store_scalar,
    to_float,
    to_int16,
    to_uint8,
)

BLOCK = 64
_PAIR = 2 * LANES  # a residual and a curvature
SEARCH_DAMPING = 3.0
LEAF_DAMPING = 10.0


class Sample(NamedTuple):
    scores: np.ndarray
    targets: np.ndarray
    responses: np.ndarray


@kernel
def gather_responses(
    planes: Planes, offsets: np.ndarray, places: np.ndarray, responses: np.ndarray, first: int
) -> None:
    """Write each (candidate, 2) test's difference at `places` in the planes, from row `first`."""
    values = planes.values
    for candidate in range(len(offsets)):
        plus, minus = offsets[candidate, 0], offsets[candidate, 1]
        start = candidate * responses.shape[1] + first
        for row in range(len(places)):
            place = load_scalar(places, row)
            difference = load_scalar(values, place + plus) - load_scalar(values, place + minus)
            store_scalar(responses, start + row, difference)


@kernel
def derivatives_of(sample: Sample, starts: np.ndarray) -> np.ndarray:
    """Return the derivatives of the blocks of rows at `starts`, in units of a mean row's error."""
    scores, targets, _ = sample
    groups, rows, _ = scores.shape
    derivatives = np.empty((len(starts) * BLOCK, groups, 2, LANES), np.float32)
    for number in range(len(derivatives)):
        row = starts[number // BLOCK] + number % BLOCK
        best = load(scores, row * LANES, LANES)
        weights = total = full(np.float32(0), LANES)
        for group in range(groups):
            best = maximum(best, load(scores, (group * rows + row) * LANES, LANES))
            weights += load(targets, (group * rows + row) * LANES, LANES)
        highest, weight = lane_max(best), lane_sum(weights)
        for group in range(groups):
            odds = exp(load(scores, (group * rows + row) * LANES, LANES) - highest)
            store(derivatives, 2 * (number * groups + group) * LANES, odds)
            total += odds
        scale = np.float32(1) / lane_sum(total)
        for group in range(groups):
            at = 2 * (number * groups + group) * LANES
            probability = load(derivatives, at, LANES) * scale
            target = load(targets, (group * rows + row) * LANES, LANES)
            store(derivatives, at, target - probability * weight)
            store(derivatives, at + LANES, probability * (1.0 - probability) * weight)
    return derivatives


@inline
def _add_row(
    sums: np.ndarray, node: np.int64, derivatives: np.ndarray, row: int, width: int
) -> None:
    at, source, end = node * width, row * width, (row + 1) * width
    while source < end:
        store(sums, at, load(sums, at, _PAIR) + load(derivatives, source, _PAIR))
        at += _PAIR
        source += _PAIR


@inline
def _gain(sums: np.ndarray, side: np.ndarray, length: int) -> float:
    """Sum residual ** 2 / (curvature + damping) over both children of every node, and classes."""
    gain = full(np.float32(0), LANES)
    for at in range(0, length, 2 * LANES):
        residual, curvature = load(side, at, LANES), load(side, at + LANES, LANES)
        gain += residual * residual / (curvature + SEARCH_DAMPING)
        residual = load(sums, at, LANES) - residual
        curvature = maximum(load(sums, at + LANES, LANES) - curvature, 0.0)
        gain += residual * residual / (curvature + SEARCH_DAMPING)
    return lane_sum(gain)


@kernel
def choose_tests(
    responses: np.ndarray, starts: np.ndarray, derivatives: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the best of each level's (candidate, threshold) `trials`.

    Return the (level, 2) winners and the derivatives' sums in each leaf. A trial visits only the
    rows on its smaller side, as the other side is what is left of the parent.
    """
    rows, groups, _, _ = derivatives.shape
    width = groups * 2 * LANES
    nodes = np.zeros(rows, np.uint8)
    sums = np.empty((LEAVES, groups, 2, LANES), np.float32)
    side = np.empty(LEAVES * width, np.float32)
    above = np.empty(len(starts), np.uint64)
    members = np.empty(rows, np.int32)
    winners = np.zeros((DEPTH, 2), np.int64)
    for level in range(DEPTH + 1):
        sums[:] = 0
        for row in range(rows):
            _add_row(sums, np.int64(nodes[row]), derivatives, row, width)
        if level == DEPTH:
            break
        best_gain = -1.0
        for trial in range(trials.shape[1]):
            candidate, threshold = trials[level, trial, 0], trials[level, trial, 1]
            tally = full(np.int16(0), BLOCK)
            for block in range(len(starts)):
                response = load(responses, candidate * responses.shape[1] + starts[block], BLOCK)
                answers = greater(response, threshold)
                above[block] = lane_bits(answers)
                tally -= to_int16(answers)
            flip = ~np.uint64(0) if 2 * lane_sum(to_float(tally)) > rows else np.uint64(0)
            count = 0
            for block in range(len(starts)):
                bits = above[block] ^ flip
                while bits:
                    store_scalar(members, count, block * BLOCK + np.int64(trailing_zeros(bits)))
                    bits &= bits - np.uint64(1)
                    count += 1
            side[: width << level] = 0
            for number in range(count):
                row = load_scalar(members, number)
                _add_row(side, np.int64(load_scalar(nodes, row)), derivatives, row, width)
            gain = _gain(sums, side, width << level)
            if gain > best_gain:
                best_gain = gain
                winners[level, 0], winners[level, 1] = candidate, threshold
        for block in range(len(starts)):
            response = load(
                responses, winners[level, 0] * responses.shape[1] + starts[block], BLOCK
            )
            node = load(nodes, block * BLOCK, BLOCK)
            store(
                nodes, block * BLOCK, node + node - to_uint8(greater(response, winners[level, 1]))
            )
    return winners, sums


def newton_steps(leaf_sums: np.ndarray) -> np.ndarray:
    """Return (leaf, group, lane) steps, each node's damped towards its parent's."""
    steps = np.zeros((1, *leaf_sums[0, :, 0].shape), np.float32)
    for level in range(DEPTH + 1):
        sums = leaf_sums.reshape(1 << level, -1, *leaf_sums.shape[1:]).sum(axis=1)
        parents = steps.repeat(len(sums) // len(steps), axis=0)
        steps = (sums[:, :, 0] + parents * LEAF_DAMPING) / (sums[:, :, 1] + LEAF_DAMPING)
    return steps


@kernel
def add_to_scores(
    sample: Sample, tests: np.ndarray, gains: np.ndarray, begin: int, end: int
) -> None:
    """Add trees of (tree, level, 2) `tests` and a float table of `gains` to blocks begin..end."""
    scores, _, responses = sample
    groups, rows, _ = scores.shape
    trees = len(tests)
    leaves = np.empty(BLOCK, np.uint8)
    for start in range(begin * BLOCK, end * BLOCK, BLOCK):
        for tree in range(trees):
            node = full(np.uint8(0), BLOCK)
            for level in range(DEPTH):
                response = load(responses, tests[tree, level, 0] * rows + start, BLOCK)
                node = node + node - to_uint8(greater(response, tests[tree, level, 1]))
            store(leaves, 0, node)
            for group in range(groups):
                for row in range(BLOCK):
                    at = (group * rows + start + row) * LANES
                    leaf = ((group * trees + tree) * LEAVES + leaves[row]) * LANES
                    store(scores, at, load(scores, at, LANES) + load(gains, leaf, LANES))
