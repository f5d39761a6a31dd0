"""The published words: SIFT descriptors of Harris-affine regions, named by the nearest centre."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from plor_ros.categorize.regions import Octave, find_regions
from plor_ros.categorize.shapes import cut_patches
from plor_ros.errors import InputError
from plor_ros.vision.pipeline import checked_array

DIMENSIONS = 128
MAX_AREA = 640 * 480  # a larger image is shrunk to this many pixels
_BIN = 5  # pixels of a patch along each of SIFT's 4x4 bins
_TILE = 5 * _BIN + 4  # bins share their gradients with their neighbours, and those need a margin
_TILES_ACROSS = 16


def sift_descriptors(frame: np.ndarray) -> np.ndarray:
    """Return (region, 128) uint8 descriptors of a BGR or grey frame."""
    grey = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    if grey.size > MAX_AREA:
        height, width = (math.ceil(side * math.sqrt(MAX_AREA / grey.size)) for side in grey.shape)
        grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    return describe_regions(find_regions(grey))


def describe_regions(octaves: Sequence[Octave]) -> np.ndarray:
    """Lay the normalised patches side by side, so that one call of OpenCV's SIFT describes all."""
    count = sum(len(octave.regions) for octave in octaves)
    if not count:
        return np.zeros((0, DIMENSIONS), np.uint8)
    patches = np.zeros((math.ceil(count / _TILES_ACROSS) * _TILES_ACROSS, _TILE, _TILE), np.float32)
    done = 0
    for octave in octaves:
        cut_patches(octave.image, octave.regions, patches[done:])
        done += len(octave.regions)
    tiles = cv2.convertScaleAbs(patches.reshape(len(patches), -1))
    sheet = tiles.reshape(-1, _TILES_ACROSS, _TILE, _TILE).swapaxes(1, 2)
    rows, columns = np.array(np.divmod(np.arange(count), _TILES_ACROSS)) * _TILE + _TILE // 2
    size = _BIN / 1.5  # OpenCV's bins are 1.5 sizes wide
    centres = [
        cv2.KeyPoint(float(x), float(y), size, 0) for x, y in zip(columns, rows, strict=True)
    ]
    sift = cv2.SIFT.create(sigma=0.8)
    return sift.compute(sheet.reshape(-1, _TILES_ACROSS * _TILE), centres)[1].astype(np.uint8)


class KeypointWords:
    """A k-means vocabulary."""

    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        centres = checked_array(arrays, "centres", np.uint8, (None, DIMENSIONS))
        if not len(centres):
            raise InputError("the vocabulary is empty")
        self.bins = len(centres)
        # Sums of these whole numbers are exact in float32, so every BLAS finds the same word.
        self._centres = centres.astype(np.float32)
        self._half_norms = (self._centres**2).sum(axis=1) / 2

    def histogram(self, frame: np.ndarray) -> np.ndarray:
        return self.count(sift_descriptors(frame))

    def count(self, descriptors: np.ndarray) -> np.ndarray:
        closeness = descriptors.astype(np.float32) @ self._centres.T
        closeness -= self._half_norms
        return np.bincount(closeness.argmax(axis=1), minlength=self.bins).astype(np.uint16)
