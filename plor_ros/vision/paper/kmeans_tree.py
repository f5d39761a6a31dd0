"""Hierarchical k-means (section 2.2) as a codebook: only leaves are words, with no TF-IDF."""

from collections.abc import Mapping

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.paper.descriptors import DIMENSIONS
from plor_ros.vision.pipeline import checked_array
from plor_ros.vision.simd import evens, lane_sum, load, load_scalar, odds, to_int16, to_int32

BRANCHES = 10
MAX_LEVELS = 6


class KMeansTree:
    words_per_descriptor = 1

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Node 0 is the root. In `children`, n >= 0 is a node and n < 0 is the word ~n."""
        self.centres = checked_array(arrays, "centres", np.uint8, (None, BRANCHES, DIMENSIONS))
        self.children = checked_array(arrays, "children", np.int32, (len(self.centres), BRANCHES))
        reached = np.zeros(1, np.int32)
        for _ in range(MAX_LEVELS):
            if (reached >= len(self.children)).any():
                raise InputError("the k-means tree leads to a node that it does not have")
            following = self.children[reached]
            reached = following[following >= 0]
        if len(reached):
            raise InputError(f"the k-means tree is more than {MAX_LEVELS} levels deep")
        self.word_count = -int(self.children.min())

    def look_up(self, descriptors: np.ndarray) -> np.ndarray:
        """Return (n, 1) int32 words for (n, 32) uint8 descriptors."""
        nodes = np.zeros(len(descriptors), np.int32)
        _descend(self.centres, self.children, descriptors, nodes)
        return ~nodes[:, None]


@inline
def nearest_centre(centres: np.ndarray, node: int, descriptors: np.ndarray, index: int) -> int:
    """Return the node's branch at the least Euclidean distance; the first of equals."""
    descriptor = to_int16(load(descriptors, index * DIMENSIONS, DIMENSIONS))
    best = 1 << 30
    for branch in range(BRANCHES):
        centre = to_int16(load(centres, (node * BRANCHES + branch) * DIMENSIONS, DIMENSIONS))
        difference = to_int32(descriptor - centre)
        squares = difference * difference
        # Adding neighbours first lets LLVM use its 16-bit multiply-add.
        best = min(best, lane_sum(evens(squares) + odds(squares)) * 16 + branch)
    return best & 15


@kernel
def _descend(
    centres: np.ndarray, children: np.ndarray, descriptors: np.ndarray, nodes: np.ndarray
) -> None:
    """All descriptors take one level at a time, so that their cache misses overlap."""
    for _ in range(MAX_LEVELS):
        for index in range(len(nodes)):
            node = nodes[index]
            if node >= 0:
                branch = nearest_centre(centres, node, descriptors, index)
                nodes[index] = load_scalar(children, node * BRANCHES + branch)
