"""Grow the extremely randomized forest (section 2.2, after Moosmann et al.).

A node tries random tests until one scores S_min or T_max have been tried, and keeps the best. The
score is 2 I(class; side) / (H(class) + H(side)), from 0 to 1, with H the Shannon entropy.
"""

from collections.abc import Sequence

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.paper.descriptors import DIMENSIONS
from plor_ros.vision.simd import greater, load, store, to_int8, to_int32

PAPER_DEPTH = 15  # five such trees have about the paper's 150,000 words
_DESCRIPTORS_PER_LEAF = 32
_TABULATED = 4096


def tree_depth(descriptor_count: int) -> int:
    """Return the paper's depth, or less where so many leaves would stay nearly empty."""
    return min(max((descriptor_count // _DESCRIPTORS_PER_LEAF).bit_length(), 4), PAPER_DEPTH)


def grow_tree(
    descriptors: np.ndarray,
    labels: np.ndarray,
    min_score: float,
    max_trials: int,
    seed: Sequence[int],
) -> np.ndarray:
    """Return one tree's (2 ** depth, 2) splits, as `Forest` reads them."""
    splits = np.zeros((1 << tree_depth(len(labels)), 2), np.uint8)
    splits[:, 1] = 255
    kernel_seed = int(np.random.default_rng(seed).integers(1 << 31))
    _grow(descriptors, labels, float(min_score), max_trials, kernel_seed, splits)
    return splits


@inline
def _n_log_n(count: int, table: np.ndarray) -> float:
    return table[count] if count < len(table) else count * np.log(count)


@kernel
def n_log_n_table() -> np.ndarray:
    table = np.zeros(_TABULATED)
    for count in range(1, _TABULATED):
        table[count] = count * np.log(count)
    return table


@kernel
def split_score(totals: np.ndarray, above: np.ndarray, table: np.ndarray) -> float:
    """Score a test from each class's size and how many of it lie above. -1 if it splits nothing."""
    count = count_above = 0
    classes = joint = 0.0
    for label in range(len(totals)):
        if totals[label]:
            count += totals[label]
            count_above += above[label]
            classes += _n_log_n(totals[label], table)
            joint += _n_log_n(above[label], table) + _n_log_n(totals[label] - above[label], table)
    if count_above == 0 or count_above == count:
        return -1.0
    whole = _n_log_n(count, table)
    sides = _n_log_n(count_above, table) + _n_log_n(count - count_above, table)
    return max(2 * (whole - classes - sides + joint) / (2 * whole - classes - sides), 0.0)


@inline
def _count_above(
    descriptors: np.ndarray,
    labels: np.ndarray,
    members: np.ndarray,
    thresholds: np.ndarray,
    above: np.ndarray,
) -> None:
    """One vector comparison tries a threshold in each of the 32 dimensions."""
    above[:] = 0
    limits = load(thresholds, 0, DIMENSIONS)
    for member in members:
        passed = to_int8(greater(load(descriptors, member * DIMENSIONS, DIMENSIONS), limits))
        at = labels[member] * DIMENSIONS
        store(above, at, load(above, at, DIMENSIONS) - to_int32(passed))


@kernel
def _grow(
    descriptors: np.ndarray,
    labels: np.ndarray,
    min_score: float,
    max_trials: int,
    seed: int,
    splits: np.ndarray,
) -> None:
    np.random.seed(seed)  # numba keeps a generator for each thread
    table = n_log_n_table()
    class_count = 0
    order, spare = np.empty(len(labels), np.uint32), np.empty(len(labels), np.uint32)
    for member in range(len(labels)):
        order[member] = member
        class_count = max(class_count, labels[member] + 1)
    totals = np.empty(class_count, np.int32)
    above = np.empty((class_count, DIMENSIONS), np.int32)
    thresholds = np.empty(DIMENSIONS, np.uint8)
    dimensions = np.arange(DIMENSIONS)

    waiting = [(1, 0, len(labels))]  # depth first, so that a small node's members stay in cache
    while waiting:
        node, begin, end = waiting.pop()
        members = order[begin:end]
        totals[:] = 0
        for member in members:
            totals[labels[member]] += 1
        if totals[labels[members[0]]] == len(members):
            continue

        best = -1.0
        for trial in range(max_trials):
            turn = trial % DIMENSIONS
            if turn == 0:
                # A member's own value as threshold follows the data, however it is spread.
                for dimension in range(DIMENSIONS):
                    member = members[int(np.random.random() * len(members))]
                    thresholds[dimension] = descriptors[member, dimension]
                _count_above(descriptors, labels, members, thresholds, above)
            pick = turn + int(np.random.random() * (DIMENSIONS - turn))
            dimension = dimensions[pick]
            dimensions[pick], dimensions[turn] = dimensions[turn], dimension
            score = split_score(totals, above[:, dimension], table)
            if score > best:
                best = score
                splits[node, 0], splits[node, 1] = dimension, thresholds[dimension]
            if best >= min_score:
                break
        if best < 0 or 2 * node >= len(splits):
            continue

        low = high = 0
        dimension, threshold = splits[node, 0], splits[node, 1]
        for member in members:  # written to both sides, which spares an unpredictable branch
            members[low] = spare[high] = member
            passed = descriptors[member, dimension] > threshold
            high += passed
            low += 1 - passed
        for index in range(high):
            members[low + index] = spare[index]
        waiting.append((2 * node, begin, begin + low))
        waiting.append((2 * node + 1, begin + low, end))
