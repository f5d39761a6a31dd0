"""A camera, all the nodes, an open page and a teacher, with each process killed and restarted.

The kills come first, so that memory is compared over an unbroken run of each process.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench.figures import figure
from bench.inputs import Unavailable, real_frames, trained_model
from bench.node import resident_megabytes
from bench.page_viewer import free_port, page_viewer
from plor_ros.io.images import encode_jpeg
from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer

MINUTES = 30
LESSONS = 180  # each a stroke on a newly held frame
_RESPAWN_DELAY, _PATIENCE = 2.0, 300.0  # seconds


def run() -> None:
    if find_spec("rclpy") is None:
        raise Unavailable("rclpy is not installed")
    measure(trained_model("robot", "camvid/train"), MINUTES * 60)


class Robot:
    def __init__(self, node: Any, executor: Any, parameters: dict[str, dict[str, Any]]) -> None:
        from diagnostic_msgs.msg import DiagnosticArray
        from sensor_msgs.msg import Image
        from std_srvs.srv import Trigger
        from visualization_msgs.msg import ImageMarker

        from plor_ros.nodes import qos

        self.children: dict[str, NodeProcess] = {}
        self.masks = 0
        self.lessons = 0
        self._checksum = ""  # of the segmenter's model
        self._node, self._executor, self._parameters = node, executor, parameters
        self._strokes = node.create_publisher(ImageMarker, "teach/strokes", qos.LABELS)
        self._capture = node.create_client(Trigger, "trainer/capture")
        node.create_subscription(Image, "segmentation/mask", self._on_mask, qos.STREAM)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, qos.STREAM)

    def start(self, name: str) -> None:
        self.children[name] = NodeProcess(name, self._node.get_namespace(), self._parameters[name])

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not condition() and time.monotonic() < end:
            self._executor.spin_once(0.05)
            if ended := [name for name, c in self.children.items() if c.process.poll() is not None]:
                raise RuntimeError(f"{ended} ended")
        return bool(condition())

    def teach(self) -> bool:
        """Hold a frame and paint on it. Return whether a new model reached the segmenter."""
        from plor_ros.learning.live.recent import FrameName, StrokeLabel
        from plor_ros.nodes.teaching_messages import marker_from_stroke
        from plor_ros.vision.strokes import Shape, Stroke

        if not self.wait(self._capture.service_is_ready, 1):
            return False
        held = self._capture.call_async(self._capture.srv_type.Request())
        if not (self.wait(held.done, 2) and held.result().success):
            return False
        name, row = ("bonnet", 465) if self.lessons % 2 else ("roof", 15)
        stroke = Stroke(Shape.LINE, np.array([(280, row), (360, row)]), 9.0)
        before = self._checksum
        self._strokes.publish(marker_from_stroke(StrokeLabel(FrameName("", 0), name, stroke)))
        self.lessons += 1
        return self.wait(lambda: self._checksum != before, 5)

    def seconds_until_all_works(self, pictures: list[float]) -> float:
        start = time.monotonic()
        while not self.teach():
            if time.monotonic() > start + _PATIENCE:
                raise RuntimeError("teaching did not recover")
        pictures.clear()
        masks = self.masks
        if not self.wait(lambda: pictures and self.masks > masks, _PATIENCE):
            raise RuntimeError("the masks or the page did not recover")
        return time.monotonic() - start

    def _on_mask(self, _: object) -> None:
        self.masks += 1

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            if status.name.endswith("/segmenter"):
                self._checksum = {pair.key: pair.value for pair in status.values}.get(
                    "checksum", ""
                )


def measure(model: Path, seconds: float) -> None:
    from plor_ros.nodes.watching import temporary_node

    keep_dds_on_this_computer()
    end = time.monotonic() + seconds
    with contextlib.ExitStack() as stack:
        os.environ["ROS_HOME"] = home = stack.enter_context(tempfile.TemporaryDirectory())
        (frames := Path(home, "frames")).mkdir()
        for number, frame in enumerate(real_frames("camvid/val", (640, 480), 100)):
            (frames / f"{number}.jpg").write_bytes(encode_jpeg(frame))
        port = free_port()
        parameters: dict[str, dict[str, Any]] = {
            "player": {"source": frames},
            "segmenter": {"model": model, "follow_trainer": True},
            "trainer": {"model": model},
            "teach": {"port": port},
        }
        robot = Robot(*stack.enter_context(temporary_node("person", "/soak")), parameters)
        stack.callback(lambda: [child.stop() for child in robot.children.values()])
        pictures = stack.enter_context(page_viewer(port))
        for name in parameters:
            robot.start(name)
        robot.seconds_until_all_works(pictures)
        for name in parameters:
            victim = robot.children.pop(name).process
            victim.kill()
            victim.wait()
            robot.wait(lambda: False, _RESPAWN_DELAY)
            robot.start(name)
            figure(
                f"{name} restarted: all works after", robot.seconds_until_all_works(pictures), "s"
            )
        _watch_memory(robot, end, seconds / LESSONS)


def _watch_memory(robot: Robot, end: float, pause: float) -> None:
    samples, missed, masks, start = [], 0, robot.masks, time.monotonic()
    while (now := time.monotonic()) < end:
        missed += not robot.teach()
        robot.wait(lambda: False, now + pause - time.monotonic())
        samples.append([resident_megabytes(c.process.pid) for c in robot.children.values()])
    figure("masks a second", (robot.masks - masks) / (time.monotonic() - start), "Hz")
    figure(f"of {len(samples)} strokes, no model within 5 s", missed, at_most=0)
    tenths = np.array([np.median(part, axis=0) for part in np.array_split(samples, 10)])
    for name, sizes in zip(robot.children, tenths.T, strict=True):
        print(f"{name}: MB by tenths of the run:", *(f"{size:.0f}" for size in sizes))
        figure(
            "    growth from the second to the last",
            100 * (sizes[9] / sizes[1] - 1),
            "%",
            at_most=5,
        )
