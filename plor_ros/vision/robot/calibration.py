"""The last word on a frame's scores: a bias for each class, then cooling, for honest probabilities.

All scores are cooled by a temperature, and further where a cell is unlike what it is called.
A cell's surprise for a class is the sum, over some trees, of how rare its words were among that
class's training cells. Cooling only scales a cell's scores, so its winner stays.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.kernel import kernel
from plor_ros.vision.pipeline import checked_array, checked_number
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.grids import blur
from plor_ros.vision.robot.scores import ranking_key
from plor_ros.vision.simd import clip, full, interleave, load, maximum, store, to_float, to_int32

SURPRISE_STRIDE = 8
MAX_TEMPERATURE = 8.0


@dataclass(eq=False)
class Calibration:
    surprise: Forest
    # (class, 2) float32: the surprise that is still usual, and how much each unit beyond it cools
    limits: np.ndarray
    bias: np.ndarray  # (class,) float32
    temperature: float = 1.0

    @classmethod
    def from_file(
        cls, classes: int, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "Calibration":
        surprise = Forest.from_file("surprise", settings["surprise"], arrays, classes)
        if surprise.stride != SURPRISE_STRIDE or surprise.classes != classes:
            raise InputError(f"surprise needs {classes} classes at {SURPRISE_STRIDE} px")
        limits = checked_array(arrays, "surprise/limits", np.float32, (classes, 2))
        bias = checked_array(arrays, "bias", np.float32, (classes,))
        if np.abs(limits).max() > 1e6 or np.abs(bias).max() > 100:
            raise InputError("the calibration is out of range")
        temperature = checked_number(settings, "temperature", 1, MAX_TEMPERATURE)
        return cls(surprise, limits, bias, temperature)

    def to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, arrays = self.surprise.to_file("surprise")
        arrays |= {"surprise/limits": self.limits, "bias": self.bias}
        return {"surprise": settings, "temperature": self.temperature}, arrays

    def apply(self, scores: np.ndarray, surprise: np.ndarray, columns: int) -> None:
        """Adjust the 4 px stack of scores in place, given the votes of `self.surprise`."""
        blur(surprise, surprise, columns // 2, 1)
        cool(scores, surprise, self.limits, self.bias, self.temperature, columns)


@kernel
def cool(
    scores: np.ndarray,
    surprise: np.ndarray,
    limits: np.ndarray,
    bias: np.ndarray,
    temperature: float,
    columns: int,
) -> None:
    """Add the bias, and divide by temperature x (1 + the winner's excess of surprise, up to 16).

    The excess rides in the ranking key, in sixteenths, so the winner's needs no look-up.
    """
    classes, rows, pitch = scores.shape
    _, half_rows, half_pitch = surprise.shape
    area = rows * pitch
    for row in range(rows):
        for col in range(0, columns, 16):
            cell = row * pitch + col
            key = full(np.int32(-(2**31)), 16)
            for class_id in range(classes):
                at = (class_id * half_rows + (row >> 1)) * half_pitch + (col >> 1)
                excess = (load(surprise, at, 8) - limits[class_id, 0]) * limits[class_id, 1]
                tag = to_int32(clip(excess * 16.0, 0.0, 255.0))
                score = load(scores, class_id * area + cell, 16) + bias[class_id]
                store(scores, class_id * area + cell, score)
                key = maximum(key, ranking_key(score, interleave(tag, tag)))
            factor = (16 / temperature) / to_float((key & 255) + 16)
            for at in range(cell, classes * area, area):
                store(scores, at, load(scores, at, 16) * factor)
