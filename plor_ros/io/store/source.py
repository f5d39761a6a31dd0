"""A store as labelled data, for `plor train` and the other commands."""

import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from plor_ros.errors import InputError
from plor_ros.io.sources import Frame, LabelledSource, Pending
from plor_ros.io.store.database import Database
from plor_ros.io.store.labels import Labels


class StoredFrames(LabelledSource):
    """The store as it was when this was made. A trainer may go on writing meanwhile."""

    kind = "trainer's store"

    def __init__(self, folder: Path) -> None:
        database = Database(folder, write=False)
        weakref.finalize(self, database.close)
        self._labels = Labels(database)
        self._frames = self._labels.frames()
        if not self._frames:
            raise InputError(f"{folder}: the store holds no labels yet")
        self.name = str(folder)
        self.classes = self._labels.classes()
        self.count = self._length = len(self._frames)
        self.files = [path for path in folder.rglob("*") if path.is_file()]

    def pending(self) -> Iterator[Pending]:
        for frame in self._frames:
            name = f"{frame:06d}"
            yield Pending(name, partial(self._load, name, frame))

    def _load(self, name: str, frame: int) -> Frame:
        image = self._labels.image(frame)
        assert image is not None
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        return Frame(name, image, mask=self._labels.mask(frame))
