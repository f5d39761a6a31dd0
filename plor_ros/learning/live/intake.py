"""Check labels and put them in the store."""

from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.classes import check_class_names
from plor_ros.io.store.labels import Labels, Picture
from plor_ros.learning.live.variety import Variety, signature
from plor_ros.limits import UNKNOWN
from plor_ros.vision.strokes import Patch, Stroke, rasterise

ERASER = "unknown"


class Change(NamedTuple):
    """A frame whose labels have changed."""

    frame: int
    urgent: bool  # a person is waiting to see the result
    strokes: tuple[Patch, ...] = ()  # new ones, which the next model must show
    image: np.ndarray | None = None  # saves reading it back


class Intake:
    """What a method returns is on the disk. One thread at a time may call them."""

    def __init__(self, labels: Labels, mask_budget: int) -> None:
        self._labels = labels
        self._mask_budget = mask_budget
        self._variety = Variety(labels.signatures())
        self._repeatable: set[bytes] = set()

    def expect_replay(self) -> None:
        """From now on, take a repeat of any earlier label for a recording of it."""
        self._repeatable.clear()

    def add_stroke(self, picture: Picture, class_name: str, stroke: Stroke) -> list[Change]:
        name = class_name.strip()
        if name == ERASER:
            patch, names = rasterise(stroke, UNKNOWN, picture.size), []
            if self._labels.find(picture) is None:
                raise InputError("this frame has no labels to erase")
        else:
            names = list(dict.fromkeys([*self._labels.classes(), name]))
            check_class_names(names)
            patch = rasterise(stroke, names.index(name), picture.size)
        self._refuse_replay(picture, patch)
        label = self._labels.add(picture, patch, names)
        return [Change(label.frame, True, () if patch.erases else (patch,), picture.image)]

    def add_mask(self, picture: Picture, mask: np.ndarray) -> list[Change]:
        """Return no change for a mask that is thinned out at once."""
        if mask.shape != picture.image.shape[:2]:
            sizes = *mask.shape[::-1], *picture.size
            raise InputError("it is {}x{}, and its frame is {}x{}".format(*sizes))
        mask = np.ascontiguousarray(mask)
        class_pixels = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()
        ids = np.flatnonzero(class_pixels[:UNKNOWN])
        if not ids.size:
            return []
        if ids[-1] >= (known := len(self._labels.classes())):
            raise InputError(
                f"it holds the id {ids[-1]}, and {known} classes are known: "
                "name the others in the parameter classes"
            )
        description = signature(picture.image, class_pixels)
        if len(self._variety) >= self._mask_budget and not self._variety.would_gain(description):
            return []
        patch = Patch(0, 0, mask)
        self._refuse_replay(picture, patch)
        label = self._labels.add(picture, patch, signature=description)
        self._variety.add(label.id, description)
        return [Change(label.frame, False)]

    def thin(self) -> list[Change]:
        """Drop a mask if there are too many."""
        if len(self._variety) <= self._mask_budget:
            return []
        return [Change(self._remove(self._variety.most_redundant()), False)]

    def undo(self, by_person: bool) -> list[Change]:
        label = self._labels.last(by_person)
        if label is None:
            raise InputError("there is no label to undo")
        return [Change(self._remove(label), True)]

    def _remove(self, label: int) -> int:
        frame = self._labels.remove(label)
        self._variety.discard(label)
        return frame

    def _refuse_replay(self, picture: Picture, patch: Patch) -> None:
        digest = picture.label_digest(patch)
        if digest not in self._repeatable and self._labels.was_ever_added(digest):
            raise InputError("the store has had this very label before, so it is a replay")
        self._repeatable.add(digest)
