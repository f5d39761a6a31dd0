"""trainer_node: labels in, models out."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import ImageMarker

from plor_ros.errors import InputError
from plor_ros.io.encodings import mask_from_message
from plor_ros.io.store.database import Database
from plor_ros.io.store.labels import Picture
from plor_ros.learning.live.recent import Arrival, MaskLabel, StrokeLabel
from plor_ros.learning.live.status import Status
from plor_ros.learning.live.trainer import Outlets, Trainer, TrainerOptions
from plor_ros.nodes import qos
from plor_ros.nodes.camera import CAMERA_SETTINGS, CameraMessage, CameraSubscription, camera_names
from plor_ros.nodes.compiling import compile_rebuild
from plor_ros.nodes.confirmation import CHECKSUM_SERVICE
from plor_ros.nodes.diagnostics import publish_diagnostics, status_message, steady_timer
from plor_ros.nodes.health import Report, StreamHealth
from plor_ros.nodes.home import store_folder
from plor_ros.nodes.messages import byte_field, header_of, image_message
from plor_ros.nodes.model_source import ACCEPTED_TOPIC, MODEL_TOPIC
from plor_ros.nodes.replay_watch import ReplayWatch
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.nodes.teaching_messages import (
    FRAME_TOPIC,
    LABELS_TOPIC,
    STATUS_TOPIC,
    STROKES_TOPIC,
    frame_name,
    status_report,
    stroke_from_marker,
)
from plor_ros.vision.strokes import MAX_WIDTH, Shape, Stroke

SETTINGS = (
    Setting("store", "", "The folder of labels and models. Empty: $ROS_HOME/plor/NAMESPACE."),
    Setting("model", "", "A model to start an empty store from."),
    Setting("classes", [""], "Classes to add at start-up, so that masks can use their ids."),
    Setting("brush_class", "", "The class that a click paints.", live=True),
    Setting("brush_size", 15.0, "A click's diameter in pixels.", (1, MAX_WIDTH), live=True),
    Setting("frame_memory", 128, "Megabytes of recent frames that labels can name.", (1, 65536)),
    Setting("mask_budget", 200, "The most masks to keep. Strokes are never thinned.", (1, 1000)),
    *CAMERA_SETTINGS,
)

ReadLabel = Callable[[Any], StrokeLabel | MaskLabel]


class TrainerNode(Node):
    def __init__(self) -> None:
        super().__init__("trainer")
        self._settings = settings = Settings(self, SETTINGS)
        cameras = camera_names(settings)
        options = TrainerOptions(
            Path(os.path.expanduser(settings["model"])) if settings["model"] else None,
            settings["classes"],
            cameras,
            settings["frame_memory"] << 20,
            settings["mask_budget"],
        )
        self._resources = ExitStack()
        # The lock comes first, so that a second trainer ends before it has published anything.
        database = Database(store_folder(self, settings["store"]), write=True)
        self._resources.callback(database.close)
        self._trainer = Trainer(database, options, self._advertise(len(cameras)))
        self._resources.callback(self._trainer.close)
        status = self._trainer.status
        self.get_logger().info(f"{database.folder}: {status.labels} labels, {status.frames} frames")
        if options.start and not self._trainer.started_anew:
            self.get_logger().warning(f"the store is not empty, so {options.start} is not read")

        self._cameras = {camera: self._watch(camera) for camera in cameras}
        labels: dict[str, tuple[type, ReadLabel]] = {
            STROKES_TOPIC: (ImageMarker, stroke_from_marker),
            "teach/click_stamped": (PointStamped, self._dab),
            "teach/click": (Point, lambda point: self._dab(PointStamped(point=point))),
            "teach/mask": (Image, _mask_from_image),
        }
        self._replays = ReplayWatch(self, list(labels), self._trainer.note_replay)
        for topic, (kind, read) in labels.items():
            self._listen(kind, topic, read)
        self._serve()
        steady_timer(self, 0.25, self._trainer.retry_early_labels)
        steady_timer(self, 1.0, self._trainer.repeat_status)  # so that its death is noticed
        publish_diagnostics(self, self._reports)
        if not self._trainer.has_start:  # or a rebuild grows no trees
            self._until_ready = steady_timer(self, 1.0, self._compile_rebuild_once_ready)

    def destroy_node(self) -> None:
        self._resources.close()
        super().destroy_node()

    def _compile_rebuild_once_ready(self) -> None:
        if not self._trainer.status.activity:  # the first stroke must not wait for it
            self._until_ready.cancel()
            threading.Thread(target=compile_rebuild, name="compiler", daemon=True).start()

    def _advertise(self, cameras: int) -> Outlets:
        self._held = self.create_publisher(Image, FRAME_TOPIC, qos.latched_for_each(cameras))
        labels = self.create_publisher(Image, LABELS_TOPIC, qos.latched_for_each(cameras))
        statuses = self.create_publisher(DiagnosticStatus, STATUS_TOPIC, qos.LATCHED)
        name = self.get_fully_qualified_name().lstrip("/")

        def models(topic: str) -> Callable[[bytes], None]:
            publisher = self.create_publisher(UInt8MultiArray, topic, qos.LATCHED)
            return lambda content: publisher.publish(UInt8MultiArray(data=byte_field(content)))

        def publish_status(status: Status) -> None:
            statuses.publish(status_message(name, status_report(status)))

        def publish_labels(picture: Picture, mask: np.ndarray) -> None:
            labels.publish(image_message(mask, header_of(picture.frame_id, picture.stamp)))

        return Outlets(models(MODEL_TOPIC), models(ACCEPTED_TOPIC), publish_status, publish_labels)

    def _watch(self, camera: str) -> tuple[CameraSubscription, StreamHealth]:
        health = StreamHealth()

        def receive(message: CameraMessage) -> None:
            health.received()
            arrival = Arrival(frame_name(message.header), message, self._settings["bit_depth"])
            self._trainer.see(camera, arrival)

        return CameraSubscription(self, camera, self._settings["image_transport"], receive), health

    def _listen(self, kind: type, topic: str, read: ReadLabel) -> None:
        def receive(message: Any) -> None:
            try:
                if sign := self._replays.sign_against_labels(topic):
                    raise InputError(sign)
                self._trainer.teach(read(message))
            except InputError as error:
                self._trainer.refuse(None if kind is Image else getattr(message, "id", 0), error)

        if kind is Image:  # a sensor's node may well publish best effort
            CameraSubscription(
                self, "", "raw", receive, topic, self._lose_masks, depth=qos.MASK_DEPTH
            )
        else:
            self.create_subscription(kind, topic, receive, qos.LABELS)

    def _lose_masks(self, count: int) -> None:
        self._trainer.refuse(None, InputError(f"DDS lost {count} on the way: publish reliably"))

    def _dab(self, click: PointStamped) -> StrokeLabel:
        if not self._settings["brush_class"]:
            raise InputError("a click needs the parameter brush_class")
        centre = np.array([(click.point.x, click.point.y)])
        stroke = Stroke(Shape.DABS, centre, self._settings["brush_size"])
        return StrokeLabel(frame_name(click.header), self._settings["brush_class"], stroke)

    def _serve(self) -> None:
        trainer = self._trainer
        commands: dict[str, Callable[[], str]] = {
            "capture": self._capture,
            "retrain": trainer.retrain,
            "rebuild": trainer.rebuild,
            "undo": trainer.undo,
            "undo_stroke": partial(trainer.undo, by_person=True),
            "rollback": trainer.roll_back,
            "accept": trainer.accept,
        }
        for name, command in commands.items():
            self.create_service(Trigger, f"trainer/{name}", partial(_answer, command))
        checksum = partial(_answer, lambda: trainer.status.accepted_checksum)
        self.create_service(Trigger, CHECKSUM_SERVICE, checksum)
        self.create_service(SetBool, "trainer/auto_retrain", self._switch_retraining)

    def _switch_retraining(self, request: Any, response: Any) -> Any:
        return _answer(partial(self._trainer.set_auto_retrain, request.data), request, response)

    def _capture(self) -> str:
        pictures = self._trainer.capture()
        for picture in pictures.values():
            header = header_of(picture.frame_id, picture.stamp)
            self._held.publish(image_message(picture.image, header))
        missing = [camera for camera in self._cameras if camera not in pictures]
        return f"held, but with no frame of {', '.join(missing)}" if missing else "held"

    def _reports(self) -> dict[str, Report]:
        reports = {}
        for camera, (subscription, health) in self._cameras.items():
            report = health.report(self._settings["frame_timeout"], subscription.explain_silence)
            values = {"topic": subscription.topic, "input_rate_hz": report.values["input_rate_hz"]}
            reports[camera or "camera"] = report._replace(values=values)
        return {**reports, "": status_report(self._trainer.status)}


def _mask_from_image(message: Image) -> MaskLabel:
    return MaskLabel(frame_name(message.header), mask_from_message(message))


def _answer(command: Callable[[], str], request: object, response: Any) -> Any:
    try:
        response.success, response.message = True, command()
    except InputError as error:
        response.success, response.message = False, str(error)
    return response
