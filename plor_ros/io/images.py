"""Image files and their bytes."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from plor_ros.errors import InputError, naming
from plor_ros.limits import MAX_PIXELS, check_frame_size

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
_JPEG_END = b"\xff\xd9"

# Our limit is below Pillow's, so its warning would only add lines to our refusal.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: Path) -> np.ndarray:
    """Return a file's picture as (H, W, 3) uint8 BGR, upright by its EXIF tag."""
    with naming(path):
        return decode_image(path.read_bytes())


def decode_image(content: bytes | memoryview, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """Return an encoded picture, by default as (H, W, 3) uint8 BGR, upright by its EXIF tag."""
    content = bytes(content)
    with opened_image(content) as header:
        if header.mode == "F":
            raise InputError("the image holds floating-point values, not a camera's picture")
        if header.format == "PNG":
            header.verify()  # libpng would print its own complaint
        elif header.format in ("JPEG", "MPO") and _JPEG_END not in content[-64:]:
            header.load()  # OpenCV 4 fills the rest of a truncated JPEG without a word
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if image is None:
        raise InputError("the image is truncated or corrupt")
    return image


@contextmanager
def opened_image(content: bytes) -> Iterator[Image.Image]:
    """Read only the header, so that a huge picture is refused before it takes any memory."""
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            check_frame_size(*image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"past the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError("not a readable JPEG, PNG, BMP, PPM, TIFF or WebP image") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the image is truncated or corrupt ({error})") from error


def encode_png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def encode_jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    encoded, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    if not encoded:
        raise InputError(f"a JPEG cannot be {image.shape[1]}x{image.shape[0]}")
    return content.tobytes()
