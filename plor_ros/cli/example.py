"""The demo's example: strokes on two photographs, and a camera that moves over them.

The photographs come with scikit-image. "coffee" is by Rachel Michetti (CC0), and "rocket" by SpaceX
(public domain). The strokes are model-labelled.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.examples import Example
from plor_ros.io.images import encode_jpeg, encode_png
from plor_ros.limits import UNKNOWN

FRAME_SIZE = 640, 480
FRAMES_PER_PHOTO = 60

# By photograph and class: strokes, each a brush width and then x, y, x, y, ... in pixels.
_STROKES: dict[str, dict[str, list[tuple[int, ...]]]] = {
    "coffee": {
        "table": [
            (14, 20, 110, 150, 30),
            (14, 15, 15, 50, 10),
            (14, 150, 72, 85, 135, 58, 210, 75, 295, 130, 360, 215, 392),
            (14, 20, 200, 30, 370),
            (14, 385, 15, 440, 60, 455, 110, 495, 190, 492, 270, 450, 340, 380, 388),
            (14, 500, 20, 570, 120, 560, 380),
        ],
        "saucer": [
            (12, 155, 100, 105, 155, 88, 215, 115, 295, 190, 355, 290, 378, 390, 350),
            (12, 390, 350, 450, 290, 468, 215, 445, 150, 425, 122),
            (12, 155, 150, 150, 230, 190, 310, 300, 310),
            (12, 405, 200, 425, 260, 400, 325),
        ],
        "cup": [
            (10, 183, 110, 205, 55, 285, 27, 370, 55, 400, 115, 370, 175, 290, 200),
            (10, 290, 200, 210, 170, 183, 110),
            (12, 205, 110, 240, 80, 300, 75, 360, 105),
            (10, 185, 175, 225, 220, 300, 228, 360, 205, 388, 170),
            (12, 232, 240, 212, 288),
            (10, 270, 255, 300, 255),
        ],
        "coffee": [(12, 218, 148, 250, 115, 300, 106, 350, 128, 360, 152, 295, 180, 218, 148)],
        "spoon": [(12, 368, 245, 394, 280, 362, 312, 338, 280, 368, 245), (9, 414, 78, 410, 105)],
    },
    "rocket": {
        "sky": [
            (14, 105, 20, 540, 20),
            (14, 15, 10, 12, 130),
            (14, 628, 10, 632, 60),
            (12, 102, 60, 102, 320, 130, 400),
            (12, 180, 110, 172, 230, 160, 340),
            (12, 222, 110, 222, 390),
            (12, 296, 350, 298, 135, 322, 108, 347, 135, 348, 350),
            (12, 425, 110, 425, 370),
            (12, 470, 110, 480, 290, 500, 400),
            (12, 545, 60, 552, 390),
            (12, 245, 395, 275, 340),
            (12, 375, 340, 405, 400),
        ],
        "tower": [
            (22, 70, 10, 62, 170, 45, 290, 35, 415),
            (22, 582, 10, 597, 170, 606, 290, 612, 415),
            (10, 196, 200, 192, 300, 186, 365),
            (10, 450, 200, 452, 300, 459, 380),
        ],
        "rocket": [(13, 321, 140, 322, 400)],
    },
}
CLASSES = tuple(name for strokes in _STROKES.values() for name in strokes)


def stroked_photos() -> list[Example]:
    try:
        from skimage import data
    except ImportError as error:
        raise InputError("the demo's photographs come with scikit-image: install it") from error
    examples = []
    for name, strokes in _STROKES.items():
        photo = cv2.cvtColor(getattr(data, name)(), cv2.COLOR_RGB2BGR)
        mask = np.full(photo.shape[:2], UNKNOWN, np.uint8)
        for class_name, lines in strokes.items():
            for width, *points in lines:
                line = np.array(points, np.int32).reshape(-1, 2)
                cv2.polylines(mask, [line], False, (CLASSES.index(class_name),), width)
        examples.append(Example(name, photo, mask))
    return examples


def camera_views(photo: np.ndarray) -> Iterator[np.ndarray]:
    """Yield frames that pan, roll, zoom and change exposure, so that none is the photograph."""
    height, width = photo.shape[:2]
    for angle in np.linspace(0, 2 * np.pi, FRAMES_PER_PHOTO, endpoint=False):
        zoom = FRAME_SIZE[1] / height * (1.16 + 0.05 * np.sin(2 * angle))
        centre = width * (0.5 + 0.06 * np.cos(angle)), height * (0.5 + 0.02 * np.sin(angle))
        warp = cv2.getRotationMatrix2D(centre, 4 * np.sin(angle), zoom)
        warp[:, 2] += np.divide(FRAME_SIZE, 2) - centre
        view = cv2.warpAffine(photo, warp, FRAME_SIZE, borderMode=cv2.BORDER_REFLECT)
        yield cv2.convertScaleAbs(view, alpha=1 + 0.15 * np.cos(angle))


def write_labelled_folder(examples: list[Example], folder: Path) -> None:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    for name, photo, mask in examples:
        (folder / "images" / f"{name}.png").write_bytes(encode_png(photo))
        (folder / "masks" / f"{name}.png").write_bytes(encode_png(mask))


def write_frames(examples: list[Example], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, photo, _ in examples:
        for number, view in enumerate(camera_views(photo)):
            (folder / f"{name}{number:02d}.jpg").write_bytes(encode_jpeg(view))
