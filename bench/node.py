"""segmenter_node over DDS: frames answered at 30 Hz, and the time from launch to the first mask."""

import contextlib
import os
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bench.figures import breakdown, figure
from bench.inputs import Unavailable, real_frames, trained_model
from plor_ros import Segmenter
from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer

TRAINING_SETS = {"robot": "camvid/train", "paper": "graz02/train"}
FRAMES, RATE = 300, 30
_PATIENCE = 120.0  # seconds


def run() -> None:
    if find_spec("rclpy") is None:
        raise Unavailable("rclpy is not installed")
    keep_dds_on_this_computer()
    frames = real_frames("camvid/test", (640, 480), 60)
    for preset, data in TRAINING_SETS.items():
        measure(preset, trained_model(preset, data), frames)


def measure(name: str, model: Path, frames: list[np.ndarray]) -> None:
    measure_stream(name, model, frames)
    seconds = float(np.median([_time_to_first_mask(model, frames) for _ in range(3)]))
    figure(f"{name}: launch to first mask", seconds, "s", at_most=3, aim=1.5)
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        seconds = _time_to_first_mask(model, frames)
    figure(f"{name}: the same with no kernel compiled yet", seconds, "s", at_most=30)


class Camera:
    """30 Hz cameras that note each mask's latency and checksum, by frame number."""

    def __init__(
        self, node: Any, executor: Any, frames: list[np.ndarray], names: Sequence[str]
    ) -> None:
        from sensor_msgs.msg import Image
        from std_msgs.msg import Header

        from plor_ros.nodes import qos
        from plor_ros.nodes.camera import camera_topic
        from plor_ros.nodes.messages import image_message

        self.namespace = node.get_namespace()
        self.sent: list[float] = []
        self.answers: dict[int, tuple[float, int]] = {}
        self._executor = executor
        self._messages = [image_message(frame, Header()) for frame in frames]
        self._node = node
        self._publishers = [
            node.create_publisher(Image, camera_topic(name, "image"), qos.STREAM) for name in names
        ]
        self._subscriptions = [
            node.create_subscription(Image, camera_topic(name, topic), callback, qos.STREAM)
            for name in names
            for topic, callback in [
                ("segmentation/mask", self._on_mask),
                ("segmentation/confidence", lambda _: None),
            ]
        ]

    def publish_model(self, path: Path) -> None:
        from std_msgs.msg import UInt8MultiArray

        from plor_ros.nodes import qos
        from plor_ros.nodes.messages import byte_field

        publisher = self._node.create_publisher(UInt8MultiArray, "segmentation/model", qos.LATCHED)
        publisher.publish(UInt8MultiArray(data=byte_field(path.read_bytes())))

    def unsubscribe(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def play(self, until: Callable[[], object], rate: float = RATE) -> None:
        start = due = time.perf_counter()
        while not until():
            if time.perf_counter() > start + _PATIENCE:
                raise RuntimeError("the segmenter does not answer")
            message = self._messages[len(self.sent) % len(self._messages)]
            message.header.stamp.sec = len(self.sent)
            self.sent.append(time.perf_counter())
            self._publishers[len(self.sent) % len(self._publishers)].publish(message)
            due += 1 / rate / len(self._publishers)
            self.listen(due - time.perf_counter())

    def listen(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        if seconds <= 0:  # a camera that has fallen behind still hears its answers
            self._executor.spin_once(0)
        while (left := end - time.perf_counter()) > 0:
            self._executor.spin_once(left)

    def _on_mask(self, mask: Any) -> None:
        number = mask.header.stamp.sec
        self.answers[number] = time.perf_counter() - self.sent[number], zlib.crc32(mask.data)


@contextlib.contextmanager
def camera_of(frames: list[np.ndarray], names: Sequence[str] = ("",)) -> Iterator[Camera]:
    from plor_ros.nodes.watching import temporary_node

    with temporary_node("camera", f"/bench_{time.time_ns()}") as (node, executor):
        yield Camera(node, executor, frames, names)


@contextlib.contextmanager
def quiet_node(name: str, namespace: str, **parameters: object) -> Iterator[NodeProcess]:
    with (
        open(os.devnull, "w") as silence,
        NodeProcess(name, namespace, parameters, output=silence) as node,
    ):
        yield node


def measure_stream(name: str, model: Path, frames: list[np.ndarray]) -> None:
    segmenter = Segmenter.load(model)
    segmenter.warm_up()
    start = time.perf_counter()
    expected = [zlib.crc32(segmenter.segment(frame).labels) for frame in frames]
    offline = (time.perf_counter() - start) / len(frames)

    with (
        camera_of(frames) as camera,
        quiet_node("segmenter", camera.namespace, model=model) as node,
    ):
        camera.play(until=lambda: camera.answers)
        first, cpu = len(camera.sent), cpu_seconds(node.process.pid)
        camera.play(until=lambda: len(camera.sent) == first + FRAMES)
        cpu = cpu_seconds(node.process.pid) - cpu
        camera.listen(0.5)
    answers = {number: answer for number, answer in camera.answers.items() if number >= first}
    equal = sum(crc == expected[number % len(frames)] for number, (_, crc) in answers.items())
    latencies = [1000 * latency for latency, _ in answers.values()]

    title = f"{name}: {FRAMES} frames of 640x480 at {RATE} Hz, answered"
    figure(title, 100 * len(answers) / FRAMES, "%", at_least=99, aim=100)
    figure(f"{name}: equal to the offline mask", 100 * equal / len(answers), "%", at_least=100)
    figure(f"{name}: publish to mask, median", float(np.median(latencies)), "ms")
    breakdown(
        {
            "Segmenter.segment, offline": 1000 * offline,
            "DDS, rclpy and the node": np.median(latencies) - 1000 * offline,
        }
    )
    figure(f"{name}: publish to mask, 99th percentile", float(np.percentile(latencies, 99)), "ms")
    figure(f"{name}: the node's share of one core", 100 * cpu * RATE / FRAMES, "%")


def _time_to_first_mask(model: Path, frames: list[np.ndarray]) -> float:
    """Return the seconds from starting the process, with the camera already running."""
    with camera_of(frames) as camera:
        start = time.perf_counter()
        with quiet_node("segmenter", camera.namespace, model=model):
            camera.play(until=lambda: camera.answers)
    return min(camera.sent[n] + latency for n, (latency, _) in camera.answers.items()) - start


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # user and system time


def resident_megabytes(pid: int) -> float:
    """This counts the shared memory of DDS too: the node's own, and what it reads of others'."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024 / 1e6
