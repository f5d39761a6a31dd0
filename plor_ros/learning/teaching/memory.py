"""A model's memory of its training data: the words and scores of a few thousand cells.

Replaying it keeps teaching from changing what the model says about them. It holds no pixels, and
its cells are in no order, so no picture can be put back together from it.
"""

from collections.abc import Mapping

import numpy as np

from plor_ros.errors import InputError
from plor_ros.learning.teaching.base import Base
from plor_ros.learning.teaching.rows import Kind, Rows
from plor_ros.limits import UNKNOWN
from plor_ros.vision.pipeline import checked_array

MEMORY_BYTES = 1_800_000
MAX_MEMORY_ROWS = 10_000
_WORDS, _SCORES = "memory/words", "memory/scores"


def memory_size(words: np.ndarray, classes: int) -> int:
    """Return how many rows a memory holds, given some of its (row, word) words."""
    return min(MEMORY_BYTES // (words.shape[1] * words.itemsize + classes), MAX_MEMORY_ROWS)


def memory_arrays(words: np.ndarray, scores: np.ndarray) -> Mapping[str, np.ndarray]:
    return {_WORDS: words, _SCORES: scores}


def read_memory(base: Base) -> Rows:
    """Return the memory in the base's file, which may have none."""
    classes, like = len(base.model.classes), base.no_words
    arrays = {**memory_arrays(like, np.zeros((0, classes), np.int8)), **base.model.arrays}
    words = checked_array(arrays, _WORDS, like.dtype.type, (None, like.shape[1]))
    scores = checked_array(arrays, _SCORES, np.int8, (len(words), classes))
    if words.min(initial=0) < 0 or words.max(initial=0) >= (base.word_step or base.word_count):
        raise InputError("the model's memory holds a word that does not exist")
    count = min(len(words), memory_size(like, classes))
    labels, kinds = np.full(count, UNKNOWN, np.uint8), np.full(count, Kind.MEMORY, np.uint8)
    return Rows(words[:count], scores[:count], labels, kinds)
