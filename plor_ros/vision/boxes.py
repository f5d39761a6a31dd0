"""A box around each connected region of a label image, for all classes in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plor_ros.errors import InputError
from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.simd import (
    evens,
    greater,
    lane_bits,
    lane_numbers,
    lane_sum,
    load,
    load_scalar,
    odds,
    to_int16,
    to_int32,
)
from plor_ros.vision.windows import Box

_WIDTH = 32  # pixels in a vector
_PARENT, _LABEL, _LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _CONFIDENCE = range(8)  # a region's record


class Detection(NamedTuple):
    name: str
    label: int  # the class id
    score: float  # the mean probability of the region's pixels
    box: Box
    area: int  # pixels in the region

    @property
    def centre(self) -> tuple[float, float]:
        return (self.box.left + self.box.right) / 2, (self.box.top + self.box.bottom) / 2

    @property
    def size(self) -> tuple[float, float]:
        return float(self.box.right - self.box.left), float(self.box.bottom - self.box.top)


def class_ids(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    for name in names:
        if name not in classes:
            raise InputError(f"no class is called {name!r}: use {', '.join(classes)}")
    return [classes.index(name) for name in names]


def find_boxes(
    labels: np.ndarray,
    confidence: np.ndarray,
    classes: Sequence[str],
    chosen: Sequence[str],
    min_area: float,
) -> list[Detection]:
    """Return the regions of the chosen classes (none chosen: all), the highest score first.

    Pixels that touch at a corner are connected. `min_area` is a share of the frame.
    """
    if not 0 <= min_area <= 1:
        raise InputError(f"min_area is a share of the frame, from 0 to 1, not {min_area}")
    wanted = np.zeros(256, np.uint8)
    wanted[class_ids(chosen, classes) or slice(len(classes))] = 1
    labels, confidence = (np.require(each, np.uint8, ["C", "W"]) for each in (labels, confidence))
    regions = _regions(labels, confidence, wanted, max(min_area * labels.size, 1.0))
    found = [
        Detection(classes[label], label, total / (255 * area), Box(left, top, right, bottom), area)
        for _, label, left, top, right, bottom, area, total in regions.tolist()
    ]
    return sorted(found, key=lambda detection: -detection.score)


@inline
def _find_runs(labels: np.ndarray, start: int, width: int, edges: np.ndarray) -> int:
    """Fill `edges` with where a row's runs of one label begin, then its width. Return how many."""
    edges[0] = 0
    count = col = 1
    while col + _WIDTH <= width:
        here, before = load(labels, start + col, _WIDTH), load(labels, start + col - 1, _WIDTH)
        changes = lane_bits(greater(here ^ before, 0))
        while changes:
            edges[count] = col + np.int64(trailing_zeros(changes))
            count += 1
            changes &= changes - np.uint64(1)
        col += _WIDTH
    for last in range(col, width):
        edges[count] = last
        count += load_scalar(labels, start + last) != load_scalar(labels, start + last - 1)
    edges[count] = width
    return count


@inline
def _sum_of(values: np.ndarray, begin: int, end: int) -> int:
    total = 0
    while begin < end and begin + _WIDTH <= values.size:
        inside = greater(min(end - begin, _WIDTH), to_int16(lane_numbers(_WIDTH)))
        part = to_int16(load(values, begin, _WIDTH)) & inside
        total += lane_sum(to_int32(evens(part) + odds(part)))
        begin += _WIDTH
    for at in range(begin, end):
        total += load_scalar(values, at)
    return total


@inline
def _root(regions: np.ndarray, region: int) -> int:
    while regions[region, _PARENT] != region:
        regions[region, _PARENT] = regions[regions[region, _PARENT], _PARENT]
        region = regions[region, _PARENT]
    return region


@inline
def _absorb(regions: np.ndarray, keeper: int, other: int) -> None:
    for field in (_LEFT, _TOP):
        regions[keeper, field] = min(regions[keeper, field], regions[other, field])
    for field in (_RIGHT, _BOTTOM):
        regions[keeper, field] = max(regions[keeper, field], regions[other, field])
    for field in (_AREA, _CONFIDENCE):
        regions[keeper, field] += regions[other, field]
    regions[other, _PARENT], regions[other, _AREA] = keeper, 0


@kernel
def _regions(
    labels: np.ndarray, confidence: np.ndarray, wanted: np.ndarray, min_pixels: float
) -> np.ndarray:
    """Join each run to those that it touches in the row above, by union-find."""
    height, width = labels.shape
    edges, owners = np.empty((2, width + 1), np.int64), np.empty((2, width), np.int64)
    regions = np.empty((2 * width, 8), np.int64)
    count = runs_above = 0
    for row in range(height):
        if count + width > len(regions):
            regions = np.concatenate((regions, regions))
        this, above, start = row & 1, ~row & 1, row * width
        runs = _find_runs(labels, start, width, edges[this])
        first = 0  # of the runs above that may still touch
        for run in range(runs):
            left, right = edges[this, run], edges[this, run + 1]
            label = labels[row, left]
            if not wanted[label]:
                continue
            total = _sum_of(confidence, start + left, start + right)
            record = (count, np.int64(label), left, row, right, row + 1, right - left, total)
            for field in range(8):
                regions[count, field] = record[field]
            owner = count
            while first < runs_above and edges[above, first + 1] < left:
                first += 1
            for other in range(first, runs_above):
                if edges[above, other] > right:
                    break
                if labels[row - 1, edges[above, other]] == label:
                    root = _root(regions, owners[above, other])
                    if root != owner:
                        _absorb(regions, min(root, owner), max(root, owner))
                        owner = min(root, owner)
            owners[this, run] = owner
            count += owner == count  # a run that joined a region leaves its record free
        runs_above = runs
    kept = 0
    for region in range(count):
        if regions[region, _AREA] >= min_pixels:
            for field in range(8):
                regions[kept, field] = regions[region, field]
            kept += 1
    return regions[:kept]
