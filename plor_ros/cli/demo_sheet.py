"""The demo's one picture: the strokes that were taught, beside frames as the node labelled them."""

from collections.abc import Sequence

import cv2
import numpy as np

from plor_ros.io.classes import Color
from plor_ros.io.examples import Example
from plor_ros.vision.drawing import Palette

OVERLAYS_PER_ROW = 2
_TILE = 440, 330
_GAP = 6
_BAR = 36  # the height of a line of text
_PAPER, _INK = (255, 255, 255), (40, 40, 40)


def draw_sheet(
    examples: Sequence[Example],
    overlays: Sequence[np.ndarray],
    classes: Sequence[str],
    colors: Sequence[Color],
) -> np.ndarray:
    across, down = (side + _GAP for side in _TILE)
    shape = len(examples) * down + 2 * _BAR, (1 + OVERLAYS_PER_ROW) * across + _GAP, 3
    sheet = np.full(shape, _PAPER, np.uint8)
    for row, example in enumerate(examples):
        strokes = Palette(colors).overlay(example.image, example.mask, opacity=0.9)
        tiles = [strokes, *overlays[row * OVERLAYS_PER_ROW : (row + 1) * OVERLAYS_PER_ROW]]
        for column, tile in enumerate(tiles):
            top, left = _BAR + row * down, _GAP + column * across
            small = cv2.resize(tile, _TILE, interpolation=cv2.INTER_AREA)
            sheet[top : top + _TILE[1], left : left + _TILE[0]] = small

    _write(sheet, "Strokes trained on", _GAP, _BAR - 11)
    _write(sheet, "A moving view, labelled by segmenter_node", _GAP + across, _BAR - 11)
    left, baseline = _GAP, len(sheet) - 13
    for name, color in zip(classes, colors, strict=True):
        cv2.rectangle(sheet, (left, baseline - 16), (left + 18, baseline + 2), color[::-1], -1)
        left = _write(sheet, name, left + 25, baseline) + 28
    return sheet


def _write(sheet: np.ndarray, text: str, left: int, baseline: int) -> int:
    """Return where the text ends."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.65
    cv2.putText(sheet, text, (left, baseline), font, scale, _INK, 1, cv2.LINE_AA)
    return left + cv2.getTextSize(text, font, scale, 1)[0][0]
