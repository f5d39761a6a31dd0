"""Grow the hierarchical k-means codebook (section 2.2): k-means, then again within each group."""

from collections.abc import Callable
from functools import partial

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.paper.descriptors import DIMENSIONS
from plor_ros.vision.paper.kmeans_tree import BRANCHES, MAX_LEVELS, nearest_centre
from plor_ros.vision.simd import load, store, to_int32
from plor_ros.vision.workers import Workers

MIN_SPLIT = 35  # a smaller group is a leaf. Two million descriptors then give about 200,000
_ITERATIONS = 10
_MAX_FITTED = 5000  # members that place a node's centres; all are then assigned to them
_NODES_PER_JOB = 8


def grow_kmeans_tree(
    descriptors: np.ndarray, seed: int, workers: Workers, report: Callable[[int, int], None]
) -> dict[str, np.ndarray]:
    """Return the arrays of a `KMeansTree`. Nodes and words are numbered level by level."""
    rng = np.random.default_rng(seed)
    descriptors = descriptors[rng.permutation(len(descriptors))]  # so any first few are a sample
    begins, sizes = np.array([0]), np.array([len(descriptors)])
    all_centres, all_children = [], []
    node_count, word_count = 1, 0
    for level in range(MAX_LEVELS):
        report(level, MAX_LEVELS)
        centres = np.empty((len(begins), BRANCHES, DIMENSIONS), np.uint8)
        groups = np.zeros((len(begins), BRANCHES), np.int64)
        split = partial(_split_nodes, descriptors, begins, sizes, centres, groups)
        workers.map(split, range(0, len(begins), _NODES_PER_JOB))

        inner = (groups >= MIN_SPLIT) & (groups < sizes[:, None]) & (level + 1 < MAX_LEVELS)
        children = np.empty(groups.shape, np.int32)
        children[inner] = node_count + np.arange(inner.sum())
        children[~inner] = ~(word_count + np.arange((~inner).sum()))
        node_count, word_count = node_count + inner.sum(), word_count + (~inner).sum()
        all_centres.append(centres)
        all_children.append(children)
        begins, sizes = (begins[:, None] + groups.cumsum(axis=1) - groups)[inner], groups[inner]
    report(MAX_LEVELS, MAX_LEVELS)
    return {"centres": np.concatenate(all_centres), "children": np.concatenate(all_children)}


@kernel
def fit_centres(members: np.ndarray, centres: np.ndarray) -> None:
    """Run Lloyd's iterations from the first members. A centre that attracts none stays put."""
    for branch in range(BRANCHES):
        first = load(members, branch % len(members) * DIMENSIONS, DIMENSIONS)
        store(centres, branch * DIMENSIONS, first)
    for _ in range(_ITERATIONS):
        sums = np.zeros((BRANCHES, DIMENSIONS), np.int32)
        counts = np.zeros(BRANCHES, np.int32)
        for index in range(len(members)):
            branch = nearest_centre(centres, 0, members, index)
            member = to_int32(load(members, index * DIMENSIONS, DIMENSIONS))
            store(sums, branch * DIMENSIONS, load(sums, branch * DIMENSIONS, DIMENSIONS) + member)
            counts[branch] += 1
        moved = False
        for branch in range(BRANCHES):
            for dimension in range(DIMENSIONS if counts[branch] else 0):
                mean = np.uint8(sums[branch, dimension] / counts[branch] + 0.5)
                moved |= mean != centres[branch, dimension]
                centres[branch, dimension] = mean
        if not moved:
            break


@kernel
def _split_nodes(
    descriptors: np.ndarray,
    begins: np.ndarray,
    sizes: np.ndarray,
    centres: np.ndarray,
    groups: np.ndarray,
    first: int,
) -> None:
    """Fit each node's centres, sort its members by branch, and count them in `groups`."""
    for node in range(first, min(first + _NODES_PER_JOB, len(begins))):
        members = descriptors[begins[node] : begins[node] + sizes[node]]
        fit_centres(members[:_MAX_FITTED], centres[node])
        branches = np.empty(len(members), np.uint8)
        unsorted = np.empty((len(members), DIMENSIONS), np.uint8)
        for index in range(len(members)):
            branches[index] = nearest_centre(centres, node, members, index)
            groups[node, branches[index]] += 1
            store(unsorted, index * DIMENSIONS, load(members, index * DIMENSIONS, DIMENSIONS))
        places = np.zeros(BRANCHES, np.int64)
        for branch in range(1, BRANCHES):
            places[branch] = places[branch - 1] + groups[node, branch - 1]
        for index in range(len(members)):
            member = load(unsorted, index * DIMENSIONS, DIMENSIONS)
            store(members, places[branches[index]] * DIMENSIONS, member)
            places[branches[index]] += 1
