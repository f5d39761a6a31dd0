"""teach_node: a web page to paint on. It labels its own pictures, with the trainer's drafts."""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import encode_model
from plor_ros.learning.live.recent import StrokeLabel
from plor_ros.nodes.camera import camera_names
from plor_ros.nodes.diagnostics import publish_diagnostics, steady_timer
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.home import store_folder
from plor_ros.nodes.model_source import ModelSource, RunningModel
from plor_ros.nodes.newest import NewestWins
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.nodes.stream import STREAM_SETTINGS, CameraStream
from plor_ros.nodes.trainer_link import TrainerLink
from plor_ros.nodes.web import DEFAULT_PORT
from plor_ros.nodes.web.access import Access
from plor_ros.nodes.web.pictures import picture_message
from plor_ros.nodes.web.server import Server
from plor_ros.nodes.web.viewers import View

SETTINGS = (
    Setting("address", "127.0.0.1", "Where the page listens. Beyond loopback, it needs a token."),
    Setting("port", DEFAULT_PORT, "The page's port. 0 picks a free one.", (0, 65535)),
    *(replace(each, default=15.0) if each.name == "max_rate" else each for each in STREAM_SETTINGS),
)


class TeachNode(Node):
    def __init__(self) -> None:
        super().__init__("teach")
        settings = Settings(self, SETTINGS)
        self._cameras = camera_names(settings)
        self._model: RunningModel | None = None
        self._camera_faults = dict.fromkeys(self._cameras, "")
        self._resources = contextlib.ExitStack()
        self._painter = NewestWins("painter")
        self._trainer = TrainerLink(self, len(self._cameras), self._tell, self._redraw_frozen)
        access = Access(settings["address"], store_folder(self) / "token")
        self._server = Server(access, settings["port"], self)
        self._resources.callback(self._server.close)
        self._resources.callback(self._painter.close)
        self._streams = {
            camera: CameraStream(
                self,
                camera,
                settings,
                self._painter,
                partial(self._server.wants, View(camera, False)),
                partial(self._draw_live, camera),
            )
            for camera in self._cameras
        }
        for stream in self._streams.values():
            self._resources.callback(stream.close)
        models = ModelSource(self, 1, self._use)
        self._resources.callback(models.close)
        models.start("", follow_trainer=True)
        self._tell()
        steady_timer(self, 1.0, self._tell)
        publish_diagnostics(self, self._reports)
        # Not through the logger, which would publish the token on /rosout.
        print(f"Teach at {access.link(self._server.port)}", flush=True)

    def destroy_node(self) -> None:
        self._resources.close()
        super().destroy_node()

    async def command(self, name: str) -> str:
        return await self._trainer.command(name)

    async def paint(self, label: StrokeLabel) -> None:
        await self._trainer.paint(label)

    async def draft_file(self) -> tuple[int, bytes]:
        version, model = await self._trainer.draft(lambda: self._model)
        return version, await asyncio.to_thread(encode_model, model.segmenter.model)

    def redraw(self, view: View) -> None:
        if view.frozen and view.camera in self._cameras and self._server.wants(view):
            self._painter.submit(partial(self._draw_frozen, view), key=view)

    def _use(self, model: RunningModel) -> None:
        self._model = model
        self._redraw_frozen()

    def _redraw_frozen(self) -> None:
        for camera in self._cameras:
            self.redraw(View(camera, True))

    def _draw_live(self, camera: str, frame: np.ndarray, header: Header) -> bool:
        view, model = View(camera, False), self._model
        self._server.show(view, picture_message(view._asdict(), frame, model and model.segmenter))
        return True

    def _draw_frozen(self, view: View) -> None:
        held, status, model = self._trainer.held(view.camera), self._trainer.status(), self._model
        if held and status:
            name, frame, labels = held
            description = {**view._asdict(), "frame_id": name.frame_id, "stamp": str(name.stamp)}
            strokes = None if labels is None else (labels, status.colors)
            picture = picture_message(description, frame, model and model.segmenter, strokes)
            self._server.show(view, picture)

    def _tell(self) -> None:
        status = self._trainer.status()
        trainer = status and {
            **vars(status),
            # JavaScript's numbers are too short for nanoseconds.
            "held": {camera: str(stamp) for camera, (_, stamp) in status.held.items()},
            "fault": status.fault(),
            "next_color": default_colors(len(status.classes) + 1)[-1],
        }
        cameras = [{"name": name, "fault": fault} for name, fault in self._camera_faults.items()]
        self._server.tell({"trainer": trainer, "cameras": cameras})

    def _reports(self) -> dict[str, Report]:
        reports = {}
        for camera, stream in self._streams.items():
            report = reports[camera or "camera"] = stream.report()
            self._camera_faults[camera] = report.message if report.level is Level.ERROR else ""
        values = {"port": self._server.port}
        if self._trainer.status() is None:
            return {**reports, "": Report(Level.WARN, "no trainer is running", values)}
        return {**reports, "": Report(Level.OK, "serving", values)}
