"""player_node: a folder, a video, a bag or a webcam as a camera."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from plor_ros.errors import InputError
from plor_ros.io.frames import open_frames
from plor_ros.io.listing import is_bag
from plor_ros.nodes import qos
from plor_ros.nodes.diagnostics import publish_diagnostics
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.playback import Camera, Cue, Pictures, Recording
from plor_ros.nodes.settings import Setting, Settings

SETTINGS = (
    Setting("source", "", "An image, a folder, a video, a bag, or a webcam such as /dev/video0."),
    Setting("topic", "", "A bag's camera topic, if it has several."),
    Setting("truth_topic", "", "A bag's masks of class ids. Empty: its ground_truth, if any."),
    Setting(
        "rate",
        0.0,
        "Frames a second. 0 is a video's or bag's own pace, and 30 for images. Not for webcams.",
        limits=(0, 1000),
        live=True,
    ),
    Setting("loop", True, "Start again at the end, rather than exit.", live=True),
    Setting("frame_id", "camera", "The frame_id of the images. A bag's keep their own."),
    Setting("subscribers", 1, "How many must subscribe before playing starts.", limits=(0, 100)),
    Setting("lockstep", False, "Hold each frame back until the one before has its mask."),
)

_POLL = 0.002  # seconds, while waiting for a mask
_SUBSCRIBER_POLL = 0.02
_MASK_PATIENCE = 10.0  # a malformed frame is never answered
_DISCOVERY = 0.5  # for the subscribers' other topics to connect too


class PlayerNode(Node):
    """Plays from the moment that someone subscribes, so that no frame is lost to start-up."""

    def __init__(self) -> None:
        super().__init__("player")
        self._settings = Settings(self, SETTINGS)
        if not self._settings["source"]:
            raise InputError("set the parameter source to an image, folder, video, bag or webcam")
        self._name = os.path.expanduser(self._settings["source"])
        self._camera = Camera(self)
        self._source = self._open()
        self._played = 0
        self._answered: Header | None = None
        if self._settings["lockstep"]:
            self.create_subscription(Image, "segmentation/mask", self._hear_mask, qos.STREAM)
        publish_diagnostics(self, self._reports)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._play, name="player", daemon=True)
        self._thread.start()

    def destroy_node(self) -> None:
        self._closing.set()
        self._thread.join()
        super().destroy_node()

    def _open(self) -> Pictures | Recording:
        topic, truth = self._settings["topic"], self._settings["truth_topic"]
        if not is_bag(Path(self._name)):
            frames = open_frames(self._name, topic or truth)
            return Pictures(self, self._camera, frames, self._settings["frame_id"])
        from plor_ros.io.bags.reader import Bag  # only bags need rosbags

        try:
            return Recording(self, self._camera, Bag(Path(self._name)), topic, truth)
        except InputError as error:  # name our parameters, not the command line's options
            cause = str(error).replace("--truth-topic", "truth_topic").replace("--topic", "topic")
            raise InputError(cause) from error

    def _play(self) -> None:
        self._wait_for_subscribers()
        due = sent = -math.inf
        for cue in self._cues():
            rate = self._settings["rate"]
            gap = 0 if self._source.live else cue.is_frame / rate if rate else cue.gap
            now = time.monotonic()
            due = (
                now if math.isinf(due) else max(due + gap, sent + gap / 2)
            )  # no burst after a stall
            if self._closing.wait(max(due - now, 0)):
                return
            header = cue.publish()
            self._played += cue.is_frame
            if self._settings["lockstep"] and cue.is_frame and header:
                self._wait_for_mask(header)
            sent = time.monotonic()
        for publisher in self.publishers:
            publisher.wait_for_all_acked(Duration(seconds=3))
        self.get_logger().info(f"played {self._played} frames of {self._name}")
        sys.exit()

    def _cues(self) -> Iterator[Cue]:
        yield from self._source.cues()
        for note in self._source.notes():
            self.get_logger().warning(note)
        while self._settings["loop"]:
            yield from self._source.cues()

    def _wait_for_subscribers(self) -> None:
        publishers, wanted = (
            (self._camera.raw, self._camera.compressed),
            self._settings["subscribers"],
        )
        while sum(publisher.get_subscription_count() for publisher in publishers) < wanted:
            if self._closing.wait(_SUBSCRIBER_POLL):
                return
        if isinstance(self._source, Recording) or self._settings["lockstep"]:
            self._closing.wait(_DISCOVERY)

    def _wait_for_mask(self, header: Header) -> None:
        deadline = time.monotonic() + _MASK_PATIENCE
        while self._answered != header and time.monotonic() < deadline:
            if self._closing.wait(_POLL):
                return

    def _hear_mask(self, mask: Image) -> None:
        self._answered = mask.header

    def _reports(self) -> dict[str, Report]:
        state = "playing" if self._played else "waiting for a subscriber"
        return {"": Report(Level.OK, state, {"source": self._name, "frames": self._played})}
