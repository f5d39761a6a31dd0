"""Strokes for the synthetic scenes, and a trainer as its ROS interface shows it."""

import cv2
import numpy as np
from synthetic import CLASSES, scene

from plor_ros.vision.strokes import Shape, Stroke

FRAME, TRUTH = scene(100)


def stroke_on(class_id, truth=TRUTH):
    """Return a short line through the middle of a class."""
    inside = np.pad(truth == class_id, 1).astype(np.uint8)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(inside, cv2.DIST_L2, 3))[3]
    return Stroke(Shape.LINE, np.array([(x - 9.0, y - 9.0), (x + 7.0, y + 7.0)]), 9.0)


def strokes_of_each_class(truth=TRUTH):
    return [(name, stroke_on(class_id, truth)) for class_id, name in enumerate(CLASSES)]


class Statuses:
    """Follows trainer/status."""

    def __init__(self, ros):
        from diagnostic_msgs.msg import DiagnosticStatus

        from plor_ros.nodes import qos

        self._ros = ros
        self.messages = ros.listen(DiagnosticStatus, "trainer/status", qos.LATCHED)

    def wait(self, condition=lambda status: True):
        from plor_ros.nodes.teaching_messages import status_from_message

        def newest():
            status = self.messages and status_from_message(self.messages[-1])
            return status and condition(status) and status

        return self._ros.wait_for(newest, "the trainer's status")
