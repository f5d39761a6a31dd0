"""Tell a scene from a covered lens or a blown-out frame, which trees would label all the same."""

import cv2
import numpy as np

from plor_ros.vision.robot.scale import halved

MIN_DETAIL = 0.05  # the most that is ever asked of a frame
_EDGE = 12  # of the Laplacian on 8 px cells, where sensor noise has averaged out
_NEARLY_BLACK, _NEARLY_WHITE = 16, 240


def detail(cell_grey: np.ndarray) -> float:
    """Return the share of the frame that differs from its surroundings by more than shading."""
    curvature = cv2.Laplacian(halved(cell_grey), cv2.CV_16S)
    return np.count_nonzero(np.abs(curvature) > _EDGE) / curvature.size


def detail_to_ask_for(training_details: list[float]) -> float:
    """A model that was taught on plain scenes, such as a bare floor, must accept them."""
    return min(MIN_DETAIL, 0.25 * float(np.percentile(training_details, 10)))


def is_blind(cell_grey: np.ndarray, min_detail: float) -> bool:
    found = detail(cell_grey)
    return found < min_detail or (
        not found and not _NEARLY_BLACK < cell_grey.mean() < _NEARLY_WHITE
    )
