"""Write images and class names to a new bag."""

import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)

from plor_ros.errors import InputError
from plor_ros.io.bags.types import (
    COMPRESSED_IMAGE,
    DETECTIONS,
    IMAGE,
    LABEL_INFO,
    STRING,
    VISION_CLASS,
    typestore,
)
from plor_ros.io.encodings import image_fields
from plor_ros.io.outputs import Staging
from plor_ros.io.sources import Frame
from plor_ros.limits import UNKNOWN

if TYPE_CHECKING:
    from plor_ros.vision.boxes import Detection

_METADATA_VERSION: Final = 8  # Humble cannot read 9
_FIRST_STAMP = 10**9  # zero means "no stamp" to many nodes
_JPEG_FORMAT = "bgr8; jpeg compressed bgr8"
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def stamped(frame: Frame, index: int, rate: float) -> Frame:
    """Give a frame that came from no bag the stamp of its place in a stream at `rate`."""
    if frame.stamp is not None:
        return frame
    stamp = _FIRST_STAMP + round(index * 1e9 / rate)
    return frame._replace(stamp=stamp, time=stamp, frame_id="camera")


class BagWriter:
    """Each message takes the header and the recording time of a stamped frame."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._ros1 = isinstance(writer, rosbag1.Writer)
        self._store = typestore(self._ros1)
        self._connections: dict[str, Connection] = {}

    def write_image(self, topic: str, frame: Frame, image: np.ndarray | bytes) -> None:
        """Write a BGR or grey array as an Image, or a JPEG's bytes as a CompressedImage."""
        header = self._header(frame)
        if isinstance(image, bytes):
            data = np.frombuffer(image, np.uint8)
            self._write(
                topic, frame, COMPRESSED_IMAGE, header=header, format=_JPEG_FORMAT, data=data
            )
        else:
            self._write(topic, frame, IMAGE, header=header, **image_fields(image, np.asarray))

    def write_class_names(self, topic: str, frame: Frame, classes: Sequence[str]) -> None:
        self._write(topic, frame, STRING, data="\n".join(classes))

    def write_label_info(
        self, topic: str, frame: Frame, classes: Sequence[str], threshold: float
    ) -> None:
        names = [*enumerate(classes), (UNKNOWN, "unknown")]
        class_map = [self._new(VISION_CLASS, class_id=i, class_name=name) for i, name in names]
        header = self._header(frame)
        self._write(
            topic, frame, LABEL_INFO, header=header, class_map=class_map, threshold=threshold
        )

    def write_detections(self, topic: str, frame: Frame, found: Sequence["Detection"]) -> None:
        def vision(kind: str, *fields: Any) -> Any:
            return self._store.types[f"vision_msgs/msg/{kind}"](*fields)

        def geometry(kind: str, *fields: Any) -> Any:
            return self._store.types[f"geometry_msgs/msg/{kind}"](*fields)

        header = self._header(frame)
        origin = geometry("Pose", geometry("Point", 0, 0, 0), geometry("Quaternion", 0, 0, 0, 1))
        no_pose = geometry("PoseWithCovariance", origin, np.zeros(36))
        detections = []
        for each in found:
            hypothesis = vision("ObjectHypothesis", each.name, each.score)
            results = [vision("ObjectHypothesisWithPose", hypothesis, no_pose)]
            centre = vision("Pose2D", vision("Point2D", *each.centre), 0.0)
            box = vision("BoundingBox2D", centre, *each.size)
            detections.append(vision("Detection2D", header, results, box, ""))
        self._write(topic, frame, DETECTIONS, header=header, detections=detections)

    def _header(self, frame: Frame) -> Any:
        assert frame.stamp is not None
        seconds, nanoseconds = divmod(frame.stamp, 10**9)
        stamp = self._new("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
        sequence = {"seq": 0} if self._ros1 else {}
        return self._new("std_msgs/msg/Header", stamp=stamp, frame_id=frame.frame_id, **sequence)

    def _new(self, kind: str, **fields: Any) -> Any:
        return self._store.types[kind](**fields)

    def _write(self, topic: str, frame: Frame, kind: str, **fields: Any) -> None:
        if topic not in self._connections:
            latched = {"latching": 1} if self._ros1 else {"offered_qos_profiles": [_LATCHED]}
            self._connections[topic] = self._writer.add_connection(
                topic,
                kind,
                typestore=self._store,
                **(latched if kind in (STRING, LABEL_INFO) else {}),
            )
        serialize = self._store.serialize_ros1 if self._ros1 else self._store.serialize_cdr
        content = serialize(self._new(kind, **fields), kind)
        self._writer.write(self._connections[topic], frame.time, content)


@contextmanager
def new_bag(path: Path) -> Iterator[BagWriter]:
    """Write a bag whole or not at all, and never over another.

    NAME.mcap is one compressed file, and NAME.bag is for ROS 1. Any other name is a folder with
    SQLite storage, which every ROS 2 release plays.
    """
    if path.is_symlink() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise InputError(f"{path}: it already exists, and a bag is never overwritten")
    if not path.name:
        raise InputError(f"{path}: give the bag a name of its own")
    suffix = path.suffix.lower()
    with Staging(path.parent) as staging, tempfile.TemporaryDirectory() as scratch:
        # rosbags takes "#" or "%" in a path for part of a URI.
        plain = Path(scratch, "staging")
        plain.symlink_to(staging.folder)
        draft = plain / "bag"
        writer: Any
        if suffix == ".bag":
            writer = rosbag1.Writer(draft)
        elif suffix == ".mcap":
            storage = rosbag2.StoragePlugin.MCAP
            writer = rosbag2.Writer(draft, version=_METADATA_VERSION, storage_plugin=storage)
            writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        else:
            writer = rosbag2.Writer(draft, version=_METADATA_VERSION)
        try:
            with writer:
                yield BagWriter(writer)
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from error
        inside = f"bag/bag{suffix}" if suffix in (".mcap", ".db3") else "bag"
        staging.publish(inside, path.name)
