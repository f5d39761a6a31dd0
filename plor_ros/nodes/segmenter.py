"""segmenter_node: camera frames in, label images out."""

import contextlib
import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header

from plor_ros.errors import InputError
from plor_ros.nodes.camera import camera_names
from plor_ros.nodes.class_info import ClassInfo
from plor_ros.nodes.detections import BOX_SETTINGS
from plor_ros.nodes.diagnostics import publish_diagnostics
from plor_ros.nodes.health import Level, Report, worst
from plor_ros.nodes.home import store_folder
from plor_ros.nodes.lifecycle import refuse_invalid_transitions
from plor_ros.nodes.model_source import ModelSource, RunningModel
from plor_ros.nodes.newest import NewestWins
from plor_ros.nodes.obstacles import DRIVABLE, MOUNT_SETTINGS, mount_settings
from plor_ros.nodes.outputs import HEALTH_SETTINGS, SegmentationOutputs
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.nodes.stream import STREAM_SETTINGS, CameraStream
from plor_ros.segmenter import Segmenter
from plor_ros.vision.workers import MAX_THREADS, available_cores

SETTINGS = (
    Setting("model", "", "The model file. Empty: follow segmentation/model.", live=True),
    Setting(
        "follow_trainer",
        False,
        "Let segmentation/model replace the model file as well.",
        live=True,
    ),
    Setting(
        "follow_accepted",
        False,
        "Run the last accepted model, or `model` until there is one, and never a draft.",
    ),
    Setting("store", "", "Where the accepted model is kept. Empty: $ROS_HOME/plor/NAMESPACE."),
    Setting(
        "min_confidence",
        0.0,
        "Pixels whose class is less probable than this become unknown.",
        limits=(0, 1),
        live=True,
    ),
    Setting("threads", 1, "How many cores work on a frame.", limits=(1, MAX_THREADS)),
    Setting("autostart", True, "Configure and activate without a lifecycle manager."),
    *STREAM_SETTINGS,
    *HEALTH_SETTINGS,
    *BOX_SETTINGS,
    DRIVABLE,
    *MOUNT_SETTINGS,
)


class SegmenterNode(LifecycleNode):
    """Configuring loads the model and advertises; activating subscribes to the cameras."""

    def __init__(self) -> None:
        super().__init__("segmenter")
        refuse_invalid_transitions(self)
        self._models: ModelSource | None = None
        self._outputs: dict[str, SegmentationOutputs] = {}
        self._streams: dict[str, CameraStream] = {}
        self._while_configured = contextlib.ExitStack()
        self._while_active = contextlib.ExitStack()
        self._settings = Settings(self, SETTINGS, self._change_settings)
        self._cameras = camera_names(self._settings)
        for camera in self._cameras:
            self._settings.declare(mount_settings(camera))
        cores = available_cores() // self._settings["threads"]
        self._lanes = max(min(len(self._cameras), cores), 1)  # frames that are labelled at once
        self._lane = threading.local()
        self._class_info = ClassInfo(self)
        publish_diagnostics(self, self._reports)
        if self._settings["autostart"]:
            self._configure()  # out here, a bad model ends the process with its cause
            self.trigger_configure()
            if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
                raise InputError("the segmenter could not be activated")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure, undo=self._clean_up)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate, undo=self._while_active.close)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._while_active.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._clean_up()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._clean_up()
        super().destroy_node()

    def _attempt(
        self, transition: Callable[[], None], undo: Callable[[], None]
    ) -> TransitionCallbackReturn:
        try:
            transition()
        except Exception as error:  # rclpy would swallow it without a word
            expected = isinstance(error, InputError)
            self.get_logger().error(str(error) if expected else traceback.format_exc())
            undo()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        if self._models is not None:
            return
        driving = self._settings["follow_accepted"]
        store = store_folder(self, self._settings["store"]) if driving else None
        self._models = ModelSource(self, self._settings["threads"], self._announce, store)
        self._while_configured.callback(self._models.close)
        # Advertising first lets subscribers connect while the kernels load.
        for camera in self._cameras:
            self._outputs[camera] = SegmentationOutputs(self, camera, self._settings)
            self._while_configured.callback(self._outputs[camera].close)
        self._models.start(self._settings["model"], self._settings["follow_trainer"])

    def _activate(self) -> None:
        worker = NewestWins("segmenter", self._lanes)
        self._while_active.callback(worker.close)
        self._while_active.callback(self._streams.clear)
        for camera, outputs in self._outputs.items():
            outputs.activate()
            self._while_active.callback(outputs.deactivate)
            answer = partial(self._answer, outputs)
            stream = CameraStream(self, camera, self._settings, worker, outputs.wanted, answer)
            self._streams[camera] = stream
            self._while_active.callback(stream.close)
            self.get_logger().info(f"reading {stream.topic}")

    def _clean_up(self) -> None:
        self._while_active.close()
        self._while_configured.close()
        self._outputs.clear()
        self._models = None

    def _answer(self, outputs: SegmentationOutputs, frame: np.ndarray, header: Header) -> bool:
        model = self._models and self._models.current
        if not model:
            return False
        result = self._segmenter_of(model).segment(frame, self._settings["min_confidence"])
        outputs.publish(header, frame, result, model)
        return True

    def _segmenter_of(self, model: RunningModel) -> Segmenter:
        """Calls to one Segmenter take turns, so with several lanes each has its own."""
        if self._lanes == 1:
            return model.segmenter
        if getattr(self._lane, "model", None) is not model:
            self._lane.segmenter = Segmenter(model.segmenter.model, self._settings["threads"])
            self._lane.model = model
        return self._lane.segmenter

    def _announce(self, model: RunningModel) -> None:
        self._class_info.publish(model, self._settings["min_confidence"])

    def _change_settings(self, values: Mapping[str, Any], names: set[str]) -> None:
        if self._models is None:
            return
        if "model" in names:
            self._models.replace(values["model"])
        self._models.follow(values["follow_trainer"] or not values["model"])
        if "min_confidence" in names and self._models.current:
            self._class_info.publish(self._models.current, values["min_confidence"])

    def _reports(self) -> dict[str, Report]:
        if self._models is None or not self._streams:
            return {"": Report(Level.WARN, "inactive" if self._models else "not configured")}
        streams = {
            camera or "camera": worst(stream.report(), self._outputs[camera].report())
            for camera, stream in self._streams.items()
        }
        return {**streams, "": self._models.report()}
