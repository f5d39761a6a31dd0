"""A model that costs what a trained one does, for timing where there is nothing to train on."""

import numpy as np

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import SEGMENTATION, Model
from plor_ros.learning.robot.calibrate import SURPRISE_TREES
from plor_ros.learning.robot.candidates import draw_reads
from plor_ros.learning.robot.train import PLANS, UNIT
from plor_ros.vision.robot.calibration import Calibration
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.pyramid import plane_count
from plor_ros.vision.robot.trees import DEPTH, LEAVES, MAX_WEIGHT, Votes, packed_table

_SIZE = 480, 360


def stand_in_model(classes: int = 11) -> Model:
    """Return a `robot` model of the default shape, with random tests. Its labels mean nothing."""
    rng = np.random.default_rng(0)
    stages: list[Forest] = []
    for plan in PLANS:
        forest = Forest.empty(plan.stride, plan.trees, classes, UNIT, plan.share)
        planes = np.arange(1, plane_count(plan.stride, classes if stages else 0))
        reads = draw_reads(plan.trees * DEPTH, planes, plan.reach, rng)
        forest.reads[:] = reads.reshape(forest.reads.shape)
        if plan is max(PLANS, key=lambda each: each.stride):
            # Borders cost time. One coarse tree's votes give about as many as a real scene has.
            weights = np.zeros((plan.trees, LEAVES, classes), np.int8)
            weights[0] = rng.integers(0, MAX_WEIGHT, (4, classes)).repeat(LEAVES // 4, axis=0)
            forest.votes = Votes(packed_table(weights), UNIT)
        stages.append(forest)
    zeros = np.zeros(classes, np.float32)
    surprise = stages[0].subset(np.arange(SURPRISE_TREES))
    calibration = Calibration(surprise, np.zeros((classes, 2), np.float32), zeros)
    settings, arrays = RobotModel(_SIZE, zeros, stages, calibration=calibration).to_file()
    names = tuple(f"class{number}" for number in range(classes))
    return Model(SEGMENTATION, "robot", names, default_colors(classes), settings, arrays)
