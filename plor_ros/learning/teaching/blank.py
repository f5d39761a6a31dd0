"""Models that know nothing, and a picture of nothing."""

from dataclasses import replace

import cv2
import numpy as np

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import SEGMENTATION, Model
from plor_ros.vision.robot.blindness import MIN_DETAIL
from plor_ros.vision.robot.calibration import SURPRISE_STRIDE, Calibration
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.pyramid import STRIDES
from plor_ros.vision.robot.scale import Size
from plor_ros.vision.robot.taught import Table
from plor_ros.vision.robot.trees import BATCH

_PRIOR = np.zeros(2, np.float32)


def blank_model() -> Model:
    """Return a `robot` model that runs every kernel, to compile them before a real one comes."""
    stages = [Forest.empty(stride, BATCH, 2, unit=0.0, share=0.5) for stride in STRIDES]
    surprise = Forest.empty(SURPRISE_STRIDE, BATCH, 2, unit=0.0)
    calibration = Calibration(surprise, np.zeros((2, 2), np.float32), np.zeros(2, np.float32))
    model = unnamed_model(RobotModel((160, 120), _PRIOR, stages, calibration=calibration))
    settings, arrays = Table(stages, _PRIOR).to_file("taught")
    return replace(
        model, settings={**model.settings, **settings}, arrays={**model.arrays, **arrays}
    )


def least_model(size: Size) -> Model:
    """Return the cheapest `robot` model, for a taught table to be added to. Its scores are 0."""
    stage = Forest.empty(CELL, BATCH, 2, unit=0.0)
    return unnamed_model(RobotModel(size, _PRIOR, [stage], MIN_DETAIL))


def unnamed_model(stages: RobotModel) -> Model:
    count = len(stages.prior)
    names = tuple(map(str, range(count)))
    return Model(SEGMENTATION, "robot", names, default_colors(count), *stages.to_file())


def sample_picture(size: Size) -> np.ndarray:
    """Return a BGR picture with patches and grain of every scale, as real scenes have."""
    rng = np.random.default_rng(0)
    picture = np.full((size[1], size[0], 3), 110, np.float32)
    for side in (2, 4, 8, 16, 32, 64, 128):
        patches = rng.laplace(0, 1, (side, side, 1)) + rng.laplace(0, 0.25, (side, side, 3))
        picture += cv2.resize(patches * 28 / side**0.5, size, interpolation=cv2.INTER_NEAREST)
    return picture.clip(0, 255).astype(np.uint8)
