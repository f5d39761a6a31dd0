"""One frame's planes on grids of 4, 8 and 16 pixels.

A level's planes are: zero, row, column, whether the frame has colour; the appearance planes at each
of its scales; then, from the scores so far, each class's margin and its presence nearby.
"""

import cv2
import numpy as np

from plor_ros.vision.robot.channels import CELL, add_colour, add_texture, channel_count
from plor_ros.vision.robot.grids import RUN, average_2x2, blur, new_stack
from plor_ros.vision.robot.planes import (
    Planes,
    appearance_plane_count,
    appearance_planes,
    margin_planes,
    presence_planes,
)
from plor_ros.vision.robot.scale import Size, halved
from plor_ros.vision.robot.trees import Questions
from plor_ros.vision.simd import aligned_zeros
from plor_ros.vision.workers import Workers

STRIDES = (16, 8, 4)
SCALES = {16: 4, 8: 3, 4: 1}  # copies of the appearance planes, each more blurred than the last
TEXTURES = {16: 3, 8: 3, 4: 2}  # resolutions at which texture is measured
CONTEXT_KINDS = {16: 2, 8: 2, 4: 1}  # planes for each class
REACH = 12  # how many cells away a test may look
FIXED_PLANES = 4
_ROW, _COLUMN, _HAS_COLOUR = 1, 2, 3


def first_context_plane(stride: int) -> int:
    return FIXED_PLANES + SCALES[stride] * appearance_plane_count(TEXTURES[stride])


def plane_count(stride: int, classes: int) -> int:
    return first_context_plane(stride) + CONTEXT_KINDS[stride] * classes


class Level:
    """The buffers of one grid."""

    def __init__(self, stride: int, size: Size, classes: int) -> None:
        self.stride = stride
        self.columns = size[0] // stride
        self.rows = -(-size[1] // stride)
        self.channels = self.new_stack(channel_count(TEXTURES[stride]))
        self.pitch = self.channels.shape[2]
        rows, columns = np.mgrid[: self.rows, : self.columns]
        self.cells = (rows * self.pitch + columns).astype(np.int32).ravel()
        self.leads = np.zeros((self.rows, self.pitch), np.uint8)
        self._blurred = self.new_stack(len(self.channels) if SCALES[stride] > 1 else 0)
        self._odds = self.new_stack(classes if CONTEXT_KINDS[stride] > 1 else 0)

        # REACH zeros follow each row, and REACH rows of zeros follow each plane. A plane is an odd
        # number of cache lines long, so that planes fall in different cache sets.
        row_step = -(-(self.columns + REACH) // 16) * 16
        plane_step = -(-(self.rows + REACH) * row_step // 64) * 64 | 64
        origin = (REACH + 1) * row_step
        length = 2 * origin + plane_count(stride, classes) * plane_step + RUN
        values = aligned_zeros(length, np.int8)
        self.planes = Planes(values, self.columns, origin, row_step, plane_step)
        self.plane(_ROW)[:] = np.linspace(1, 127, self.rows)[:, None]
        self.plane(_COLUMN)[:] = np.linspace(1, 127, self.columns)

    def new_stack(self, layers: int) -> np.ndarray:
        return new_stack(layers, self.rows, self.columns)

    def plane(self, number: int) -> np.ndarray:
        """Return a (row, col) view."""
        values, columns, origin, row_step, plane_step = self.planes
        start = origin + number * plane_step
        return values[start : start + self.rows * row_step].reshape(-1, row_step)[:, :columns]

    def offsets(self, reads: np.ndarray) -> np.ndarray:
        """Turn (..., 3) reads of (plane, rows down, columns right) into places in the planes."""
        return reads @ np.array([self.planes.plane_step, self.planes.row_step, 1], np.int64)

    def questions(self, reads: np.ndarray, thresholds: np.ndarray) -> Questions:
        return Questions(self.offsets(reads), thresholds)

    def write_appearance(self, log_mean: np.ndarray, has_colour: bool) -> None:
        self.plane(_HAS_COLOUR)[:] = 127 if has_colour else 1
        channels = self.channels
        for scale in range(SCALES[self.stride]):
            if scale:
                blur(channels, self._blurred, self.columns, 1 << (scale - 1))
                channels = self._blurred
            first = FIXED_PLANES + scale * appearance_plane_count(TEXTURES[self.stride])
            appearance_planes(channels, log_mean, self.planes, first)

    def write_context(self, scores: np.ndarray) -> None:
        """Fill the planes that describe `scores`, and `leads`."""
        first = first_context_plane(self.stride)
        margin_planes(scores, self._odds, self.leads, self.planes, first)
        if len(self._odds):
            blur(self._odds, self._odds, self.columns, 1)
            blur(self._odds, self._odds, self.columns, 3)
            presence_planes(self._odds, self.planes, first + len(scores))


class Pyramid:
    def __init__(self, size: Size, classes: int, workers: Workers) -> None:
        """`size` is in multiples of 16 and of 8. `classes` is how many the context describes."""
        self.size = size
        self.cell_grey: np.ndarray
        self.levels = {stride: Level(stride, size, classes) for stride in STRIDES}
        self._workers = workers

    def look_at(self, image: np.ndarray, finest: int = CELL) -> None:
        """Fill the appearance planes, down to stride `finest`, from a frame of the working size."""
        coarse, middle, fine = (self.levels[stride] for stride in STRIDES)
        self.grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)

        def measure_pixels() -> None:
            add_texture(self.grey, 0, fine.channels)

        def measure_half() -> None:
            half_grey = halved(self.grey)
            add_texture(half_grey, 1, fine.channels)
            self.cell_grey = halved(half_grey)
            add_texture(self.cell_grey, 2, middle.channels)
            if image.ndim == 2:
                colours = cv2.cvtColor(self.cell_grey, cv2.COLOR_GRAY2BGR)
            else:
                colours = halved(halved(image))
            self._log_mean = add_colour(colours, fine.channels)

        self._workers.map(lambda task: task(), (measure_half, measure_pixels))
        average_2x2(fine.channels, middle.channels, middle.columns)
        average_2x2(middle.channels, coarse.channels, coarse.columns)
        log_mean = self._log_mean
        has_colour = not log_mean[0] == log_mean[1] == log_mean[2]
        wanted = [level for level in (fine, middle, coarse) if level.stride >= finest]
        self._workers.map(lambda level: level.write_appearance(log_mean, has_colour), wanted)
