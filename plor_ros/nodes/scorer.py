"""scorer_node: accuracy, drops and latency of the masks that come back over DDS."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import String

from plor_ros.errors import InputError
from plor_ros.evaluation.live import LiveScore
from plor_ros.io.atomic import write_atomically
from plor_ros.io.class_files import class_names, classes_of_label_info, read_classes
from plor_ros.io.encodings import mask_from_message
from plor_ros.io.model_file import load_model
from plor_ros.io.outputs import check_output_file
from plor_ros.nodes import qos
from plor_ros.nodes.camera import CAMERA_SETTINGS, CameraMessage, CameraSubscription
from plor_ros.nodes.class_info import vision_msgs
from plor_ros.nodes.diagnostics import publish_diagnostics, steady_timer
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.messages import nanoseconds
from plor_ros.nodes.playback import TRUTH_TOPIC
from plor_ros.nodes.settings import Setting, Settings

SETTINGS = (
    Setting("model", "", "The model file, for its class names. Empty: segmentation/label_info."),
    Setting(
        "classes", "", "A classes.txt that names the truth's ids. Empty: ground_truth/classes."
    ),
    Setting("output", "", "A .json file for the figures, written when the node ends."),
    Setting("exit_at_end", True, "Exit once the camera has played and gone."),
    *(setting for setting in CAMERA_SETTINGS if setting.name == "image_transport"),
)

_MASK_TOPIC = "segmentation/mask"
_LAST_MASK_PATIENCE = 2.0  # seconds of silence, after the camera has gone


class ScorerNode(Node):
    def __init__(self) -> None:
        super().__init__("scorer")
        settings = Settings(self, SETTINGS)
        model, classes, self._output = (
            Path(settings[name]).expanduser() if settings[name] else None
            for name in ("model", "classes", "output")
        )
        if self._output:
            if self._output.suffix != ".json":  # so that it is no part of the bag being played
                raise InputError(f"{self._output}: the parameter output must end in .json")
            check_output_file(self._output, [path for path in (model, classes) if path])
        self._score = LiveScore()
        self._last_heard = time.monotonic()
        self._transport = settings["image_transport"]
        self._camera: CameraSubscription | None = None
        self._find_names(model, classes)
        self.create_subscription(Image, _MASK_TOPIC, self._hear_mask, qos.STREAM)
        CameraSubscription(self, "", "raw", self._hear_truth, TRUTH_TOPIC)
        self._until_masks = steady_timer(self, 0.05, self._watch_camera_once_masks_can_come)
        publish_diagnostics(self, self._reports)
        if settings["exit_at_end"]:
            steady_timer(self, 0.2, self._exit_if_over)

    def destroy_node(self) -> None:
        figures = self._score.as_json()
        self.get_logger().info(", ".join(f"{k}: {v}" for k, v in _headlines(figures).items()))
        if self._output and self._score.played:
            try:
                self._output.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._output, json.dumps(figures).encode())
            except OSError as error:  # too late to change the exit status
                self.get_logger().error(f"{self._output}: {error.strerror}")
        super().destroy_node()

    def _watch_camera_once_masks_can_come(self) -> None:
        """A player starts when this subscribes, and DDS may find the segmenter seconds later."""
        if self.count_publishers(self.resolve_topic_name(_MASK_TOPIC)):
            self._until_masks.cancel()
            self._camera = CameraSubscription(self, "", self._transport, self._hear_frame)

    def _find_names(self, model: Path | None, classes: Path | None) -> None:
        if model:
            self._score.model_classes = load_model(model, lambda loaded: loaded.classes)
        elif vision_msgs:
            topic = "segmentation/label_info"
            self.create_subscription(vision_msgs.LabelInfo, topic, self._hear_labels, qos.LATCHED)
        if classes:
            self._score.truth_classes = read_classes(classes).names
        else:
            self.create_subscription(
                String, f"{TRUTH_TOPIC}/classes", self._hear_names, qos.LATCHED
            )

    def _hear_labels(self, message: Any) -> None:
        with self._skipping("segmentation/label_info"):
            self._score.model_classes = classes_of_label_info(message)

    def _hear_names(self, message: String) -> None:
        with self._skipping(f"{TRUTH_TOPIC}/classes"):
            self._score.truth_classes = class_names(message.data)

    def _hear_frame(self, message: CameraMessage) -> None:
        self._last_heard = time.monotonic()
        self._score.add_frame(nanoseconds(message.header.stamp), self._last_heard)

    def _hear_mask(self, message: Image) -> None:
        self._last_heard = time.monotonic()
        with self._skipping(_MASK_TOPIC):
            stamp = nanoseconds(message.header.stamp)
            self._score.add_mask(stamp, mask_from_message(message), self._last_heard)

    def _hear_truth(self, message: CameraMessage) -> None:
        with self._skipping(TRUTH_TOPIC):
            self._score.add_truth(nanoseconds(message.header.stamp), mask_from_message(message))

    @contextmanager
    def _skipping(self, topic: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            warning = f"skipped a message of {topic}: {error}"
            self.get_logger().warning(warning, throttle_duration_sec=5)

    def _exit_if_over(self) -> None:
        score = self._score
        settled = score.answered >= score.played
        patience = _LAST_MASK_PATIENCE / 10 if settled else _LAST_MASK_PATIENCE
        if not score.played or time.monotonic() < self._last_heard + patience:
            return
        if self._camera and self._camera.has_publisher():
            return
        if not score.answered:
            raise InputError(f"no mask came back for {score.played} frames")
        if problem := score.as_json().get("problem"):
            raise InputError(problem)
        sys.exit()

    def _reports(self) -> dict[str, Report]:
        figures = self._score.as_json()
        if "problem" in figures:
            level, state = Level.ERROR, figures["problem"]
        elif self._camera is None:
            level, state = Level.WARN, f"waiting for a publisher of {_MASK_TOPIC}"
        else:
            level, state = Level.OK, "scoring" if self._score.played else "waiting for frames"
        return {"": Report(level, state, _headlines(figures))}


def _headlines(figures: dict[str, Any]) -> dict[str, object]:
    counts = {key: figures[key] for key in ("played", "answered", "dropped")}
    shares = ("miou", "pixel_accuracy", "class_accuracy", "unknown_share")
    latency = figures.get("latency_ms", {})
    return {
        **counts,
        "scored": figures["frames"],
        **{key: f"{figures[key]:.4f}" for key in shares if key in figures},
        **{f"latency_{key}_ms": f"{value:.1f}" for key, value in latency.items()},
    }
