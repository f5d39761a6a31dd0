"""The message of `segmentation/detections`."""

from collections.abc import Sequence
from typing import Any

from std_msgs.msg import Header

from plor_ros.limits import MIN_BOX_AREA
from plor_ros.nodes.class_info import vision_msgs
from plor_ros.nodes.settings import Setting
from plor_ros.vision.boxes import Detection

BOX_SETTINGS = (
    Setting("box_classes", [""], "The classes that get boxes. An empty name: all.", live=True),
    Setting(
        "min_box_area",
        MIN_BOX_AREA,
        "The share of the frame that a region needs for a box.",
        limits=(0, 1),
        live=True,
    ),
)


class DetectionMessages:
    """Refills the same Detection2D objects, since making them takes longer than finding boxes."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def message(self, header: Header, found: Sequence[Detection]) -> Any:
        """Return a Detection2DArray, which lasts until the next call."""
        while len(self._kept) < len(found):
            results = [vision_msgs.ObjectHypothesisWithPose()]
            self._kept.append(vision_msgs.Detection2D(results=results))
        for message, detection in zip(self._kept, found, strict=False):
            box, hypothesis = message.bbox, message.results[0].hypothesis
            message.header = header
            hypothesis.class_id, hypothesis.score = detection.name, detection.score
            box.center.position.x, box.center.position.y = detection.centre
            box.size_x, box.size_y = detection.size
        return vision_msgs.Detection2DArray(header=header, detections=self._kept[: len(found)])
