"""The trainer as its ROS interface shows it, for a program that runs an asyncio loop."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import ImageMarker

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message, mask_from_message
from plor_ros.learning.live.recent import FrameName, StrokeLabel
from plor_ros.learning.live.status import Status
from plor_ros.nodes import qos
from plor_ros.nodes.model_source import RunningModel
from plor_ros.nodes.teaching_messages import (
    FRAME_TOPIC,
    LABELS_TOPIC,
    STATUS_TOPIC,
    STROKES_TOPIC,
    frame_name,
    marker_from_stroke,
    status_from_message,
)

_TRIGGERS = ("capture", "retrain", "rebuild", "undo_stroke", "rollback", "accept")
_SILENCE = 3.5  # seconds without a status, after which the trainer is taken for gone
_STATUS_GAP = 1.5  # seconds within which a running trainer repeats its status
_PATIENCE = 8.0  # seconds to wait for an answer
_POLL = 0.01
_NO_ANSWER = "the trainer does not answer"

Value = TypeVar("Value")


class TrainerLink:
    """Calls `on_status` and `on_held` on the executor's thread when there is news."""

    def __init__(
        self, node: Node, cameras: int, on_status: Callable[[], None], on_held: Callable[[], None]
    ) -> None:
        self._on_status = on_status
        self._on_held = on_held
        self._status: Status | None = None
        self._heard = 0.0
        self._kept = 2 * cameras  # the next capture's may come before the status that names them
        self._frames: dict[FrameName, np.ndarray] = {}
        self._labels: dict[FrameName, np.ndarray] = {}
        self._stroke_ids = itertools.count(1 + secrets.randbelow(1 << 30))
        self._painting = asyncio.Lock()
        self._strokes = node.create_publisher(ImageMarker, STROKES_TOPIC, qos.LABELS)
        switch = node.create_client(SetBool, "trainer/auto_retrain")
        self._services: dict[str, tuple[Any, Any]] = {
            "auto_retrain_on": (switch, SetBool.Request(data=True)),
            "auto_retrain_off": (switch, SetBool.Request(data=False)),
        }
        for name in _TRIGGERS:
            self._services[name] = node.create_client(Trigger, f"trainer/{name}"), Trigger.Request()
        node.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._hear, qos.LATCHED)
        for topic, images, read in (
            (FRAME_TOPIC, self._frames, frame_from_message),
            (LABELS_TOPIC, self._labels, mask_from_message),
        ):
            receive = partial(self._keep, images, read)
            node.create_subscription(Image, topic, receive, qos.latched_for_each(cameras))

    def status(self) -> Status | None:
        """Return None while no trainer is running."""
        return self._status if time.monotonic() - self._heard < _SILENCE else None

    def held(self, camera: str) -> tuple[FrameName, np.ndarray, np.ndarray | None] | None:
        """Return a camera's held frame: its name, its pixels, and its labels if they have come."""
        if self._status is None or camera not in self._status.held:
            return None
        name = FrameName(*self._status.held[camera])
        frame, labels = self._frames.get(name), self._labels.get(name)
        if frame is None:
            return None
        return name, frame, labels if np.shape(labels) == frame.shape[:2] else None  # type: ignore

    async def command(self, name: str) -> str:
        if name not in self._services:
            raise InputError("the trainer has no such command")
        client, request = self._services[name]
        # DDS takes a dead trainer for connected, and the status tells better.
        await self._until(lambda: self.status() and client.service_is_ready())
        future = client.call_async(request)
        try:
            await self._until(future.done)
        except InputError:
            client.remove_pending_request(future)
            raise
        if not future.result().success:
            raise InputError(future.result().message)
        return str(future.result().message)

    async def paint(self, label: StrokeLabel) -> None:
        """Return once the trainer has stored the stroke."""
        async with self._painting:  # the status answers only the last one
            await self._until(lambda: self.status() and self._strokes.get_subscription_count())
            stroke_id = next(self._stroke_ids)
            self._strokes.publish(marker_from_stroke(label._replace(id=stroke_id)))
            await self._until(lambda: self._status and self._status.stroke_id == stroke_id)
            if self._status and self._status.stroke_refusal:
                raise InputError(self._status.stroke_refusal)

    async def draft(self, running: Callable[[], RunningModel | None]) -> tuple[int, RunningModel]:
        """Return the draft's version and the model, once `running()` is that draft."""

        def caught_up() -> tuple[int, RunningModel] | None:
            status, model = self.status(), running()
            if status and (status.replay or status.version is None):
                raise InputError(status.replay or "there is no model yet")
            if status and status.version and model and status.checksum == f"{model.checksum:08x}":
                return status.version, model
            return None

        return await self._until(caught_up, "the page does not have the trainer's draft")

    async def _until(
        self, condition: Callable[[], Value | None], failure: str = _NO_ANSWER
    ) -> Value:
        for _ in range(round(_PATIENCE / _POLL)):  # not by the clock: this process may stall too
            if value := condition():
                return value
            await asyncio.sleep(_POLL)
        raise InputError(failure)

    def _hear(self, message: DiagnosticStatus) -> None:
        with contextlib.suppress(InputError):
            earlier, now = self._status, status_from_message(message)
            just_heard = time.monotonic() - self._heard < _STATUS_GAP
            if earlier and earlier.replay and not now.replay and just_heard:
                return  # it may be a recorded one, between the trainer's own
            self._status, self._heard = now, time.monotonic()
            self._on_status()
            if not earlier or (earlier.held, earlier.colors) != (now.held, now.colors):
                self._on_held()

    def _keep(
        self, images: dict[FrameName, np.ndarray], read: Callable[[Image], np.ndarray], image: Image
    ) -> None:
        name = frame_name(image.header)
        with contextlib.suppress(InputError):
            pixels = read(image)
            images.pop(name, None)
            images[name] = pixels
            if len(images) > self._kept:
                del images[next(iter(images))]
            self._on_held()
