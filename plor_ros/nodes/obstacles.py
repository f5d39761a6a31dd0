"""`segmentation/obstacles` and `segmentation/free_space`, for Nav2's obstacle layer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, PointCloud2, PointField
from std_msgs.msg import Header

from plor_ros.errors import InputError
from plor_ros.nodes import qos
from plor_ros.nodes.camera import camera_topic
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.messages import byte_field
from plor_ros.nodes.settings import Setting, Settings
from plor_ros.vision.ground import GroundView, Lens, Mount

DRIVABLE = Setting(
    "drivable",
    [""],
    "The classes that the robot may drive on. All others are obstacles.",
    live=True,
)
MOUNT_SETTINGS = (
    Setting("camera_height", 0.0, "Metres from the ground to the lens.", (0, 100), live=True),
    Setting("camera_pitch", 0.0, "Radians that the camera looks down.", (-1.58, 1.58), live=True),
    Setting("min_range", 0.0, "Metres of ground to ignore, such as a bumper.", (0, 100), live=True),
    Setting("max_range", 5.0, "Metres of ground to search for obstacles.", (0.1, 100), live=True),
    Setting("rectified", False, "The frames have had their lens distortion removed."),
)

_FIELDS = [
    PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
    for place, name in enumerate("xyz")
]


def mount_settings(camera: str) -> list[Setting]:
    """Return a camera's own MOUNT_SETTINGS. Like its topics, they move under its name."""
    return [replace(each, name=_parameter(camera, each.name)) for each in MOUNT_SETTINGS]


class Obstacles:
    """One camera's clouds. While they cannot be right none is published, which stops Nav2."""

    def __init__(self, node: Node, camera: str, settings: Settings) -> None:
        self._node = node
        self._camera = camera
        self._settings = settings
        self._publishers = [
            qos.advertise(node, PointCloud2, camera_topic(camera, f"segmentation/{name}"))
            for name in ("obstacles", "free_space")
        ]
        self._info_topic = _info_topic(node, camera)
        self._subscription: Subscription | None = None
        self._profile: QoSProfile | None = None
        self._info: CameraInfo | None = None
        self._view = lru_cache(1)(_view_or_fault)
        self._report = Report(Level.OK, "")

    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers)

    def check(self) -> Report:
        """Call it each second while active. `camera_info` is read only while it is of use."""
        wanted, profile = self.wanted(), None
        if self._mounted("camera_height") and (wanted or self._info is None):
            offers = self._node.get_publishers_info_by_topic(self._info_topic)
            latched = offers and all(qos.is_latched(offer.qos_profile) for offer in offers)
            profile = qos.LATCHED if latched else qos.BEST_EFFORT_STREAM
        self._listen(profile)
        return self._report if wanted else Report(Level.OK, "")

    def rest(self) -> None:
        self._listen(None)

    def publish(self, header: Header, labels: np.ndarray, classes: Sequence[str]) -> None:
        try:
            drivable = self._drivable(classes)
            view = self._current_view(labels.shape[1], labels.shape[0])
        except InputError as error:
            self._report = Report(Level.ERROR, f"no obstacles are published: {error}")
            return
        for publisher, points in zip(
            self._publishers, view.boundary(labels, drivable), strict=True
        ):
            if publisher.get_subscription_count():
                publisher.publish(_cloud(points, header))
        self._report = Report(Level.OK, "", {"blind_range_m": f"{view.blind_range:.2f}"})

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _listen(self, profile: QoSProfile | None) -> None:
        if profile is self._profile:
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._profile, self._subscription = profile, None
        if profile is None:
            return
        self._subscription = self._node.create_subscription(
            CameraInfo, self._info_topic, lambda info: setattr(self, "_info", info), profile
        )

    def _mounted(self, name: str) -> Any:
        return self._settings[_parameter(self._camera, name)]

    def _drivable(self, classes: Sequence[str]) -> np.ndarray:
        names = [name for name in self._settings["drivable"] if name]
        if not names:
            raise InputError(f"set drivable to some of {', '.join(classes)}")
        for name in names:
            if name not in classes:
                raise InputError(f"drivable names {name!r}, and the model has {', '.join(classes)}")
        table = np.zeros(256, np.uint8)
        table[[classes.index(name) for name in names]] = 1
        return table

    def _current_view(self, width: int, height: int) -> GroundView:
        *place, rectified = (self._mounted(each.name) for each in MOUNT_SETTINGS)
        mount = Mount(*place)
        if not mount.height:
            raise InputError(f"set {_parameter(self._camera, 'camera_height')}")
        if self._info is None:
            raise InputError(f"nothing has come on {self._info_topic}")
        view = self._view(lens_of(self._info, rectified), mount, (width, height))
        if isinstance(view, str):
            raise InputError(view)
        return view


def lens_of(info: CameraInfo, rectified: bool) -> Lens:
    """Return the lens of the part of the sensor that the frames show. Binning only scales it."""
    matrix = np.reshape(info.p, (3, 4)) if rectified else np.reshape(info.k, (3, 3))
    lens = Lens(
        (info.roi.width or info.width, info.roi.height or info.height),
        (matrix[0, 0], matrix[1, 1]),
        (matrix[0, 2] - info.roi.x_offset, matrix[1, 2] - info.roi.y_offset),
    )
    if rectified:
        return lens
    return lens._replace(model=info.distortion_model, distortion=tuple(info.d))


def _view_or_fault(lens: Lens, mount: Mount, size: tuple[int, int]) -> GroundView | str:
    """A fault is returned, so that the cache spares each frame the work of finding it again."""
    try:
        return GroundView(lens, mount, size)
    except InputError as error:
        return str(error)


def _parameter(camera: str, name: str) -> str:
    return f"{camera.strip('/').replace('/', '.')}.{name}" if camera else name


def _info_topic(node: Node, camera: str) -> str:
    """Unless it is remapped itself, `camera_info` lies beside the image, as drivers put it."""
    own = camera_topic(camera, "camera_info")
    resolved: str = node.resolve_topic_name(own)
    if resolved != node.resolve_topic_name(own, only_expand=True):
        return resolved
    return (
        f"{node.resolve_topic_name(camera_topic(camera, 'image')).rpartition('/')[0]}/camera_info"
    )


def _cloud(points: np.ndarray, header: Header) -> PointCloud2:
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=_FIELDS,
        point_step=12,
        row_step=points.nbytes,
        data=byte_field(points.tobytes()),
        is_dense=True,
    )
