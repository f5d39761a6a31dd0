"""The frames that a label can name: each camera's latest few, and the one that is held."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message
from plor_ros.io.store.labels import Picture
from plor_ros.vision.strokes import Stroke

_MESSAGE_OVERHEAD = 2000  # bytes, so that tiny frames are limited too


class FrameName(NamedTuple):
    frame_id: str  # empty: any camera's
    stamp: int  # nanoseconds; 0: the held frame

    def __str__(self) -> str:
        seconds, nanoseconds = divmod(self.stamp, 10**9)
        frame = f"the frame stamped {seconds}.{nanoseconds:09d}" if self.stamp else "a held frame"
        return f"{frame} of {self.frame_id[:80]!r}" if self.frame_id else frame


class StrokeLabel(NamedTuple):
    frame: FrameName
    class_name: str
    stroke: Stroke
    id: int = 0


class MaskLabel(NamedTuple):
    frame: FrameName
    ids: np.ndarray


class FrameMissing(InputError):
    """No frame has the stamp. It may be gone, or yet to come."""


@dataclass(eq=False)
class Arrival:
    """An Image or CompressedImage. Few are ever labelled, so it is decoded only then."""

    name: FrameName
    message: Any
    bit_depth: int
    held: Picture | None = None
    outdated: bool = False  # the clock has since jumped back, so its stamp may come again

    def picture(self) -> Picture:
        return self.held or Picture(frame_from_message(self.message, self.bit_depth), *self.name)

    def bytes(self) -> int:
        return len(self.message.data) + _MESSAGE_OVERHEAD


class RecentFrames:
    """The cameras share `budget` bytes equally. Each keeps its newest frame, however large."""

    def __init__(self, cameras: Sequence[str], budget: int) -> None:
        self.held: dict[str, Arrival] = {}
        self._frames: dict[str, deque[Arrival]] = {camera: deque() for camera in cameras}
        self._bytes = dict.fromkeys(cameras, 0)
        self._share = budget // len(cameras)

    def add(self, camera: str, arrival: Arrival) -> bool:
        """Return whether the camera's clock has jumped back."""
        frames, stamp = self._frames[camera], arrival.name.stamp
        jumped = bool(frames) and stamp < frames[-1].name.stamp
        while jumped and frames and frames[-1].name.stamp >= stamp:
            self._bytes[camera] -= frames.pop().bytes()
        if jumped and camera in self.held:
            self.held[camera].outdated = True
        frames.append(arrival)
        self._bytes[camera] += arrival.bytes()
        while self._bytes[camera] > self._share and len(frames) > 1:
            self._bytes[camera] -= frames.popleft().bytes()
        return jumped

    def hold(self) -> dict[str, Picture]:
        """Hold the newest frame of each camera that has a readable one."""
        held, fault = {}, "no frame has arrived yet"
        for camera, frames in self._frames.items():
            try:
                if frames:
                    newest = frames[-1]
                    held[camera] = Arrival(
                        newest.name, newest.message, newest.bit_depth, newest.picture()
                    )
            except InputError as error:
                fault = str(error)
        if not held:
            raise InputError(fault)
        self.held = held
        return {camera: arrival.picture() for camera, arrival in held.items()}

    def find(self, name: FrameName, by_person: bool) -> Arrival:
        """Return the one frame that has this name, or refuse: a guess would teach a falsehood."""

        def fits(arrival: Arrival) -> bool:
            frame_id, stamp = arrival.name
            return name.stamp in (0, stamp) and name.frame_id in ("", frame_id)

        # A person is looking at the held frame; a machine labels the stream.
        found = [arrival for arrival in self.held.values() if fits(arrival)]
        if name.stamp == 0:
            if not found:
                raise InputError(f"it needs {name}: call trainer/capture first, or give a stamp")
            if not by_person and found[0].name.stamp == 0:
                raise InputError("the camera stamps no frames, so a mask cannot name one")
        elif not (by_person and found):
            found = [arrival for arrival in found if not arrival.outdated]
            found += [each for frames in self._frames.values() for each in frames if fits(each)]
        if not found:
            raise FrameMissing(f"{name} is gone, or never came")
        first = found[0]
        if any(other.name != first.name for other in found):
            raise InputError(f"several cameras have {name}: set the label's frame_id")
        if any(
            other.message is not first.message
            and bytes(other.message.data) != bytes(first.message.data)
            for other in found
        ):
            raise InputError(f"different frames share a stamp and a frame_id, so {name} is unclear")
        return first
