"""Frames of an image, a folder, a video, a bag or a webcam."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from plor_ros.errors import InputError, naming
from plor_ros.io.images import read_image
from plor_ros.io.listing import IMAGE_SUFFIXES, by_name, image_folder, is_bag, list_files, visible
from plor_ros.io.sources import Frame, FrameSource, Pending, some_of
from plor_ros.limits import check_frame_size

_WEBCAM = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_FFMPEG_QUIET = "-8"
_TEXT_CODEC = int.from_bytes(b"ansi", "little")


def open_frames(source: str | Path, topic: str | None = None) -> FrameSource:
    """Open an image, a folder of them, a video, a bag's camera, or webcam N or /dev/videoN."""
    path = Path(source)
    if is_bag(path):
        from plor_ros.io.bags.camera import BagFrames
        from plor_ros.io.bags.reader import Bag

        return BagFrames(Bag(path), topic)
    webcam = None if path.is_file() or path.is_dir() else _WEBCAM.fullmatch(str(source))
    if not webcam:
        with naming(path):
            path.stat()
    if topic:
        raise InputError(f"{path}: only a bag has topics, and this is not one")
    if webcam:
        return Video(f"/dev/video{webcam[1]}", live=True)
    if path.is_dir():
        folder = image_folder(path)
        paths = list_files(folder)
        if not paths:
            others = some_of([entry.name for entry in visible(folder)])
            advice = f", only {others}: pass one folder of images, video or bag" if others else ""
            raise InputError(f"{folder}: the folder holds no images{advice}")
        return ImageFiles(str(path), paths)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles(str(path), [path])
    return Video(str(path), live=False)


class ImageFiles(FrameSource):
    def __init__(self, name: str, paths: list[Path]) -> None:
        self.name = name
        self.files = paths
        self.count = len(paths)
        by_name(paths, paths[0].parent)  # refuses two of one name

    def pending(self) -> Iterator[Pending]:
        return (Pending(path.stem, partial(self._load, path)) for path in self.files)

    @staticmethod
    def _load(path: Path) -> Frame:
        return Frame(path.stem, read_image(path))


class Video(FrameSource):
    """A video file or a webcam. Frames are named by their position, from 000000."""

    def __init__(self, name: str, live: bool) -> None:
        self.name = name
        self.live = live
        self.files = [Path(name)]
        self._read = 0
        capture = self._open()
        count, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        capture.release()
        self.count = int(count) if count > 0 and not live else None
        self.rate = rate if rate > 0 else None

    def pending(self) -> Iterator[Pending]:
        capture = self._open()
        index = 0
        try:
            while (image := capture.read()[1]) is not None:
                name = f"{index:06d}"
                yield Pending(name, partial(Frame, name, image))
                index += 1
        finally:
            capture.release()
        if self.live:
            raise InputError(f"{self.name}: the camera stopped giving frames")
        if index == 0:
            raise InputError(f"{self.name}: no frame of the video can be read")
        self._read = index

    def notes(self) -> list[str]:
        # Some containers only estimate their length, so a frame or two may be missing.
        if self.count and 0 < self._read < self.count - 2:
            return [
                f"{self.name}: only {self._read} of the video's {self.count} frames can be read"
            ]
        return []

    def _open(self) -> cv2.VideoCapture:
        backend = cv2.CAP_V4L2 if self.live else cv2.CAP_FFMPEG
        capture = cv2.VideoCapture(video_address(Path(self.name)), backend)
        with naming(self.name):
            # FFmpeg plays a text file as a film of a terminal.
            if not capture.isOpened() or capture.get(cv2.CAP_PROP_FOURCC) == _TEXT_CODEC:
                raise InputError(
                    "cannot open the camera" if self.live else "not a readable image, video or bag"
                )
            width, height = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
            check_frame_size(int(capture.get(width)), int(capture.get(height)))
        return capture


def video_address(path: Path) -> str:
    """Return a path in the form that OpenCV's video classes need, and make them quiet."""
    # They and FFmpeg would print lines of their own beside our one.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _FFMPEG_QUIET)
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    try:
        # An absolute path keeps FFmpeg from taking "name:" for a protocol.
        return os.fsencode(path.absolute()).decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: OpenCV cannot open a video whose path is not UTF-8") from error
