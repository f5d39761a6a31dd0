"""Harris-affine regions (Mikolajczyk and Schmid): corners, each with its own scale and shape.

OpenCV has this detector only in `xfeatures2d`, which robots' builds leave out.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.categorize.shapes import adapt_shapes, summit

MAX_CORNERS = 1500
_SCALES = 1.2 * math.sqrt(2) ** np.arange(-1, 3)  # an octave's two, and a neighbour on each side
_CAMERA_BLUR = 0.5
_HARRIS_K = 0.04
_MIN_CORNERNESS = 1.0  # in grey levels to the fourth power
_MARGIN = 4  # pixels of an octave
_SMALLEST_OCTAVE = 16


class Octave(NamedTuple):
    """The regions of one halving of the image, in its pixels."""

    step: int  # image pixels to each of its own
    image: np.ndarray  # float32
    # (region, 2, 3) float32: each maps a normalised patch's (x, y, 1) to the image's (x, y). The
    # unit circle becomes the region's ellipse, and the x axis its main gradient.
    regions: np.ndarray


def find_regions(grey: np.ndarray) -> list[Octave]:
    """Return the regions of a uint8 image, from its MAX_CORNERS strongest corners."""
    found = list(_octaves(grey.astype(np.float32)))
    strengths = np.sort(np.concatenate([[0], *(corners[:, 3] for _, corners in found)]))
    weakest = strengths[-MAX_CORNERS:][0]
    return [
        Octave(
            2**number, image, adapt_shapes(image, corners[corners[:, 3] >= weakest][:MAX_CORNERS])
        )
        for number, (image, corners) in enumerate(found)
    ]


def _octaves(image: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each halving of the image with its corners: rows of x, y, scale and strength."""
    base = _blurred(image, _CAMERA_BLUR, _SCALES[0])
    while min(image.shape) >= _SMALLEST_OCTAVE:
        blurs = [base]
        for before, after in pairwise(_SCALES):
            blurs.append(_blurred(blurs[-1], before, after))
        laplacians = [
            cv2.Laplacian(blur, cv2.CV_32F, ksize=3, scale=scale**2)
            for blur, scale in zip(blurs, _SCALES, strict=True)
        ]
        corners = [
            _at_own_scale(_cornerness(blurs[level - 1], _SCALES[level]), laplacians, level)
            for level in (1, 2)
        ]
        yield image, np.concatenate(corners)
        image, base = (np.ascontiguousarray(blurs[level][::2, ::2]) for level in (1, 2))


def _blurred(image: np.ndarray, before: float, after: float) -> np.ndarray:
    sigma = math.sqrt(after**2 - before**2)
    side = 2 * math.ceil(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def _cornerness(blurred: np.ndarray, scale: float) -> np.ndarray:
    """Return Harris's measure, from gradients at 0.7 of `scale` that are averaged over `scale`."""
    dx = cv2.Sobel(blurred, cv2.CV_32F, 1, 0, ksize=1, scale=0.7 * scale / 2)
    dy = cv2.Sobel(blurred, cv2.CV_32F, 0, 1, ksize=1, scale=0.7 * scale / 2)
    xx, xy, yy = (_blurred(a * b, 0, scale) for a, b in ((dx, dx), (dx, dy), (dy, dy)))
    return xx * yy - xy * xy - _HARRIS_K * (xx + yy) ** 2


def _at_own_scale(cornerness: np.ndarray, laplacians: list[np.ndarray], level: int) -> np.ndarray:
    """Return the corners at which the normalised Laplacian peaks on this level."""
    peaks = (cornerness >= cv2.dilate(cornerness, np.ones((3, 3)))) & (cornerness > _MIN_CORNERNESS)
    inner = peaks[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    rows, columns = np.array(np.divmod(np.flatnonzero(inner), inner.shape[1])) + _MARGIN
    responses = np.abs([each[rows, columns] for each in laplacians[level - 1 : level + 2]])
    kept = responses.argmax(axis=0) == 1
    rows, columns = rows[kept], columns[kept]
    sides = np.array([[-1], [0], [1]])
    x = columns + summit(*cornerness[rows, columns + sides])
    y = rows + summit(*cornerness[rows + sides, columns])
    scale = _SCALES[level] * math.sqrt(2) ** summit(*responses[:, kept])
    return np.column_stack([x, y, scale, cornerness[rows, columns]])
