"""player_node: a folder, a video or a webcam as a camera."""

import os
import sys
import threading
import time
from collections.abc import Iterator

from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from plor_ros.errors import InputError
from plor_ros.io.frames import open_frames
from plor_ros.io.sources import DEFAULT_RATE, Frame
from plor_ros.nodes import qos
from plor_ros.nodes.camera import compressed_topic
from plor_ros.nodes.diagnostics import publish_diagnostics
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.messages import image_message, jpeg_message
from plor_ros.nodes.settings import Setting, Settings

SETTINGS = (
    Setting("source", "", "An image, a folder, a video, or a webcam such as /dev/video0."),
    Setting(
        "rate",
        0.0,
        "Frames a second. 0 is a video's own rate, and 30 for images. A webcam keeps its own.",
        limits=(0, 1000),
        live=True,
    ),
    Setting("loop", True, "Start again at the end, rather than exit.", live=True),
    Setting("frame_id", "camera", "The frame_id of the images."),
)

_SUBSCRIBER_POLL = 0.02  # seconds


class PlayerNode(Node):
    """Plays from the moment that someone subscribes, so that no frame is lost to start-up."""

    def __init__(self) -> None:
        super().__init__("player")
        self._settings = Settings(self, SETTINGS)
        if not self._settings["source"]:
            raise InputError("set the parameter source to an image, a folder, a video or a webcam")
        self._source = open_frames(os.path.expanduser(self._settings["source"]))
        self._raw = self.create_publisher(Image, "image", qos.STREAM)
        self._compressed = self.create_publisher(
            CompressedImage, compressed_topic(self, "image"), qos.STREAM
        )
        self._played = 0
        publish_diagnostics(self, self._reports)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._play, name="player", daemon=True)
        self._thread.start()

    def destroy_node(self) -> None:
        self._closing.set()
        self._thread.join()
        super().destroy_node()

    def _play(self) -> None:
        publishers = self._raw, self._compressed
        while not any(publisher.get_subscription_count() for publisher in publishers):
            if self._closing.wait(_SUBSCRIBER_POLL):
                return
        due = time.monotonic()
        for frame in self._frames():
            if self._closing.wait(0 if self._source.live else max(due - time.monotonic(), 0)):
                return
            self._publish(frame)
            period = 1 / (self._settings["rate"] or self._source.rate or DEFAULT_RATE)
            due = max(due + period, time.monotonic() + period / 2)  # no burst after a stall
        for publisher in publishers:
            publisher.wait_for_all_acked(Duration(seconds=3))
        self.get_logger().info(f"played {self._played} frames of {self._source.name}")
        sys.exit()

    def _frames(self) -> Iterator[Frame]:
        yield from self._source
        while self._settings["loop"]:
            yield from self._source

    def _publish(self, frame: Frame) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings["frame_id"])
        if self._raw.get_subscription_count():
            self._raw.publish(image_message(frame.image, header))
        if self._compressed.get_subscription_count():
            self._compressed.publish(jpeg_message(frame.image, header))
        self._played += 1

    def _reports(self) -> dict[str, Report]:
        state = "playing" if self._played else "waiting for a subscriber"
        return {"": Report(Level.OK, state, {"source": self._source.name, "frames": self._played})}
