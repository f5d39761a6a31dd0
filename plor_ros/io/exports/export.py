"""What every format is read into: labels, each with its image where that can be found."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plor_ros.errors import InputError, naming
from plor_ros.io.class_files import read_text
from plor_ros.io.images import decode_image, opened_image
from plor_ros.io.listing import composed
from plor_ros.io.masks import check_size
from plor_ros.io.sources import Frame, FrameSource, LabelledSource, Pending, counted, some_of

_EXIF_ORIENTATION = 0x0112
# How to stand an array upright, for the orientations that exchange its sides.
_TURNS: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    5: lambda mask: mask.T,
    6: lambda mask: mask.T[:, ::-1],
    7: lambda mask: mask.T[::-1, ::-1],
    8: lambda mask: mask.T[::-1],
}
_STAMP = re.compile(r"(?<![0-9])[0-9]{19}(-[0-9]{1,6})?(?![0-9])")
_FARTHEST = 3  # a shape may reach this many image sizes from the origin


class Label(NamedTuple):
    name: str  # its image's, with no suffix
    file: Path  # where the label is
    draw: Callable[[tuple[int, int]], np.ndarray]  # the mask, given the image's height and width
    image: Path | None
    embedded_image: Callable[[], bytes] | None = None


@dataclass
class Export:
    kind: str
    path: Path
    classes: tuple[str, ...]
    labels: list[Label]
    unlabelled_images: list[Path] = field(default_factory=list)
    other_files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    may_be_binary: bool = False

    @property
    def files(self) -> list[Path]:
        named = (path for label in self.labels for path in (label.file, label.image) if path)
        return [*named, *self.unlabelled_images, *self.other_files]


class LabelledFiles(LabelledSource):
    """An export with its own images."""

    def __init__(self, export: Export) -> None:
        self.name, self.kind, self.classes = str(export.path), export.kind, export.classes
        self.files, self.may_be_binary = export.files, export.may_be_binary
        self._export = export
        self._labels = [label for label in export.labels if label.image or label.embedded_image]
        self._orphans = [x.name for x in export.labels if not (x.image or x.embedded_image)]
        if not self._labels:
            raise InputError(f"{self.name}: no label has its image ({some_of(self._orphans)})")
        labelled: dict[Path, Label] = {}
        for label in self._labels:
            if label.image and labelled.setdefault(label.image, label) is not label:
                sources = dict.fromkeys(x.file.name for x in (labelled[label.image], label))
                raise InputError(f"{label.image}: it has two labels, in {' and '.join(sources)}")
        self.count = self._length = len(self._labels)
        self.unpaired_images = len(export.unlabelled_images)
        self.unpaired_labels = len(self._orphans)

    def pending(self) -> Iterator[Pending]:
        return (Pending(label.name, partial(self._load, label)) for label in self._labels)

    @staticmethod
    def _load(label: Label) -> Frame:
        with naming(label.image or label.file):
            read = label.image.read_bytes if label.image else label.embedded_image
            assert read is not None
            content = read()
            image = decode_image(content)
        with naming(label.file):
            mask = label.draw(image.shape[:2])
            if mask.shape != image.shape[:2] == mask.shape[::-1]:
                # The tool ignored the photo's EXIF rotation, so the mask needs the same turn.
                with opened_image(content) as header:
                    turn = _TURNS.get(header.getexif().get(_EXIF_ORIENTATION, 1))
                mask = np.ascontiguousarray(turn(mask)) if turn else mask
            check_size(mask, image)
        return Frame(label.name, image, mask=mask)

    def notes(self) -> list[str]:
        images = [path.name for path in self._export.unlabelled_images]
        left_out = (images, "image", "label"), (self._orphans, "label", "image")
        return self._export.notes + [
            f"{self.name}: left out {counted(len(names), noun)} with no {other} ({some_of(names)})"
            for names, noun, other in left_out
            if names
        ]


class LabelledFrames(LabelledSource):
    """An export's labels on the frames of a bag, video or folder that have the same names."""

    def __init__(self, source: FrameSource, export: Export) -> None:
        self.name, self.kind, self.classes = source.name, export.kind, export.classes
        self.files = [*source.files, *export.files]
        self.may_be_binary = export.may_be_binary
        self.count, self.rate = len(export.labels), source.rate
        self._source, self._export = source, export
        self._orphans: list[str] = []
        self._labels: dict[str, Label] = {}
        for label in export.labels:
            key = self._key(label.name)
            if self._labels.setdefault(key, label) is not label:
                raise InputError(f"{label.file}: the frame {key} is labelled twice")

    @staticmethod
    def _key(name: str) -> str:
        """Some tools add to a file's name, so a stamp counts wherever it stands."""
        stamp = _STAMP.search(name)
        return stamp[0] if stamp else composed(name.rpartition("/")[2])

    def pending(self) -> Iterator[Pending]:
        unused, total = dict(self._labels), 0
        for item in self._source.pending():
            total += 1
            if label := unused.pop(self._key(item.name), None):
                yield Pending(item.name, partial(self._load, item, label))
        self._orphans = [label.name for label in unused.values()]
        self.unpaired_labels = len(unused)
        self.unpaired_images = total - len(self._labels) + len(unused)
        if len(unused) == len(self._labels):
            raise InputError(
                f"{self._export.path}: no label ({some_of(self._orphans)}) is named after a frame "
                f"of {self.name}: keep the names that `plor extract` gives"
            )

    @staticmethod
    def _load(item: Pending, label: Label) -> Frame | None:
        frame = item.load()
        if frame is None:
            return None
        with naming(label.file):
            mask = label.draw(frame.image.shape[:2])
            check_size(mask, frame.image)
        return frame._replace(mask=mask)

    def notes(self) -> list[str]:
        notes = self._source.notes() + self._export.notes
        if self.unpaired_images or self._orphans:
            names = f" ({some_of(self._orphans)})" if self._orphans else ""
            notes.append(
                f"{self.name}: unpaired: {counted(self.unpaired_images, 'frame')} and "
                f"{counted(self.unpaired_labels, 'label')}{names}"
            )
        return notes


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"not valid JSON ({error})") from error


@contextmanager
def well_formed(kind: str) -> Iterator[None]:
    """Report a missing or mistyped field of a JSON file as bad input."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not a valid {kind} file: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"not a valid {kind} file: {error}") from error


def checked_points(coordinates: Sequence[Any], shape: tuple[int, int]) -> np.ndarray:
    """Return (N, 2) points. Drawing takes time and memory for all of a shape, seen or not."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= _FARTHEST * max(*shape, 1000)).all():
        raise InputError("a shape has a point that is far outside its image, or not a number")
    return points
