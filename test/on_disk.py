"""Labelled folders and bags on disk, and `plor` to run on them."""

import contextlib
import io
import json
from typing import NamedTuple

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from synthetic import scenes

from plor_ros.cli.main import main
from plor_ros.io.bags.types import typestore


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def plor(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def succeeds(*arguments):
    outcome = plor(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def figures(*arguments):
    """Return what `plor evaluate --json` prints."""
    return json.loads(succeeds("evaluate", *arguments, "--json").out)


def refusal(*arguments):
    """Return the one line with which `plor` refuses."""
    outcome = plor(*arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1), outcome
    return outcome.err


def write_folder(root, data=None):
    data = data or scenes(4, first_seed=100)
    for part in ("images", "masks"):
        (root / part).mkdir(parents=True)
    (root / "classes.txt").write_text("\n".join(data.classes) + "\n")
    for name, image, mask in data:
        cv2.imwrite(str(root / "images" / f"{name}.png"), image)
        cv2.imwrite(str(root / "masks" / f"{name}.png"), mask)
    return root


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def write_bag(path, messages, storage="SQLITE3", compression=None):
    """Record (topic, stamp, content) with `rosbags` alone; a path that ends in .bag is ROS 1.

    A text becomes a String, bytes a CompressedImage, and an array an Image.
    """
    ros1 = path.suffix == ".bag"
    store = typestore(ros1)
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, (topic, stamp, content) in enumerate(messages):
            message = _message(store, ros1, stamp, content)
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
            writer.write(connections[topic], 10**18 + index * 10**7, serialize(message, kind))
    return path


def _message(store, ros1, stamp, content):
    types = store.types
    if isinstance(content, str):
        return types["std_msgs/msg/String"](content)
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    header = types["std_msgs/msg/Header"](*[7] * ros1, time, "lens")
    if isinstance(content, bytes):
        data = np.frombuffer(content, np.uint8)
        return types["sensor_msgs/msg/CompressedImage"](header, "jpeg", data)
    encoding = "16UC1" if content.dtype == np.uint16 else "mono8" if content.ndim == 2 else "bgr8"
    height, width = content.shape[:2]
    data = content.reshape(-1).view(np.uint8)
    return types["sensor_msgs/msg/Image"](
        header, height, width, encoding, 0, len(data) // height, data
    )
