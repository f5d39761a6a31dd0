"""Brush strokes as pixels. The centre of the top left pixel is (0, 0)."""

import math
from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.limits import UNKNOWN

MAX_POINTS = 10_000
MAX_WIDTH = 10_000
MAX_COORDINATE = 30_000  # OpenCV draws in 16.16 fixed point
_MAX_PAINT = 4e9  # pixels, counting overlaps: about a second of drawing


class Shape(Enum):
    LINE = "line"
    DABS = "dabs"
    POLYGON = "polygon"


class Stroke(NamedTuple):
    shape: Shape
    points: np.ndarray  # (point, 2) of x and y
    width: float  # of the brush; a polygon needs none


class Patch(NamedTuple):
    """One label: class ids for a rectangle of a frame."""

    left: int
    top: int
    ids: np.ndarray  # (rows, columns) uint8; UNKNOWN leaves a pixel as it is
    erases: bool = False  # the other pixels lose their label instead

    def within(self, frame: np.ndarray) -> np.ndarray:
        """Return the view of a frame-sized array that the patch lies on."""
        rows, columns = self.ids.shape
        return frame[self.top : self.top + rows, self.left : self.left + columns]

    def paint(self, mask: np.ndarray) -> None:
        np.copyto(
            self.within(mask), np.uint8(UNKNOWN) if self.erases else self.ids, where=self.touched()
        )

    def touched(self) -> np.ndarray:
        return self.ids != UNKNOWN


def rasterise(stroke: Stroke, class_id: int, size: tuple[int, int]) -> Patch:
    """Return a stroke's part of a frame of this (width, height). UNKNOWN makes it an eraser."""
    check_stroke(stroke)
    radius = 0 if stroke.shape is Shape.POLYGON else int(stroke.width / 2)
    points = np.rint(stroke.points).astype(np.int32)
    left, top = np.maximum(points.min(axis=0) - radius, 0).tolist()
    right, bottom = np.minimum(points.max(axis=0) + radius + 1, size).tolist()
    ids = np.full((max(bottom - top, 0), max(right - left, 0)), UNKNOWN, np.uint8)
    if ids.size:
        points -= np.array([left, top], np.int32)
        _draw(ids, stroke.shape, points, radius, 0 if class_id == UNKNOWN else class_id)
    if not (ids != UNKNOWN).any():
        raise InputError(f"the stroke lies outside the {size[0]}x{size[1]} frame")
    return Patch(left, top, ids, erases=class_id == UNKNOWN)


def _draw(ids: np.ndarray, shape: Shape, points: np.ndarray, radius: int, value: int) -> None:
    if shape is Shape.POLYGON:
        cv2.fillPoly(ids, [points], (value,))
    elif shape is Shape.LINE and len(points) > 1:
        cv2.polylines(ids, [points], False, (value,), max(2 * radius, 1))
    else:
        for x, y in points.tolist():
            cv2.circle(ids, (x, y), radius, (value,), cv2.FILLED)


def check_stroke(stroke: Stroke) -> None:
    count, fewest = len(stroke.points), 3 if stroke.shape is Shape.POLYGON else 1
    if not fewest <= count <= MAX_POINTS:
        raise InputError(f"the stroke needs {fewest} to {MAX_POINTS} points, not {count}")
    if not np.isfinite(stroke.points).all():
        raise InputError("a coordinate is NaN or infinite")
    if np.abs(stroke.points).max() > MAX_COORDINATE:
        raise InputError(f"a coordinate is past the limit of {MAX_COORDINATE} px")
    if stroke.shape is Shape.POLYGON:
        return
    if not 0 < stroke.width <= MAX_WIDTH:
        raise InputError(
            f"the brush's width (scale) must be above 0 and at most {MAX_WIDTH} px, "
            f"not {stroke.width:g}"
        )
    length = np.hypot(*np.diff(stroke.points, axis=0).T).sum() if stroke.shape is Shape.LINE else 0
    if (length + count * stroke.width * math.pi / 4) * stroke.width > _MAX_PAINT:
        raise InputError("the stroke is too long for so wide a brush: send fewer points")
