"""The byte planes that trees test: from channels, and from the scores of earlier stages.

Values are 1..127 and everything around a plane is 0, so a test may look past the frame's edge, and
a difference of two values fits in a byte.
"""

from typing import NamedTuple

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.robot.channels import BRIGHTEST, DARKEST, FIRST_TEXTURE, TEXTURE_KINDS
from plor_ros.vision.simd import (
    Lanes,
    absolute,
    clip,
    exp,
    greater,
    lane_numbers,
    load,
    log2,
    maximum,
    minimum,
    sqrt,
    store,
    to_int8,
    to_int32,
    to_uint8,
)

_FIRST_TEXTURE_PLANE = 9


def appearance_plane_count(textures: int) -> int:
    return _FIRST_TEXTURE_PLANE + textures * (1 + TEXTURE_KINDS)


class Planes(NamedTuple):
    """Cell (row, col) of plane p is values[origin + p * plane_step + row * row_step + col]."""

    values: np.ndarray  # int8
    columns: int
    origin: int
    row_step: int
    plane_step: int


@inline
def _inside(col: int, columns: int) -> Lanes:
    return to_int8(greater(columns, lane_numbers(16) + col))


@inline
def _store_plane(values: np.ndarray, at: int, plane: Lanes, inside: Lanes) -> None:
    # Clipping as integers lets the compiler narrow with saturating packs.
    store(values, at, maximum(to_int8(clip(to_int32(plane), -128, 127)), 1) & inside)


@inline
def _compand(chroma: Lanes, gain: float) -> Lanes:
    """Keep slight tints finely spaced, and strong colours such as red and orange still apart."""
    return chroma * gain / (absolute(chroma) * (gain / 76) + 1.0) + 64.5


@kernel
def appearance_planes(
    channels: np.ndarray, log_mean: np.ndarray, planes: Planes, first: int
) -> None:
    """Write planes that are mostly ratios, which exposure leaves alone. Constants fit 1..127.

    0-1 brightness, plain and against the frame's mean    2-5 red and blue over green, likewise
    6-7 brightest and darkest against the cell's mean     8 fine energy against brightness
    then for each texture its energy (coarser ones against the one before), and each kind's share
    """
    values, columns, origin, row_step, step = planes
    layers, rows, pitch = channels.shape
    textures = (layers - FIRST_TEXTURE) // TEXTURE_KINDS
    area = rows * pitch
    mean_green = log_mean[1]
    mean_red = log_mean[2] - mean_green
    mean_blue = log_mean[0] - mean_green
    # A row at a time, in passes: each then streams through few enough planes to stay in cache.
    energies = np.empty(textures * pitch, np.float32)
    scales = np.empty(pitch, np.float32)
    masks = np.empty(pitch, np.int8)
    for col in range(0, columns, 16):
        store(masks, col, _inside(col, columns))
    for row in range(rows):
        start = origin + first * step + row * row_step
        for texture in range(textures):
            source = (FIRST_TEXTURE + texture * TEXTURE_KINDS) * area + row * pitch
            out = start + (_FIRST_TEXTURE_PLANE + texture * (1 + TEXTURE_KINDS)) * step
            for col in range(0, columns, 16):
                energy = load(channels, source + col, 16) + 0.3
                for direction in range(1, 6):
                    energy += load(channels, source + direction * area + col, 16)
                store(scales, col, 127.0 / energy)
                energy = log2(energy)
                store(energies, texture * pitch + col, energy)
                if texture:
                    level = (energy - load(energies, (texture - 1) * pitch + col, 16)) * 40.0 + 45.0
                else:
                    level = energy * 14.0 + 26.0
                _store_plane(values, out + col, level, load(masks, col, 16))
            for kind in range(TEXTURE_KINDS):
                gain = 1.0 if kind < 2 else 1.5 if kind < 6 else 5.0  # axes, obliques, ridges
                out += step
                for col in range(0, columns, 16):
                    share = load(channels, source + kind * area + col, 16) * load(scales, col, 16)
                    _store_plane(values, out + col, share * gain + 1.0, load(masks, col, 16))
        for col in range(0, columns, 16):
            at = row * pitch + col
            out = start + col
            inside = load(masks, col, 16)
            blue = load(channels, at, 16) + 2.0
            green = load(channels, area + at, 16) + 2.0
            red = load(channels, 2 * area + at, 16) + 2.0
            redness = log2(red) - log2(green)
            blueness = log2(blue) - log2(green)
            light = log2((blue + green + green + red) * 0.25)
            _store_plane(values, out, light * 18.0 - 18.0, inside)
            _store_plane(values, out + step, (light - mean_green) * 18.0 + 76.0, inside)
            _store_plane(values, out + 2 * step, _compand(redness, 110.0), inside)
            _store_plane(values, out + 3 * step, _compand(blueness, 110.0), inside)
            _store_plane(values, out + 4 * step, _compand(redness - mean_red, 150.0), inside)
            _store_plane(values, out + 5 * step, _compand(blueness - mean_blue, 150.0), inside)
            brightest = log2(load(channels, BRIGHTEST * area + at, 16) + 2.0)
            darkest = log2(load(channels, DARKEST * area + at, 16) + 2.0)
            _store_plane(values, out + 6 * step, (brightest - light) * 60.0 + 4.0, inside)
            _store_plane(values, out + 7 * step, (light - darkest) * 50.0 + 4.0, inside)
            fine = load(energies, col, 16)
            _store_plane(values, out + 8 * step, (fine - light) * 14.0 + 120.0, inside)


@kernel
def margin_planes(
    scores: np.ndarray, odds: np.ndarray, leads: np.ndarray, planes: Planes, first: int
) -> None:
    """Write a plane per class: its score less its best rival's.

    Also fill `leads` with the winner's margin in sixteenths, and as many layers as `odds` has with
    exp(score - best).
    """
    values, columns, origin, row_step, step = planes
    classes, rows, pitch = scores.shape
    area = rows * pitch
    for row in range(rows):
        for col in range(0, columns, 16):
            at = row * pitch + col
            out = origin + first * step + row * row_step + col
            inside = _inside(col, columns)
            best = load(scores, at, 16)
            second = best - 100.0
            for class_id in range(1, classes):
                score = load(scores, class_id * area + at, 16)
                second = maximum(second, minimum(best, score))
                best = maximum(best, score)
            store(leads, at, to_uint8(minimum((best - second) * 16.0, 255.0)))
            for class_id in range(classes):
                score = load(scores, class_id * area + at, 16)
                margin = score - best + maximum(score - second, 0.0)
                _store_plane(values, out + class_id * step, margin * 8.0 + 80.0, inside)
            for class_id in range(len(odds)):
                store(
                    odds, class_id * area + at, exp(load(scores, class_id * area + at, 16) - best)
                )


@kernel
def presence_planes(odds: np.ndarray, planes: Planes, first: int) -> None:
    """Write a plane per class: how much of it is nearby. The root spreads out small amounts."""
    values, columns, origin, row_step, step = planes
    classes, rows, pitch = odds.shape
    for class_id in range(classes):
        for row in range(rows):
            for col in range(0, columns, 16):
                amount = maximum(load(odds, (class_id * rows + row) * pitch + col, 16), 0.0)
                out = origin + (first + class_id) * step + row * row_step + col
                _store_plane(values, out, sqrt(amount) * 126.0 + 1.0, _inside(col, columns))
