"""What teaching needs of the model that it builds on, whatever the preset."""

from collections.abc import Iterator
from typing import Any, Protocol

import cv2
import numpy as np

from plor_ros.io.model_file import Model
from plor_ros.learning.robot.augment import random_tone_curve, random_warp, warped
from plor_ros.vision.robot.channels import CELL


class View(Protocol):
    """A frame, or an augmented copy of it, as the base saw it."""

    sources: np.ndarray  # (row, col) int32: the frame's cell that each shows; -1 if it has no words

    def describe(self, cells: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return words and scores, as in `Rows`, of cells numbered along the rows of `sources`.

        The words are a random draw from those that decide the cell's score.
        """


class Base(Protocol):
    model: Model
    bias: np.ndarray  # (class,) float32, to add to rows' scores; ABSENT for a class it cannot name
    no_words: np.ndarray  # no rows, of the words' type and width
    word_count: int
    word_step: int  # as in `Weights`
    draws: int  # how many draws of a cell's words it takes to know the cell's score

    def prepared(self, image: np.ndarray) -> np.ndarray:
        """Return the frame at the size at which the base works."""

    def views(self, picture: np.ndarray, count: int, rng: np.random.Generator) -> list[View]:
        """Look at a prepared frame, first as it is. The views last until the next call."""

    def taught(
        self, table: np.ndarray, bias: np.ndarray, least_detail: float
    ) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return a model's settings and arrays, with a (word, class) table added to the base."""


def variations(
    picture: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the picture, then copies that are moved and relit, each with its `View.sources`."""
    height, width = picture.shape[:2]
    grid = -(-width // CELL), -(-height // CELL)
    cells = np.arange(grid[0] * grid[1], dtype=np.int32).reshape(grid[::-1])
    yield picture, cells
    for _ in range(count - 1):
        warp = random_warp((width, height), (width, height), rng)
        # Interpolating again would blur the copies, and a table would learn to know them by that.
        moved = warped(picture, warp, (width, height), cv2.INTER_NEAREST)
        curve = random_tone_curve(rng)
        centre = (CELL - 1) / 2
        warp[:, 2] = (warp @ (centre, centre, 1) - centre) / CELL
        yield (
            cv2.LUT(moved, curve if picture.ndim == 3 else curve[..., 1].copy()),
            cv2.warpAffine(
                cells, warp, grid, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
            ),
        )
