"""The right pupil for each way of starting: from nothing, from a model, or from rebuilt stages."""

import numpy as np

from plor_ros.io.model_file import Model
from plor_ros.learning.teaching.paper_base import PaperBase
from plor_ros.learning.teaching.pupil import Pupil
from plor_ros.learning.teaching.regimes import CORRECTING, FROM_NOTHING, PAPER, REBUILT
from plor_ros.learning.teaching.robot_base import RobotBase, read_stages
from plor_ros.learning.teaching.robot_table import from_nothing, untaught, with_any_table
from plor_ros.vision.robot.model import ABSENT
from plor_ros.vision.robot.taught import known_classes


def first_pupil(start: Model | None, image: np.ndarray, rng: np.random.Generator) -> Pupil:
    """With no starting model, the trees are drawn to suit `image`."""
    if start is None:
        return Pupil(RobotBase(from_nothing(image, rng)), FROM_NOTHING, rng)
    return starting_pupil(start, rng)


def starting_pupil(start: Model, rng: np.random.Generator) -> Pupil:
    if start.preset == "robot":
        return Pupil(RobotBase(with_any_table(start, rng)), CORRECTING, rng)
    return Pupil(PaperBase(start), PAPER, rng)


def rebuilt_pupil(model: Model, rng: np.random.Generator) -> Pupil:
    """Its stages were trained on the very frames that it will be shown, so it needs no memory."""
    return Pupil(RobotBase(untaught(with_any_table(model, rng))), REBUILT, rng)


def resumed_pupil(
    start: Model | None, latest: Model | None, rng: np.random.Generator
) -> Pupil | None:
    if start is not None:
        return starting_pupil(start, rng)
    if latest is not None and latest.preset == "robot" and known_classes(read_stages(latest)):
        return rebuilt_pupil(latest, rng)
    return None


def present_classes(pupil: Pupil, class_count: int, has_start: bool) -> np.ndarray:
    """Return whether each class has examples: labels, or the starting model's training data.

    The result is longer than `class_count` if a label's id is.
    """
    labelled = list(pupil.labelled_classes())
    present = np.zeros(max(class_count, max(labelled, default=0) + 1), bool)
    present[labelled] = True
    if has_start:
        present[: len(pupil.base.bias)] |= pupil.base.bias > ABSENT
    return present
