"""Frames of an image, a folder, a video or a webcam."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from plor_ros.errors import InputError, naming
from plor_ros.io.images import IMAGE_SUFFIXES, list_files, read_image
from plor_ros.limits import check_frame_size

_WEBCAM = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_FFMPEG_QUIET = "-8"


class Frame(NamedTuple):
    name: str  # unique in its source, and safe as a file's stem
    image: np.ndarray  # (H, W, 3) uint8 BGR
    stamp: int | None = None  # a bag's header stamp, in nanoseconds
    frame_id: str = ""


class FrameSource(Protocol):
    """Streams its frames from the start each time, and raises InputError on a bad one."""

    name: str
    count: int | None  # None for a webcam; a video's is its header's claim
    rate: float | None  # frames a second, where the source has one
    live: bool  # frames come at their own pace, and never end

    def __iter__(self) -> Iterator[Frame]: ...


def open_frames(source: str | Path) -> FrameSource:
    """Open an image, a folder of images, a labelled folder, a video, or webcam N or /dev/videoN."""
    path = Path(source)
    webcam = _WEBCAM.fullmatch(str(source))
    if webcam and not path.is_file() and not path.is_dir():
        return Video(f"/dev/video{webcam[1]}", live=True)
    with naming(path):
        path.stat()
    if path.is_dir():
        paths = list_files(path / "images" if (path / "images").is_dir() else path)
        if not paths:
            raise InputError(f"{path}: the folder holds no images")
        return ImageFiles(str(path), paths)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles(str(path), [path])
    return Video(str(path), live=False)


class ImageFiles:
    rate: float | None = None
    live = False

    def __init__(self, name: str, paths: list[Path]) -> None:
        self.name = name
        self.paths = paths
        self.count: int | None = len(paths)
        check_distinct_stems(paths)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(path.stem, read_image(path)) for path in self.paths)


def check_distinct_stems(paths: list[Path]) -> None:
    seen: dict[str, Path] = {}
    for path in paths:
        if seen.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: {seen[path.stem].name} has the same name: rename one")


class Video:
    """A video file or a webcam. Frames are named by their position, from 000000."""

    def __init__(self, name: str, live: bool) -> None:
        self.name = name
        self.live = live
        capture = self._open()
        count, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        capture.release()
        self.count = int(count) if count > 0 and not live else None
        self.rate = rate if rate > 0 else None

    def __iter__(self) -> Iterator[Frame]:
        capture = self._open()
        index = 0
        try:
            while (image := capture.read()[1]) is not None:
                yield Frame(f"{index:06d}", image)
                index += 1
        finally:
            capture.release()
        if self.live:
            raise InputError(f"{self.name}: the camera stopped giving frames")
        if index == 0:
            raise InputError(f"{self.name}: no frame of the video can be read")

    def _open(self) -> cv2.VideoCapture:
        # Both libraries would print lines of their own beside our one.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _FFMPEG_QUIET)
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
        # An absolute path keeps FFmpeg from taking "name:" for a protocol.
        backend = cv2.CAP_V4L2 if self.live else cv2.CAP_FFMPEG
        capture = cv2.VideoCapture(os.path.abspath(self.name), backend)
        with naming(self.name):
            if not capture.isOpened():
                raise InputError(
                    "cannot open the camera" if self.live else "not a readable image, video or bag"
                )
            width, height = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
            check_frame_size(int(capture.get(width)), int(capture.get(height)))
        return capture
