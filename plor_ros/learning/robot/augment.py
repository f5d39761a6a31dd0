"""Fresh views of a labelled frame: as a camera that tilts, zooms and drifts would see it."""

import cv2
import numpy as np

from plor_ros.vision.robot.scale import Size, working_size

GREY_SHARE = 0.06
# Other views keep their tints, so that colour alone can still tell classes apart.
DRIFT_SHARE = 0.5
ZOOM = (-0.25, 0.4)


def augmented(
    image: np.ndarray, mask: np.ndarray, size: Size, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a view of `size`, BGR or grey, and its mask at half that size."""
    source = mask.shape[1], mask.shape[0]
    warp = random_warp(source, size, rng)
    to_half = warp / 2
    to_half[:, 2] -= 0.25  # pixel centres lie at whole coordinates
    half = size[0] // 2, size[1] // 2
    mask = cv2.warpAffine(mask, to_half, half, None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    view = cv2.LUT(warped(image, warp, size), random_tone_curve(rng))
    return cv2.cvtColor(view, cv2.COLOR_BGR2GRAY) if rng.random() < GREY_SHARE else view, mask


def warped(
    image: np.ndarray, warp: np.ndarray, size: Size, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Mirror the edges beforehand: that is three times quicker than having the warp do it."""
    source = image.shape[1], image.shape[0]
    corners = cv2.invertAffineTransform(warp) @ [
        [0, 0, size[0], size[0]],
        [0, size[1]] * 2,
        [1] * 4,
    ]
    left, top = np.maximum(2 - corners.min(axis=1), 0).astype(int).tolist()
    right, bottom = np.maximum(3 + corners.max(axis=1) - source, 0).astype(int).tolist()
    image = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REFLECT)
    shifted = warp.copy()
    shifted[:, 2] -= warp[:, :2] @ (left, top)
    return cv2.warpAffine(image, shifted, size, flags=interpolation)


def random_warp(source: Size, size: Size, rng: np.random.Generator) -> np.ndarray:
    """Return a 2x3 matrix: zoom, roll and stretch about the centre, a shift, and maybe a mirror."""
    fitted = np.array(working_size(source, size))
    zoom = np.exp(rng.uniform(*ZOOM))
    warp = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 2.5), zoom)
    warp[:, :2] *= fitted / source
    warp[0] *= np.exp(rng.normal(0, 0.08))
    if rng.random() < 0.5:
        warp[0] *= -1
    canvas = np.array(size)
    largest_shift = canvas / (16, 18) + np.abs(zoom * fitted - canvas) / (2, 4)
    shift = rng.uniform(-1, 1, 2) * largest_shift
    warp[:, 2] = (canvas - 1) / 2 - warp[:, :2] @ (np.array(source) - 1) / 2 + shift
    return warp


def random_tone_curve(rng: np.random.Generator) -> np.ndarray:
    """Return a look-up table that changes exposure, and maybe gamma and white balance."""
    drift = rng.random() < DRIFT_SHARE
    gamma = np.exp(rng.normal(0, 0.2) * drift)
    gains = np.exp(rng.normal(0.05, 0.4) + rng.normal(0, 0.04, 3) * drift)
    curve = (np.arange(256)[:, None] / 255) ** gamma * gains
    return np.clip(curve * 255 + 0.5, 0, 255).astype(np.uint8)[None]
