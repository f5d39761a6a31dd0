"""What the page shows of a frame: layers in one message, which the browser stacks.

the description's length (uint32, little-endian), the description (JSON), each layer's file
"""

import io
import json
import struct
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from plor_ros.io.classes import Color
from plor_ros.io.images import encode_jpeg
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter

UNSURE_BELOW = 0.7  # the winning class's probability
_LONGEST_SIDE = 1600  # pixels; strokes are still in the frame's own
_QUALITY = 85


def picture_message(
    description: dict[str, object],
    frame: np.ndarray,
    segmenter: Segmenter | None,
    strokes: tuple[np.ndarray, Sequence[Color]] | None = None,
) -> bytes:
    height, width = frame.shape[:2]
    step = -(-max(height, width) // _LONGEST_SIDE)
    size = max(width // step, 1), max(height // step, 1)

    def shrunk(ids: np.ndarray) -> np.ndarray:
        return ids if step == 1 else cv2.resize(ids, size, interpolation=cv2.INTER_NEAREST_EXACT)

    photo = frame if step == 1 else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    layers = {"photo": encode_jpeg(photo, _QUALITY)}
    description = {**description, "width": width, "height": height}
    if segmenter:
        result = segmenter.segment(frame)
        labels = shrunk(result.labels)
        sure = cv2.threshold(
            shrunk(result.confidence), UNSURE_BELOW * 255, UNKNOWN, cv2.THRESH_BINARY
        )[1]
        layers["classes"] = _tinted(labels, segmenter.colors)
        layers["unsure"] = _tinted(sure, [(255, 255, 255)])
        shares = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel() / labels.size
        description["shares"] = shares[: len(segmenter.classes)].tolist()
        description["unsure"] = 1 - cv2.countNonZero(sure) / sure.size
    if strokes:
        layers["strokes"] = _tinted(shrunk(strokes[0]), strokes[1])
    description["layers"] = [[name, len(content)] for name, content in layers.items()]
    text = json.dumps(description).encode()
    return b"".join([struct.pack("<I", len(text)), text, *layers.values()])


def _tinted(ids: np.ndarray, colors: Sequence[Color]) -> bytes:
    """Return a PNG with a palette, which costs a byte a pixel. UNKNOWN is transparent."""
    picture = Image.fromarray(ids)
    picture.putpalette(bytes(value for color in colors for value in color).ljust(768, b"\0"))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1, transparency=UNKNOWN)
    return file.getvalue()
