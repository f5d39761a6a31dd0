"""Time and memory by frame size and class count: Python, `plor`, ROS, the page and the trainer."""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench.figures import figure
from bench.inputs import Unavailable, real_frames, trained_model
from bench.node import camera_of, quiet_node, resident_megabytes
from bench.page_viewer import free_port, page_viewer
from bench.stroke_time import stroke_seconds
from bench.timing import interleaved, plor_command
from plor_ros import Segmenter
from plor_ros.evaluation.tables import Table
from plor_ros.io.images import encode_jpeg
from plor_ros.io.model_file import save_model
from plor_ros.learning.robot.stand_in import stand_in_model
from plor_ros.nodes.dds import default_profile
from plor_ros.nodes.process import keep_dds_on_this_computer
from plor_ros.vision.allocator import keep_freed_memory

# Each list has pairs that are ten times apart.
SIZES = [(160, 120), (506, 380), (640, 480), (1214, 683), (1920, 1080), (3840, 2160)]
CLASS_COUNTS = [2, 10, 20, 100]
COLUMNS = ["Python ms", "plor s", "plor MB", "ROS ms", "node MB", "page ms", "stroke ms"]
_IMAGES, _FRAMES, _RATE = 5, 8, 6


def run() -> None:
    if find_spec("rclpy") is None:
        raise Unavailable("rclpy is not installed")
    measure(trained_model("robot", "camvid/train"))


def measure(model: Path) -> None:
    keep_dds_on_this_computer()
    keep_freed_memory()
    with default_profile(), tempfile.TemporaryDirectory() as folder:
        sizes = {"{}x{}".format(*size): costs(model, size) for size in SIZES}
        classes = {}
        for count in CLASS_COUNTS:
            save_model(stand_in_model(count), path := Path(folder, f"{count}.plor"))
            classes[f"{count} classes"] = costs(path, (640, 480))
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in (sizes | classes).items()]
    print(Table(["", *COLUMNS], rows))
    pixels, counts = np.array(list(sizes.values())), np.array(list(classes.values()))
    growth = max((pixels[1] / pixels[0]).max(), (pixels[5] / pixels[3]).max())
    figure("the most that any column grows, at 10 times the pixels", growth, "x", at_most=11)
    figure("the same at 10 times the classes", (counts[2:] / counts[:2]).max(), "x", at_most=11)


def costs(model: Path, size: tuple[int, int]) -> list[float]:
    frames = real_frames("camvid/test", size, _IMAGES)
    python = interleaved({"": Segmenter.load(model).segment}, frames, rounds=3)[""]
    with tempfile.TemporaryDirectory() as folder:
        (images := Path(folder, "images")).mkdir()
        for number, frame in enumerate(frames):
            (images / f"{number}.jpg").write_bytes(encode_jpeg(frame))
        command = plor_command("segment", model, images, "-o", Path(folder, "out"))
    return [python, *command, *_live_costs(model, frames), 1000 * stroke_seconds(model, frames)]


def _live_costs(model: Path, frames: list[np.ndarray]) -> tuple[float, float, float]:
    """Return the median ms from a frame to its mask, the node's MB, and the ms to the page."""
    with camera_of(frames) as camera:
        with quiet_node("segmenter", camera.namespace, model=model) as node:
            camera.play(lambda: camera.answers, _RATE)
            camera.play(lambda: len(camera.answers) > _FRAMES, _RATE)
            memory = resident_megabytes(node.process.pid)
        to_mask = np.median([latency for latency, _ in camera.answers.values()])

        port = free_port()
        camera.publish_model(model)
        with quiet_node("teach", camera.namespace, port=port), page_viewer(port) as pictures:
            camera.play(lambda: pictures, _RATE)
            settled = time.perf_counter() + 1  # until the model has loaded
            camera.play(lambda: time.perf_counter() > settled, _RATE)
            pictures.clear()
            camera.play(lambda: len(pictures) > _FRAMES, _RATE)
    waits = [shown - max(sent for sent in camera.sent if sent < shown) for shown in pictures]
    return 1000 * float(to_mask), memory, 1000 * float(np.median(waits))
