"""classifier_node: camera frames in, the probability of each class out."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from plor_ros.categorize.categorizer import Categorizer
from plor_ros.errors import InputError
from plor_ros.limits import UNKNOWN
from plor_ros.nodes import qos
from plor_ros.nodes.camera import camera_names, camera_topic
from plor_ros.nodes.class_info import vision_msgs
from plor_ros.nodes.diagnostics import publish_diagnostics
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.newest import NewestWins
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.nodes.stream import STREAM_SETTINGS, CameraStream

SETTINGS = (
    Setting("model", "", "The model file, from `plor categorize train`.", live=True),
    *STREAM_SETTINGS,
)


class ClassifierNode(Node):
    def __init__(self) -> None:
        super().__init__("classifier")
        self._settings = Settings(self, SETTINGS, self._change_settings)
        self._open(self._settings["model"])
        self._latest: dict[str, str] = {}
        self._worker = NewestWins("classifier")
        if vision_msgs is None:
            self.get_logger().warning(
                "vision_msgs is not installed, so the class is only on /diagnostics"
            )
        self._streams = {camera: self._follow(camera) for camera in camera_names(self._settings)}
        publish_diagnostics(self, self._reports)

    def destroy_node(self) -> None:
        for stream in self._streams.values():
            stream.close()
        self._worker.close()
        super().destroy_node()

    def _open(self, path: str) -> None:
        if not path:
            raise InputError("set the parameter model to a file from `plor categorize train`")
        categorizer = Categorizer.load(os.path.expanduser(path))
        categorizer.warm_up()
        self._categorizer = categorizer
        self.get_logger().info(f"running {path}: {', '.join(categorizer.classes)}")

    def _change_settings(self, values: Mapping[str, Any], names: set[str]) -> None:
        if "model" in names:
            self._open(values["model"])

    def _follow(self, camera: str) -> CameraStream:
        publisher = vision_msgs and self.create_publisher(
            vision_msgs.Classification, camera_topic(camera, "classification"), qos.STREAM
        )

        def wanted() -> bool:
            return publisher is None or publisher.get_subscription_count() > 0

        answer = partial(self._answer, camera, publisher)
        return CameraStream(self, camera, self._settings, self._worker, wanted, answer)

    def _answer(
        self, camera: str, publisher: Publisher | None, frame: np.ndarray, header: Header
    ) -> bool:
        categorizer = self._categorizer
        category = categorizer.categorize(frame)
        self._latest[camera] = category.name
        if publisher is not None:
            scores = list(zip(categorizer.classes, category.probabilities.tolist(), strict=True))
            if category.label == UNKNOWN:
                scores.append((category.name, 1.0))
            results = [
                vision_msgs.ObjectHypothesis(class_id=name, score=score)
                for name, score in sorted(scores, key=lambda each: -each[1])
            ]
            publisher.publish(vision_msgs.Classification(header=header, results=results))
        return True

    def _reports(self) -> dict[str, Report]:
        model = {"model": self._settings["model"], "classes": ", ".join(self._categorizer.classes)}
        reports = {"": Report(Level.OK, "loaded", model)}
        for camera, stream in self._streams.items():
            report = stream.report()
            values = {**report.values, "last_class": self._latest.get(camera, "")}
            reports[camera or "camera"] = report._replace(values=values)
        return reports
