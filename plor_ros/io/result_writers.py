"""Where `plor segment` puts its results: mask files, an overlay video or a bag.

Each is a context manager, which leaves nothing behind after an error.
"""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.frames import video_address
from plor_ros.io.images import encode_jpeg, encode_png
from plor_ros.io.model_file import Model
from plor_ros.io.outputs import Staging, check_output_file
from plor_ros.io.result_folder import ResultFolder
from plor_ros.io.sources import DEFAULT_RATE, Frame, Source
from plor_ros.vision.boxes import Detection
from plor_ros.vision.drawing import Palette

# OpenCV's wheels have no H.264 encoder.
VIDEO_CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}
_LONGEST_JPEG_SIDE = 65500


class Job(NamedTuple):
    source: Source
    model: Model
    model_path: Path
    min_confidence: float
    overlays: bool
    boxes: bool

    @property
    def inputs(self) -> list[Path]:
        return [self.model_path, *self.source.files]


class Segmented(NamedTuple):
    frame: Frame
    labels: np.ndarray
    confidence: np.ndarray
    boxes: Sequence[Detection]

    def overlay(self, palette: Palette) -> np.ndarray:
        return palette.outline(palette.overlay(self.frame.image, self.labels), self.boxes)


class Writer(NamedTuple):
    prepare: Callable[[Segmented], Any]  # on any thread
    write: Callable[[Any], None] = lambda prepared: None  # in the frames' order


@contextmanager
def mask_files(folder: Path, job: Job) -> Iterator[Writer]:
    """Write masks/NAME.png, overlays/NAME.jpg, boxes/NAME.json and classes.txt."""
    palette = Palette(job.model.colors)

    def prepare(result: Segmented) -> None:
        frame, labels = result.frame, result.labels
        files.write(f"masks/{frame.name}.png", encode_png(labels))
        if job.overlays and max(labels.shape) <= _LONGEST_JPEG_SIDE:
            files.write(f"overlays/{frame.name}.jpg", encode_jpeg(result.overlay(palette)))
        if job.boxes:
            boxes = [
                {"class": box.name, "score": round(box.score, 4), "box": box.box, "area": box.area}
                for box in result.boxes
            ]
            files.write(f"boxes/{frame.name}.json", json.dumps(boxes).encode())

    with Staging(folder) as staging:
        files = ResultFolder(staging, job.inputs, job.model.classes)
        yield Writer(prepare)
        files.publish()


@contextmanager
def overlay_video(path: Path, job: Job) -> Iterator[Writer]:
    """Frames take the size of the first one, less an odd row or column, as codecs demand."""
    codec = VIDEO_CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(VIDEO_CODECS)}")
    check_output_file(path, job.inputs)
    palette = Palette(job.model.colors)
    draft = f"video{path.suffix.lower()}"
    video, size, frames = cv2.VideoWriter(), (0, 0), 0

    def write(overlay: np.ndarray) -> None:
        nonlocal size, frames
        if not frames:
            size = max(overlay.shape[1] & ~1, 2), max(overlay.shape[0] & ~1, 2)
            rate = round(min(max(job.source.rate or DEFAULT_RATE, 1), 240), 2)
            code = cv2.VideoWriter.fourcc(*codec)
            if not video.open(address, cv2.CAP_FFMPEG, code, rate, size):
                raise InputError(f"{path}: cannot write a video of {size[0]}x{size[1]}")
        video.write(cv2.resize(overlay, size))
        frames += 1

    with Staging(path.parent) as staging:
        address = video_address(staging.folder / draft)
        try:
            yield Writer(lambda result: result.overlay(palette), write)
        finally:
            video.release()
        # OpenCV does not report a failed write.
        if not frames or not cv2.VideoCapture(address, cv2.CAP_FFMPEG).grab():
            raise InputError(f"{path}: the video could not be written; is the disk full?")
        staging.publish(draft, path.name)


@contextmanager
def segmentation_bag(path: Path, job: Job) -> Iterator[Writer]:
    """Write the segmenter's topics, with the headers and recording times of the input."""
    from plor_ros.io.bags.writer import new_bag, stamped  # only bags need rosbags

    palette = Palette(job.model.colors)
    positions = itertools.count()

    def prepare(result: Segmented) -> Any:
        frame, labels, confidence, boxes = result
        images: dict[str, np.ndarray | bytes] = {"mask": labels, "confidence": confidence}
        if job.overlays:
            images["overlay/compressed"] = encode_jpeg(result.overlay(palette))
        return frame, images, boxes

    def write(prepared: Any) -> None:
        frame, images, boxes = prepared
        position = next(positions)
        frame = stamped(frame, position, job.source.rate or DEFAULT_RATE)
        if position == 0:
            classes = job.model.classes
            bag.write_label_info("/segmentation/label_info", frame, classes, job.min_confidence)
        for name, image in images.items():
            bag.write_image(f"/segmentation/{name}", frame, image)
        if job.boxes:
            bag.write_detections("/segmentation/detections", frame, boxes)

    with new_bag(path) as bag:
        yield Writer(prepare, write)
