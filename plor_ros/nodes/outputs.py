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
from plor_ros.nodes.messages import image_message, jpeg_message
from plor_ros.segmenter import Result
from plor_ros.vision.drawing import Palette


class SegmentationOutputs:
    def __init__(self, node: Node, camera: str) -> None:
        self._node = node
        self._publishers: dict[str, Publisher] = {
            name: node.create_publisher(
                Image, camera_topic(camera, f"segmentation/{name}"), qos.STREAM
            )
            for name in ("mask", "confidence", "color", "overlay")
        }
        self._publishers["jpeg"] = node.create_publisher(
            CompressedImage,
            compressed_topic(node, camera_topic(camera, "segmentation/overlay")),
            qos.STREAM,
        )

    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, header: Header, frame: np.ndarray, result: Result, palette: Palette) -> None:
        overlay = cache(lambda: palette.overlay(frame, result.labels))
        # What steers a robot goes first, and pictures for people after it.
        builders: dict[str, Callable[[], Any]] = {
            "mask": lambda: image_message(result.labels, header),
            "confidence": lambda: image_message(result.confidence, header),
            "color": lambda: image_message(palette.color(result.labels), header),
            "overlay": lambda: image_message(overlay(), header),
            "jpeg": lambda: jpeg_message(overlay(), header),
        }
        for name, build in builders.items():
            if self._publishers[name].get_subscription_count():
                self._publishers[name].publish(build())

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
