"""A 30 Hz camera and a person with a brush, as the trainer and the segmenter see them over DDS."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import ImageMarker

from plor_ros.io.encodings import mask_from_message
from plor_ros.learning.live.recent import FrameName, StrokeLabel
from plor_ros.learning.live.status import Status
from plor_ros.nodes import qos
from plor_ros.nodes.messages import header_of, image_message
from plor_ros.nodes.process import NodeProcess
from plor_ros.nodes.teaching_messages import marker_from_stroke, status_from_message
from plor_ros.nodes.watching import temporary_node
from plor_ros.vision.strokes import Shape, Stroke

RATE = 30
_PATIENCE = 300.0  # seconds; kernels may have to compile


class Classroom:
    """The camera runs only during `play`. A frame's stamp is its number, in seconds."""

    def __init__(self, node: Any, executor: Any, nodes: contextlib.ExitStack) -> None:
        self.namespace: str = node.get_namespace()
        self.sent = 0
        self.answered: set[int] = set()
        self.labels: np.ndarray | None = None  # the newest mask
        self.status = Status()
        self.drafted = 0.0  # when the newest draft was announced
        self._node, self._executor, self._nodes = node, executor, nodes
        self._children: list[NodeProcess] = []
        self._due = 0.0
        self._frame = Image()
        self._camera = node.create_publisher(Image, "image", qos.STREAM)
        # A participant of its own, as the page is. In the camera's, frames can overrun a stroke in
        # shared memory, and DDS sends it again only seconds later.
        person, _ = nodes.enter_context(temporary_node("person", self.namespace))
        self._strokes = person.create_publisher(ImageMarker, "teach/strokes", qos.LABELS)
        self._clients = {
            name: node.create_client(Trigger, f"trainer/{name}")
            for name in ("capture", "accept", "rebuild")
        }
        node.create_subscription(Image, "segmentation/mask", self._on_mask, qos.STREAM)
        node.create_subscription(DiagnosticStatus, "trainer/status", self._on_status, qos.LATCHED)

    def start(self, name: str, **parameters: object) -> NodeProcess:
        with open(os.devnull, "w") as silence:
            child = NodeProcess(name, self.namespace, parameters, output=silence)
        self._children.append(self._nodes.enter_context(child))
        return child

    def show(self, frame: np.ndarray) -> None:
        self._frame = image_message(frame, header_of("camera", 0))

    def play(self, until: Callable[[], object], seconds: float | None = None) -> bool:
        """Return whether `until()` came true in time. With no time given, it must."""
        end = time.perf_counter() + (_PATIENCE if seconds is None else seconds)
        while not until():
            now = time.perf_counter()
            if any(child.process.poll() is not None for child in self._children):
                raise RuntimeError("a node has ended")
            if now >= end:
                if seconds is None:
                    raise RuntimeError(f"waited in vain, with the trainer at {self.status}")
                return False
            if now >= self._due:
                self._due = max(self._due + 1 / RATE, now + 0.5 / RATE)
                self.sent += 1
                self._frame.header.stamp.sec = self.sent
                self._camera.publish(self._frame)
            self._executor.spin_once(max(min(self._due, end) - time.perf_counter(), 0))
        return True

    def pause(self, seconds: float) -> None:
        self.play(lambda: False, seconds)

    def listen(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._executor.spin_once(left)

    def connected(self) -> bool:
        return bool(
            self._strokes.get_subscription_count() and self._camera.get_subscription_count()
        )

    def request(self, name: str) -> Any:
        return self._clients[name].call_async(Trigger.Request())

    def call(self, name: str) -> None:
        self.play(self._clients[name].service_is_ready)
        future = self.request(name)
        self.play(future.done)
        if not future.result().success:
            raise RuntimeError(f"trainer/{name}: {future.result().message}")

    def paint(self, name: str, pixels: np.ndarray) -> float:
        """Paint pixels of the held frame, and return the time of sending."""
        stroke = Stroke(Shape.DABS, np.argwhere(pixels)[:, ::-1], 1.0)
        marker = marker_from_stroke(StrokeLabel(FrameName("", 0), name, stroke))
        sent = time.perf_counter()
        self._strokes.publish(marker)
        return sent

    def _on_mask(self, mask: Image) -> None:
        self.answered.add(mask.header.stamp.sec)
        self.labels = mask_from_message(mask)

    def _on_status(self, message: DiagnosticStatus) -> None:
        earlier, self.status = self.status, status_from_message(message)
        if self.status.version != earlier.version:
            self.drafted = time.perf_counter()


@contextlib.contextmanager
def classroom(frame: np.ndarray) -> Iterator[Classroom]:
    with (
        temporary_node("camera", f"/bench_{time.time_ns()}") as (node, executor),
        contextlib.ExitStack() as nodes,
    ):
        room = Classroom(node, executor, nodes)
        room.show(frame)
        yield room
