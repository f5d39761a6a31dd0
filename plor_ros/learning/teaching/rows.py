"""What teaching learns from: rows, each one cell's words and scores, in a pool of fixed size."""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plor_ros.vision.robot.taught import FLOOR
from plor_ros.vision.robot.trees import LANES, group_count

SCORE_UNIT = 0.25
POOL_BYTES = 48 << 20
MACHINE_WEIGHT = 0.3  # of a row labelled by a machine, against one labelled by a person


class Kind(IntEnum):
    FREE = 0
    STROKE = 1  # under a person's stroke, in the frame as it was taken
    LIKE_STROKE = 2  # near one, or in an augmented view
    MACHINE = 3
    UNLABELLED = 4
    MEMORY = 5  # from the starting model's training data
    NEWEST = 6


class Rows(NamedTuple):
    words: np.ndarray  # (row, word) uint8 leaves of a tree each, or int32 words of one codebook
    scores: np.ndarray  # (row, class) int8, in SCORE_UNITs: the base's, without its bias
    labels: np.ndarray  # (row,) uint8; UNKNOWN where the base's own answer is the target
    kinds: np.ndarray  # (row,) uint8

    def take(self, chosen: np.ndarray) -> "Rows":
        return Rows(*(array.take(chosen, axis=0) for array in self))


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def rounded_scores(scores: np.ndarray) -> np.ndarray:
    return np.rint(scores / SCORE_UNIT).clip(-127, 127).astype(np.int8)


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` ascending indices, evenly spaced along the running weight. Some may repeat."""
    running = np.cumsum(weights, dtype=np.float64)
    if not count or not len(running) or running[-1] <= 0:
        return np.zeros(0, np.intp)
    return running.searchsorted(
        (np.arange(count) + rng.uniform(0.001, 0.999)) * running[-1] / count
    )


class Pool:
    """Rows by owner. When it is full, the owners with most give up rows, so none is lost whole."""

    def __init__(self, like: np.ndarray, classes: int) -> None:
        """`like` has the type and width of the words."""
        capacity = POOL_BYTES // (like.shape[1] * like.itemsize + LANES)
        self.rows = Rows(
            # Written now, so that the memory in use does not creep up while a robot is taught.
            np.full((capacity, like.shape[1]), 0, like.dtype),
            np.zeros((capacity, 0), np.int8),
            np.zeros(capacity, np.uint8),
            np.zeros(capacity, np.uint8),
        )
        self.used = 0  # no row past this has ever been filled
        self._slots: dict[Hashable, np.ndarray] = {}
        self._claims: dict[Hashable, float] = {}
        self.widen(classes)

    def widen(self, classes: int) -> None:
        """Make room for this many classes. Those that the base does not know score -FLOOR."""
        missing = group_count(classes) * LANES - self.rows.scores.shape[1]
        if missing > 0:
            padding = ((0, 0), (0, missing))
            scores = np.pad(self.rows.scores, padding, constant_values=-FLOOR / SCORE_UNIT)
            self.rows = self.rows._replace(scores=scores)

    def put(self, owner: Hashable, rows: Rows, claim: float) -> np.ndarray:
        """Replace an owner's rows, and return their slots. It loses its last rows first.

        Owners share a full pool in proportion to their claims.
        """
        self.remove(owner)
        count = self._make_room(len(rows.labels), claim)
        slots = np.flatnonzero(self.rows.kinds == Kind.FREE)[:count].copy()
        words, scores, labels, kinds = self.rows
        words[slots], labels[slots] = rows.words[:count], rows.labels[:count]
        scores[slots, : rows.scores.shape[1]] = rows.scores[:count]
        kinds[slots] = rows.kinds[:count]
        self._slots[owner], self._claims[owner] = slots, claim
        self.used = max(self.used, int(slots.max(initial=-1)) + 1)
        return slots

    def remove(self, owner: Hashable) -> None:
        if owner in self._slots:
            self.rows.kinds[self._slots.pop(owner)] = Kind.FREE
            del self._claims[owner]

    def _make_room(self, wanted: int, claim: float) -> int:
        """Return how many rows a new owner may have."""
        capacity = len(self.rows.kinds)
        sizes = np.array([*map(len, self._slots.values()), wanted])
        if sizes.sum() <= capacity:
            return wanted
        claims = np.array([*self._claims.values(), claim])
        low, high = 0.0, capacity / claims.min()
        for _ in range(40):
            level = (low + high) / 2
            fits = np.minimum(sizes, np.floor(claims * level)).sum() <= capacity
            low, high = (level, high) if fits else (low, level)
        quotas = np.minimum(sizes, claims * low).astype(int).tolist()
        for (owner, slots), quota in zip(list(self._slots.items()), quotas, strict=False):
            if quota < len(slots):
                self.rows.kinds[slots[quota:]] = Kind.FREE
                self._slots[owner] = slots[:quota].copy()
        return quotas[-1]
