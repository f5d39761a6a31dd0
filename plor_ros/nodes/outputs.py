"""The per-frame topics of one camera. Each is built only while someone subscribes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from plor_ros.nodes import qos
from plor_ros.nodes.camera import camera_topic, compressed_topic
from plor_ros.nodes.class_info import vision_msgs
from plor_ros.nodes.detections import DetectionMessages
from plor_ros.nodes.health import MaskHealth, Report, worst
from plor_ros.nodes.messages import ReusedImage, image_message, jpeg_message, nanoseconds
from plor_ros.nodes.model_source import RunningModel
from plor_ros.nodes.obstacles import Obstacles
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.segmenter import Result

HEALTH_SETTINGS = (
    Setting(
        "max_unknown",
        0.5,
        "The share of a mask that may be unknown before diagnostics report an error.",
        limits=(0, 1),
        live=True,
    ),
    Setting(
        "max_mask_age",
        0.0,
        "Seconds that the latest mask's stamp may be off the clock before an error. 0 allows any.",
        limits=(0, 3600),
        live=True,
    ),
)


class SegmentationOutputs:
    def __init__(self, node: Node, camera: str, settings: Settings) -> None:
        self._node = node
        self._settings = settings
        self._health = MaskHealth()
        self._obstacles = Obstacles(node, camera, settings)
        self._publishers: dict[str, Publisher] = {
            name: qos.advertise(node, Image, camera_topic(camera, f"segmentation/{name}"))
            for name in ("mask", "confidence", "color", "overlay")
        }
        self._publishers["jpeg"] = qos.advertise(
            node,
            CompressedImage,
            compressed_topic(node, camera_topic(camera, "segmentation/overlay")),
        )
        self._mask, self._confidence = ReusedImage(), ReusedImage()
        self._detections = DetectionMessages()
        if vision_msgs is not None:
            self._publishers["detections"] = qos.advertise(
                node, vision_msgs.Detection2DArray, camera_topic(camera, "segmentation/detections")
            )

    def wanted(self) -> bool:
        publishers = self._publishers.values()
        return any(each.get_subscription_count() for each in publishers) or self._obstacles.wanted()

    def activate(self) -> None:
        self._health.unwanted()
        self._obstacles.check()

    def deactivate(self) -> None:
        self._obstacles.rest()

    def report(self) -> Report:
        settings = self._settings
        if not self.wanted():
            self._health.unwanted()
        timeout = settings["frame_timeout"] + (settings["max_rate"] and 1 / settings["max_rate"])
        now = self._node.get_clock().now().nanoseconds
        masks = self._health.report(timeout, settings["max_unknown"], settings["max_mask_age"], now)
        return worst(masks, self._obstacles.check())

    def publish(
        self, header: Header, frame: np.ndarray, result: Result, model: RunningModel
    ) -> None:
        palette = model.palette
        if self._obstacles.wanted():
            self._obstacles.publish(header, result.labels, model.segmenter.classes)
        overlay = cache(lambda: palette.overlay(frame, result.labels))
        # What steers a robot goes first, and pictures for people after it.
        builders: dict[str, Callable[[], Any]] = {
            "mask": lambda: self._mask(result.labels, header),
            "confidence": lambda: self._confidence(result.confidence, header),
            "detections": lambda: self._boxes(header, result, model.segmenter.classes),
            "color": lambda: image_message(palette.color(result.labels), header),
            "overlay": lambda: image_message(overlay(), header),
            "jpeg": lambda: jpeg_message(overlay(), header),
        }
        for name, build in builders.items():
            if name in self._publishers and self._publishers[name].get_subscription_count():
                self._publishers[name].publish(build())
        self._health.published(result.labels, nanoseconds(header.stamp))

    def _boxes(self, header: Header, result: Result, classes: list[str]) -> Any:
        """A class that the model lacks is passed over, as it may yet be taught."""
        asked = [name for name in self._settings["box_classes"] if name]
        names = [name for name in asked if name in classes] if asked else classes
        if lacking := sorted(set(asked) - set(classes)):
            self._node.get_logger().warning(
                f"box_classes: the model has no {', '.join(lacking)}", throttle_duration_sec=30
            )
        found = result.boxes(*names, min_area=self._settings["min_box_area"]) if names else []
        return self._detections.message(header, found)

    def close(self) -> None:
        self._obstacles.close()
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
