"""A `robot` model's parts, to and from a model file's settings and arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.pipeline import checked_array, checked_integer, checked_number
from plor_ros.vision.robot.calibration import Calibration
from plor_ros.vision.robot.cascade import Cascade
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.pyramid import first_context_plane
from plor_ros.vision.robot.scale import Size
from plor_ros.vision.workers import Workers

MAX_STAGES = 16
MAX_SIDE = 2048
ABSENT = -1000.0  # the prior of a class with no examples: no sum of weights overcomes it


@dataclass(eq=False)
class RobotModel:
    size: Size  # the scale that it learnt at
    prior: np.ndarray  # (class,) float32: the scores that the first stage starts from
    stages: list[Forest]
    min_detail: float = 0.0  # a frame with less is taken for a covered or dazzled camera
    calibration: Calibration | None = None

    @classmethod
    def from_file(
        cls, class_count: int, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "RobotModel":
        width = checked_integer(settings, "width", 32, MAX_SIDE)
        height = checked_integer(settings, "height", 32, MAX_SIDE)
        prior = checked_array(arrays, "prior", np.float32, (class_count,))
        if np.abs(prior).max() > -ABSENT:
            raise InputError("a class's prior is out of range")
        listed = settings.get("stages")
        if not isinstance(listed, list) or not 1 <= len(listed) <= MAX_STAGES:
            raise InputError(f"a model has 1 to {MAX_STAGES} stages")
        stages = [
            Forest.from_file(f"stage{number}", each, arrays, len(prior))
            for number, each in enumerate(listed)
        ]
        _check_order(stages, len(prior))
        min_detail = checked_number(settings, "min_detail", 0, 1)
        calibration = None
        if "surprise" in settings:
            calibration = Calibration.from_file(len(prior), settings, arrays)
        return cls((width, height), prior, stages, min_detail, calibration)

    def cascade(self, size: Size, workers: Workers) -> Cascade:
        return Cascade(self.prior, self.stages, size, workers, calibration=self.calibration)

    def to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"prior": self.prior}
        listed = []
        for number, stage in enumerate(self.stages):
            stage_settings, stage_arrays = stage.to_file(f"stage{number}")
            listed.append(stage_settings)
            arrays.update(stage_arrays)
        width, height = self.size
        settings = {
            "width": width,
            "height": height,
            "stages": listed,
            "min_detail": self.min_detail,
        }
        if self.calibration:
            more_settings, more_arrays = self.calibration.to_file()
            return settings | more_settings, arrays | more_arrays
        return settings, arrays


def _check_order(stages: list[Forest], classes: int) -> None:
    strides = [stage.stride for stage in stages]
    if strides[-1] != CELL or any(a not in (b // 2, b, 2 * b) for a, b in pairwise(strides)):
        raise InputError(
            f"stages must halve or double their grid, and end at {CELL} px, not go {strides}"
        )
    if any(stage.classes != classes for stage in stages):
        raise InputError(f"every stage needs weights for {classes} classes")
    if stages[0].reads[..., 0].max() >= first_context_plane(strides[0]):
        raise InputError("the first stage reads scores that do not exist yet")
