"""Trees as a model holds them, for frames of any size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.pipeline import checked_array, checked_integer, checked_number
from plor_ros.vision.robot.pyramid import REACH, STRIDES, plane_count
from plor_ros.vision.robot.trees import (
    BATCH,
    DEPTH,
    LANES,
    LEAVES,
    MAX_TREES,
    MAX_WEIGHT,
    Votes,
    packed_table,
    unpacked_table,
)
from plor_ros.vision.simd import aligned_zeros


@dataclass(eq=False)
class Forest:
    stride: int  # pixels along a cell's side
    reads: np.ndarray  # (tree, level, 2, 3) int16: plane, rows down, columns right
    thresholds: np.ndarray  # (tree, level) int8
    votes: Votes
    classes: int  # how many lanes of the votes are in use
    share: float = 1.0  # of the cells, the most doubtful first, that it looks at

    @classmethod
    def empty(
        cls, stride: int, trees: int, classes: int, unit: float, share: float = 1
    ) -> "Forest":
        reads = np.zeros((trees, DEPTH, 2, 3), np.int16)
        votes = Votes(packed_table(np.zeros((trees, LEAVES, classes), np.int8)), unit)
        return cls(stride, reads, np.zeros((trees, DEPTH), np.int8), votes, classes, float(share))

    @classmethod
    def from_file(
        cls, name: str, settings: Any, arrays: Mapping[str, np.ndarray], context_classes: int
    ) -> "Forest":
        """Check everything that kernels take on trust."""
        if not isinstance(settings, dict):
            raise InputError(f"{name} has no settings")
        stride = checked_integer(settings, "stride", min(STRIDES), max(STRIDES))
        weights = checked_array(arrays, f"{name}/weights", np.int8, (None, LEAVES, None))
        trees, _, classes = weights.shape
        reads = checked_array(arrays, f"{name}/reads", np.int16, (trees, DEPTH, 2, 3))
        thresholds = checked_array(arrays, f"{name}/thresholds", np.int8, (trees, DEPTH))
        if stride not in STRIDES or trees % BATCH or not 0 < trees <= MAX_TREES or not classes:
            raise InputError(f"{name} cannot be {trees} trees of {classes} classes at {stride} px")
        planes, shifts = reads[..., 0], reads[..., 1:]
        if planes.min() < 0 or planes.max() >= plane_count(stride, context_classes):
            raise InputError(f"{name} reads a plane that does not exist")
        if shifts.min() < -REACH or shifts.max() > REACH:
            raise InputError(f"{name} looks further than {REACH} cells")
        if weights.min() < -MAX_WEIGHT or weights.max() > MAX_WEIGHT:
            raise InputError(f"{name} has weights beyond {MAX_WEIGHT}")
        votes = Votes(packed_table(weights), checked_number(settings, "unit", 0, 1))
        share = checked_number(settings, "share", 0, 1)
        return cls(stride, reads, thresholds, votes, classes, share)

    def to_file(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"stride": self.stride, "share": self.share, "unit": self.votes.unit}
        return settings, {
            f"{name}/reads": self.reads,
            f"{name}/thresholds": self.thresholds,
            f"{name}/weights": unpacked_table(self.votes.table, self.classes),
        }

    def subset(self, trees: np.ndarray, gain: float = 1.0) -> "Forest":
        """Return a copy with only these trees, whose votes count `gain` times."""
        table = aligned_zeros((len(self.votes.table), len(trees), LEAVES, LANES), np.int8)
        self.votes.table.take(trees, axis=1, out=table, mode="clip")
        votes = Votes(table, self.votes.unit * gain)
        return replace(
            self, reads=self.reads[trees], thresholds=self.thresholds[trees], votes=votes
        )

    def __len__(self) -> int:
        return len(self.reads)
