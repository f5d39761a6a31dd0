"""Where a segmenter's model comes from: a file, or the trainer's topic."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rclpy.node import Node
from rclpy.subscription import Subscription
from std_msgs.msg import UInt8MultiArray

from plor_ros.errors import InputError
from plor_ros.io.model_file import decode_model
from plor_ros.nodes import qos
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.newest import NewestWins
from plor_ros.segmenter import Segmenter
from plor_ros.vision.drawing import Palette

MODEL_TOPIC = "segmentation/model"


class RunningModel(NamedTuple):
    segmenter: Segmenter
    palette: Palette
    origin: str  # a path or a topic
    version: int  # counts the models that this node has run, from 1


class ModelSource:
    """Holds the current model. A new one is checked and warmed up before it takes over, whole."""

    def __init__(self, node: Node, threads: int, on_model: Callable[[RunningModel], None]) -> None:
        self.current: RunningModel | None = None
        self._node = node
        self._threads = threads
        self._on_model = on_model
        self._topic: str = node.resolve_topic_name(MODEL_TOPIC)
        self._subscription: Subscription | None = None
        self._loader = NewestWins("model loader")
        self._swapping = threading.Lock()
        self._epoch = 0  # a model still loading from the topic must not undo a later choice
        self._version = 0
        self._refusal = ""

    def open(self, path: str) -> None:
        """Run a file's model, or none for an empty path. On InputError nothing has changed."""
        segmenter = Segmenter.load(os.path.expanduser(path), self._threads) if path else None
        if segmenter:
            segmenter.warm_up()
        self.follow_topic(False)
        with self._swapping:
            if segmenter:
                self._install(segmenter, path)
            else:
                self.current = None

    def follow_topic(self, follow: bool) -> None:
        if follow and self._subscription is None:
            self._subscription = self._node.create_subscription(
                UInt8MultiArray, MODEL_TOPIC, self._receive, qos.LATCHED
            )
        elif not follow and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
            with self._swapping:
                self._epoch += 1

    def close(self) -> None:
        self.follow_topic(False)
        self._loader.close()

    def report(self) -> Report:
        model = self.current
        values: dict[str, object] = {}
        if model:
            classes = ", ".join(model.segmenter.classes)
            values = {"model": model.origin, "version": model.version, "classes": classes}
        if self._refusal:
            return Report(Level.WARN, self._refusal, values)
        if model is None:
            return Report(Level.WARN, f"no model: set `model`, or publish one on {self._topic}")
        return Report(Level.OK, "loaded", values)

    def _receive(self, message: UInt8MultiArray) -> None:
        self._loader.submit(partial(self._load, message.data.tobytes(), self._epoch))

    def _load(self, content: bytes, epoch: int) -> None:
        try:
            segmenter = Segmenter(decode_model(content), self._threads)
        except InputError as error:
            self._refusal = f"refused the model on {self._topic}: {error}"
            self._node.get_logger().error(self._refusal)
            return
        segmenter.warm_up()
        with self._swapping:
            if epoch == self._epoch:
                self._install(segmenter, self._topic)

    def _install(self, segmenter: Segmenter, origin: str) -> None:
        self._version += 1
        self._refusal = ""
        model = RunningModel(segmenter, Palette(segmenter.colors), origin, self._version)
        self._on_model(model)  # first, so that no mask holds an id that was not yet announced
        self.current = model
        self._node.get_logger().info(f"running {origin}: {', '.join(segmenter.classes)}")
