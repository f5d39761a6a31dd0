"""A model that knows nothing, and a picture of nothing."""

from collections.abc import Sequence

import cv2
import numpy as np

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import SEGMENTATION, Model
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.pyramid import STRIDES
from plor_ros.vision.robot.scale import Size
from plor_ros.vision.robot.trees import BATCH


def blank_model(size: Size = (160, 120), strides: Sequence[int] = STRIDES) -> Model:
    """Return a `robot` model whose scores are all 0. With every stride, it runs every kernel."""
    stages = [Forest.empty(stride, BATCH, 2, unit=0.0, share=0.5) for stride in strides]
    settings, arrays = RobotModel(size, np.zeros(2, np.float32), stages).to_file()
    return Model(SEGMENTATION, "robot", ("0", "1"), default_colors(2), settings, arrays)


def sample_picture(size: Size) -> np.ndarray:
    """Return a BGR picture with patches and grain of every scale, as real scenes have."""
    rng = np.random.default_rng(0)
    picture = np.full((size[1], size[0], 3), 110, np.float32)
    for side in (2, 4, 8, 16, 32, 64, 128):
        patches = rng.laplace(0, 1, (side, side, 1)) + rng.laplace(0, 0.25, (side, side, 3))
        picture += cv2.resize(patches * 28 / side**0.5, size, interpolation=cv2.INTER_NEAREST)
    return picture.clip(0, 255).astype(np.uint8)
