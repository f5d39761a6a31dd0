"""Pictures of label images, quick enough to draw for every frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN

if TYPE_CHECKING:
    from plor_ros.vision.boxes import Detection


class Palette:
    """Draws (H, W) uint8 labels in BGR, given each class's (red, green, blue)."""

    def __init__(self, colors: Sequence[tuple[int, int, int]]) -> None:
        self._table = np.zeros((1, 256, 3), np.uint8)
        self._table[0, : len(colors)] = np.reshape(colors, (-1, 3))[:, ::-1]

    def color(self, labels: np.ndarray) -> np.ndarray:
        """Return each pixel in its class's colour, and unknown ones black."""
        picture = cv2.cvtColor(labels, cv2.COLOR_GRAY2BGR)
        return cv2.LUT(picture, self._table, dst=picture)

    def overlay(self, frame: np.ndarray, labels: np.ndarray, opacity: float = 0.5) -> np.ndarray:
        """Return a BGR or grey frame tinted by its labels. Unknown pixels stay as they are."""
        if frame.ndim == 2:
            frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
        picture = self.color(labels)
        cv2.addWeighted(picture, opacity, frame, 1 - opacity, 0, dst=picture)
        if labels.max() == UNKNOWN:
            cv2.copyTo(frame, (labels == UNKNOWN).view(np.uint8), picture)
        return picture

    def outline(self, picture: np.ndarray, detections: Sequence["Detection"]) -> np.ndarray:
        """Draw each box on a BGR picture, in place. A dark rim sets it off from its own tint."""
        for detection in detections:
            left, top, right, bottom = detection.box
            for color, width in ((0, 0, 0), 3), (self._table[0, detection.label].tolist(), 1):
                cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), color, width)
        return picture
