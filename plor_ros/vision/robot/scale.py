"""The size at which a model works, whatever the camera's resolution."""

import math

import cv2
import numpy as np

from plor_ros.vision.robot.resampling import interpolated, softened

Size = tuple[int, int]  # width, height

MAX_ASPECT = 8.0


def working_size(frame: Size, learnt: Size) -> Size:
    """Return a size with the area that the model learnt at, in multiples of 16 and of 8.

    A frame of another shape may be a crop or a stretch of the view that was learnt, so the working
    shape lies halfway between the two.
    """
    aspect = math.sqrt(frame[0] / frame[1] * learnt[0] / learnt[1])
    return size_with(learnt[0] * learnt[1], aspect)


def size_with(area: float, aspect: float) -> Size:
    width = math.sqrt(area * min(max(aspect, 1 / MAX_ASPECT), MAX_ASPECT))
    return max(round(width / 16), 2) * 16, max(round(area / width / 8), 4) * 8


def halved(image: np.ndarray) -> np.ndarray:
    """Average 2x2 pixels. An odd last row or column is left out, as OpenCV is 10x slower on it."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(
        image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    """Halve by averaging while that is possible, against aliasing, then resize bilinearly."""
    image = _halved_towards(image, size)
    return image if image.shape[1::-1] == size else cv2.resize(image, size)


def as_trained(frame: np.ndarray, size: Size) -> np.ndarray:
    """Resize a frame, or soften it as resizing would: training saw only interpolated views."""
    frame = _halved_towards(frame, size)
    return softened(frame) if frame.shape[1::-1] == size else interpolated(frame, size)


def _halved_towards(image: np.ndarray, size: Size) -> np.ndarray:
    while image.shape[1] >= 1.7 * size[0] and image.shape[0] >= 1.7 * size[1]:
        image = halved(image)
    return image
