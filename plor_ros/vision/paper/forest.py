"""The extremely randomized forest (section 2.2) as a codebook: each tree's leaf is a word.

Trees are stored complete, so a walk takes no branch and follows no pointer. Node 1 is the root,
and node n leads to 2n + 1 if descriptor[dimension] > threshold, else to 2n. Below a node that was
not split, every threshold is 255.
"""

from collections.abc import Mapping

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.paper.descriptors import DIMENSIONS
from plor_ros.vision.pipeline import checked_array
from plor_ros.vision.simd import load_scalar

MAX_TREES = 64  # a window's votes then fit in 31 bits
MAX_DEPTH = 20
_ABREAST = 8


class Forest:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """`splits` is (trees, 2 ** depth, 2) uint8: each node's dimension and threshold."""
        self.splits = checked_array(arrays, "splits", np.uint8, (None, None, 2))
        trees, leaves, _ = self.splits.shape
        self._depth = leaves.bit_length() - 1
        if not (1 <= trees <= MAX_TREES and 1 <= self._depth <= MAX_DEPTH):
            raise InputError(f"a forest has 1 to {MAX_TREES} trees, 1 to {MAX_DEPTH} levels deep")
        if leaves != 1 << self._depth:
            raise InputError("the forest's trees are not complete")
        if self.splits[..., 0].max() >= DIMENSIONS:
            raise InputError("a tree tests a dimension that descriptors do not have")
        self.words_per_descriptor = trees
        self.word_count = trees * leaves

    def look_up(self, descriptors: np.ndarray) -> np.ndarray:
        """Return (n, trees) int32 words for (n, 32) uint8 descriptors."""
        words = np.empty((len(descriptors), len(self.splits)), np.int32)
        _walk(self.splits, self._depth, descriptors, words)
        return words


@inline
def _child(tree: np.ndarray, node: int, descriptors: np.ndarray, at: int) -> int:
    value = load_scalar(descriptors, at + load_scalar(tree, 2 * node))
    return node + node + (value > load_scalar(tree, 2 * node + 1))


@kernel
def _walk(splits: np.ndarray, depth: int, descriptors: np.ndarray, words: np.ndarray) -> None:
    """Eight walks advance together in registers, so that their loads overlap."""
    count = len(descriptors)
    whole = count - count % _ABREAST
    for index in range(len(splits)):
        tree = splits[index]
        to_word = (index - 1) << depth
        for first in range(0, whole, _ABREAST):
            block = descriptors[first:]
            a = b = c = d = e = f = g = h = 1
            for _ in range(depth):
                a = _child(tree, a, block, 0)
                b = _child(tree, b, block, DIMENSIONS)
                c = _child(tree, c, block, 2 * DIMENSIONS)
                d = _child(tree, d, block, 3 * DIMENSIONS)
                e = _child(tree, e, block, 4 * DIMENSIONS)
                f = _child(tree, f, block, 5 * DIMENSIONS)
                g = _child(tree, g, block, 6 * DIMENSIONS)
                h = _child(tree, h, block, 7 * DIMENSIONS)
            leaves = a, b, c, d, e, f, g, h
            for walk in range(_ABREAST):
                words[np.uint64(first + walk), index] = leaves[walk] + to_word
        for last in range(whole, count):
            node = 1
            for _ in range(depth):
                node = _child(tree, node, descriptors, last * DIMENSIONS)
            words[last, index] = node + to_word
