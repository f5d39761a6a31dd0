"""One camera's frames on their way through a node: received, thinned, decoded and answered."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message
from plor_ros.nodes.camera import CAMERA_SETTINGS, CameraMessage, CameraSubscription
from plor_ros.nodes.diagnostics import steady_timer
from plor_ros.nodes.health import Level, Report, StreamHealth
from plor_ros.nodes.listeners import LISTENERS
from plor_ros.nodes.newest import NewestWins
from plor_ros.nodes.settings import Setting, Settings

STREAM_SETTINGS = (
    *CAMERA_SETTINGS,
    Setting(
        "max_rate",
        0.0,
        "The most frames a second to answer from each camera. 0 answers all.",
        limits=(0, 1000),
        live=True,
    ),
)

_UNWANTED_BEFORE_IDLING = 2.0  # seconds of frames
_IDLE_POLL = 0.1  # seconds; Humble has no event for a new subscriber

# Publishes the answer to a frame, and returns whether it could: there may be no model yet.
Answer = Callable[[np.ndarray, Header], bool]


class CameraStream:
    """Has `worker` call `answer` on a camera's newest frame, while `wanted()` says so.

    The receiving thread only hands messages over, so a fast camera never builds a queue. Receiving
    is most of the cost of an unwanted frame, so a camera that sends only those is let go.
    """

    def __init__(
        self,
        node: Node,
        camera: str,
        settings: Settings,
        worker: NewestWins,
        wanted: Callable[[], bool],
        answer: Answer,
    ) -> None:
        self._node = node
        self._logger = node.get_logger()
        self._settings = settings
        self._worker = worker
        self._wanted = wanted
        self._answer = answer
        self._health = StreamHealth()
        self._last_due = -math.inf
        self.topic = camera  # until it is resolved: a frame may come before that returns
        self._unwanted_since = math.inf
        self._long_unwanted = node.create_guard_condition(self._idle)
        self._idle_timer = steady_timer(node, _IDLE_POLL, self._wake_if_needed)
        self._idle_timer.cancel()
        self._subscription = CameraSubscription(
            node,
            camera,
            settings["image_transport"],
            self._receive,
            on_lost=self._lose,
            own_thread=True,
        )
        self.topic = self._subscription.topic

    def close(self) -> None:
        self._subscription.close()
        self._node.destroy_timer(self._idle_timer)
        self._node.destroy_guard_condition(self._long_unwanted)

    def report(self) -> Report:
        report = self._health.report(
            self._settings["frame_timeout"], self._subscription.explain_silence
        )
        if not self._idle_timer.is_canceled():
            report = Report(Level.OK, "idle: nothing subscribes to the outputs", report.values)
        reliability = "reliable" if self._subscription.reliable else "best effort"
        return report._replace(
            values={"topic": self.topic, "reliability": reliability, **report.values}
        )

    def _receive(self, message: CameraMessage) -> None:
        arrival = self._health.received()
        if not self._wanted():
            self._unwanted_since = min(self._unwanted_since, arrival)
            if arrival - self._unwanted_since > _UNWANTED_BEFORE_IDLING:
                self._long_unwanted.trigger()
            return
        self._unwanted_since = math.inf
        if self._health.burst > 1:  # one late frame is usual with an untuned camera
            LISTENERS.note_frame_astray()
        if not self._is_due(arrival):
            return
        if self._worker.submit(partial(self._process, message, arrival), key=self):
            self._health.dropped()

    def _lose(self, count: int) -> None:
        self._health.lost(count)
        LISTENERS.note_frame_astray()

    def _idle(self) -> None:
        if not self._wanted():
            self._subscription.pause()
            self._idle_timer.reset()

    def _wake_if_needed(self) -> None:
        # A camera that has gone is reported, and one that comes back may wait for a subscriber.
        if self._wanted() or not self._subscription.has_publisher():
            self._idle_timer.cancel()
            self._unwanted_since = math.inf
            self._health.resume()
            self._subscription.resume()

    def _is_due(self, now: float) -> bool:
        rate = self._settings["max_rate"]
        if not rate:
            return True
        due = self._last_due + 1 / rate
        if now < due:
            return False
        # Keeping to a schedule stops jitter from lowering the rate; after a pause it starts anew.
        self._last_due = max(due, now - 0.5 / rate)
        return True

    def _process(self, message: CameraMessage, arrival: float) -> None:
        try:
            frame = frame_from_message(message, self._settings["bit_depth"])
            if self._answer(frame, message.header):
                self._health.answered(arrival)
        except InputError as error:
            self._health.malformed(str(error))
            self._logger.warning(
                f"skipped a frame of {self.topic}: {error}", throttle_duration_sec=5
            )
