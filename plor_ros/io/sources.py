"""What all sources of frames share, labelled or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plor_ros.io.examples import Example

DEFAULT_RATE = 30.0  # frames a second, for a source that has no rate of its own


class Frame(NamedTuple):
    name: str  # unique in its source; in a FrameSource, also safe as a file's stem
    image: np.ndarray  # (H, W, 3) uint8 BGR
    stamp: int | None = None  # a bag's header stamp, in nanoseconds
    frame_id: str = ""
    time: int | None = None  # when a bag recorded it, in nanoseconds
    mask: np.ndarray | None = None  # (H, W) uint8 ids, in a LabelledSource


class Pending(NamedTuple):
    """A frame that is found but not yet decoded."""

    name: str
    # Any thread may call it. It raises InputError on a bad file, and gives None for a bad message,
    # which a user cannot take out of a bag and which the source's notes then count.
    load: Callable[[], Frame | None]


class Source(ABC):
    """Streams its frames from the start each time, in the same order."""

    name: str
    count: int | None = None  # how many frames to expect; a header may be wrong about it
    rate: float | None = None  # frames a second
    live = False  # frames come at their own pace, and never end
    files: Sequence[Path] = ()  # what no output may replace

    @abstractmethod
    def pending(self) -> Iterator[Pending]: ...

    def frames(self) -> Iterator[Frame]:
        return (frame for item in self.pending() if (frame := item.load()) is not None)

    def notes(self) -> list[str]:
        """Return what a user should know about the last pass, such as what was left out."""
        return []


class FrameSource(Source):
    def __iter__(self) -> Iterator[Frame]:
        return self.frames()


class LabelledSource(Source):
    """A LabelledSet whose frames can also be decoded on several threads."""

    kind: str  # the format's name, for people
    classes: tuple[str, ...]
    may_be_binary = False  # whether masks of 0 and 255 would read as one class and no labels
    unpaired_images = 0
    unpaired_labels = 0
    _length: int | None = None

    def __len__(self) -> int:
        if self._length is None:
            self._length = sum(1 for _ in self.frames())
        return self._length

    def __iter__(self) -> Iterator[Example]:
        for frame in self.frames():
            assert frame.mask is not None
            yield Example(frame.name, frame.image, frame.mask)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str]) -> str:
    """Return the first few names, for a message."""
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
