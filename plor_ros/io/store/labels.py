"""The store's classes, frames and labels."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.classes import check_class_names
from plor_ros.io.images import decode_image, encode_png
from plor_ros.io.store.database import Database, StoreError
from plor_ros.limits import UNKNOWN
from plor_ros.vision.strokes import Patch


@dataclass(eq=False)
class Picture:
    """A camera's frame, which labels may be put on."""

    image: np.ndarray  # (H, W, 3) BGR or (H, W) grey
    frame_id: str
    stamp: int  # nanoseconds

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @cached_property
    def digest(self) -> bytes:
        """The frame's identity. Stamps alone repeat when a clock jumps back."""
        return _digest((self.frame_id, self.stamp), self.image)

    @cached_property
    def png(self) -> bytes:
        return encode_png(self.image)  # JPEG would smooth the fine texture that classes differ in

    def label_digest(self, patch: Patch) -> bytes:
        return _digest((self.digest, patch.left, patch.top, patch.erases), patch.ids)


class StoredLabel(NamedTuple):
    id: int
    frame: int


class Counts(NamedTuple):
    frames: int
    strokes: int  # a person's labels
    masks: int  # a machine's


class Labels:
    """Every frame here has at least one label."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def classes(self) -> tuple[str, ...]:
        return tuple(name for (name,) in self._database.run("SELECT name FROM classes ORDER BY id"))

    def declare(self, names: Sequence[str]) -> None:
        """Give each new name the next id."""
        with self._database.transaction():
            self._declare(names)

    def add(
        self,
        picture: Picture,
        patch: Patch,
        class_names: Sequence[str] = (),
        signature: bytes | None = None,
    ) -> StoredLabel:
        """Store a label with its frame and classes, all or none. A machine's has a signature."""
        ids = zlib.compress(patch.ids.tobytes(), 1)
        frame = self.find(picture)
        png = b"" if frame else picture.png  # encoded before other threads are kept waiting
        with self._database.transaction():
            self._declare(class_names)
            frame = frame or self._database.insert(
                "frames",
                digest=picture.digest,
                frame_id=picture.frame_id,
                stamp=picture.stamp,
                width=picture.size[0],
                height=picture.size[1],
                png=png,
            )
            self._database.insert("revisions", added=picture.label_digest(patch))
            label = self._database.insert(
                "labels",
                frame=frame,
                machine=signature is not None,
                erases=patch.erases,
                x=patch.left,
                y=patch.top,
                width=patch.ids.shape[1],
                signature=signature,
                ids=ids,
            )
        return StoredLabel(label, frame)

    def remove(self, label: int) -> int:
        """Drop a label, and its frame if it was the only one there. Return the frame's number."""
        with self._database.transaction():
            frame = self._database.value("SELECT frame FROM labels WHERE id = ?", label)
            self._database.run("DELETE FROM labels WHERE id = ?", label)
            if not self._database.run("SELECT 1 FROM labels WHERE frame = ? LIMIT 1", frame):
                self._database.run("DELETE FROM frames WHERE id = ?", frame)
            self._database.insert("revisions", added=None)
        return int(frame)

    def last(self, by_person: bool) -> int | None:
        condition = "WHERE machine = 0" if by_person else ""
        return self._database.value(f"SELECT max(id) FROM labels {condition}")

    def revision(self) -> int:
        """Return a number that grows with each change to the labels."""
        return self._database.value("SELECT max(id) FROM revisions") or 0

    def was_ever_added(self, digest: bytes) -> bool:
        return bool(self._database.run("SELECT 1 FROM revisions WHERE added = ? LIMIT 1", digest))

    def counts(self) -> Counts:
        authors = dict(self._database.run("SELECT machine, count(*) FROM labels GROUP BY machine"))
        frames = self._database.value("SELECT count(*) FROM frames")
        return Counts(frames, authors.get(0, 0), authors.get(1, 0))

    def signatures(self) -> dict[int, bytes]:
        return dict(self._database.run("SELECT id, signature FROM labels WHERE machine = 1"))

    def frames(self) -> list[int]:
        return [frame for (frame,) in self._database.run("SELECT id FROM frames ORDER BY id")]

    def find(self, picture: Picture) -> int | None:
        return self._database.value("SELECT id FROM frames WHERE digest = ?", picture.digest)

    def image(self, frame: int) -> np.ndarray | None:
        """Return a frame as it came, BGR or grey, or None if it is gone."""
        png = self._database.value("SELECT png FROM frames WHERE id = ?", frame)
        try:
            return None if png is None else decode_image(png, cv2.IMREAD_UNCHANGED)
        except InputError as error:
            raise self._damaged(frame) from error

    def has_strokes(self, frame: int) -> bool:
        query = "SELECT min(machine) FROM labels WHERE frame = ?"
        return bool(self._database.value(query, frame) == 0)

    def mask(self, frame: int) -> np.ndarray | None:
        """Return a frame's labels painted in order, with a person's on top of any machine's."""
        rows = self._database.run(
            "SELECT frames.height, frames.width, x, y, labels.width, erases, ids "
            "FROM frames JOIN labels ON frame = frames.id WHERE frame = ? "
            "ORDER BY machine DESC, labels.id",
            frame,
        )
        if not rows:
            return None
        try:
            mask = np.full(rows[0][:2], UNKNOWN, np.uint8)
            for _, _, left, top, width, erases, content in rows:
                ids = np.frombuffer(zlib.decompress(content), np.uint8).reshape(-1, width)
                Patch(left, top, ids, erases).paint(mask)
        except (zlib.error, ValueError) as error:
            raise self._damaged(frame) from error
        return mask

    def _declare(self, names: Sequence[str]) -> None:
        known = self.classes()
        new = [name for name in dict.fromkeys(names) if name not in known]
        if new:
            check_class_names([*known, *new])
        for class_id, name in enumerate(new, len(known)):
            self._database.insert("classes", id=class_id, name=name)

    def _damaged(self, frame: int) -> StoreError:
        return StoreError(f"{self._database.path}: frame {frame} is damaged")


def _digest(description: object, pixels: np.ndarray) -> bytes:
    digest = hashlib.sha256(repr((description, pixels.shape)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:16]
