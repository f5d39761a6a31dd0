"""The pixels of ROS image messages as arrays, and back.

Messages are duck-typed, so those of rclpy and of `rosbags` both work, and no ROS is imported.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.images import decode_image
from plor_ros.limits import check_frame_size

_DEPTH_ENCODINGS = {"16UC1", "16SC1", "32SC1", "32FC1", "64FC1"}
# Video-range BT.601, as in OpenCV's own YUV conversions. Rows give B, G, R from Y, U, V and 1.
_BGR_FROM_YUV = np.array(
    [[1.164, 2.018, 0, -276.928], [1.164, -0.391, -0.813, 135.488], [1.164, 0, 1.596, -222.912]]
)


class _Layout(NamedTuple):
    channels: int
    sample_bytes: int
    conversion: int | None  # the cv2.cvtColor code that gives BGR
    rows_per_row: float = 1  # planar encodings keep their chroma in further rows
    even: tuple[str, ...] = ()  # the sides along which pixels share chroma in pairs


def _layouts() -> dict[str, _Layout]:
    by_depth = {
        "mono": (1, None),
        "bgr": (3, None),
        "rgb": (3, cv2.COLOR_RGB2BGR),
        "bgra": (4, cv2.COLOR_BGRA2BGR),
        "rgba": (4, cv2.COLOR_RGBA2BGR),
        # OpenCV names a mosaic from its second row and column.
        "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
        "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
        "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
        "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
    }
    layouts = {
        f"{name}{bits}": _Layout(channels, bits // 8, conversion)
        for name, (channels, conversion) in by_depth.items()
        for bits in (8, 16)
    }
    layouts["uyvy"] = _Layout(2, 1, cv2.COLOR_YUV2BGR_UYVY, even=("width",))
    layouts["yuyv"] = _Layout(2, 1, cv2.COLOR_YUV2BGR_YUY2, even=("width",))
    layouts["nv12"] = _Layout(1, 1, cv2.COLOR_YUV2BGR_NV12, 1.5, ("width", "height"))
    layouts["nv21"] = _Layout(1, 1, cv2.COLOR_YUV2BGR_NV21, 1.5, ("width", "height"))
    layouts["nv24"] = _Layout(1, 1, None, 3)
    aliases = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}
    aliases |= {"yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
    return layouts | {alias: layouts[name] for alias, name in aliases.items()}


_LAYOUTS = _layouts()
CAMERA_ENCODINGS = frozenset(_LAYOUTS)


def is_depth(message: Any) -> bool:
    """Say whether an Image or CompressedImage holds distances rather than a picture."""
    description = _description(message)
    return description.partition(";")[0] in _DEPTH_ENCODINGS or "compressedDepth" in description


def frame_from_message(message: Any, bit_depth: int = 16) -> np.ndarray:
    """Return an Image or CompressedImage as (H, W, 3) BGR or (H, W) grey uint8.

    `bit_depth` is how many bits of a 16-bit sample the camera uses. The result may be a view of the
    message's buffer.
    """
    if is_depth(message):
        raise InputError(f"{_description(message)!r} is a depth image: use the camera's own topic")
    try:
        pixels = _decompress(message) if hasattr(message, "format") else _unpack(message)
    except cv2.error as error:
        raise InputError(f"OpenCV cannot convert this {_description(message)!r} image") from error
    if pixels.dtype == np.uint8:
        return pixels
    return cv2.convertScaleAbs(pixels, alpha=255 / (2**bit_depth - 1))


def mask_from_message(message: Any) -> np.ndarray:
    """Return the (H, W) uint8 class ids of a mono8 Image, or of a CompressedImage of a grey PNG."""
    if hasattr(message, "format"):
        if bytes(message.data[:4]) != b"\x89PNG":
            raise InputError("a compressed mask must be a PNG, as JPEG changes class ids")
        mask = _decompress(message)
        if mask.ndim == 2 and mask.dtype == np.uint8:
            return mask
        raise InputError("a compressed mask must be 8-bit grey")
    if message.encoding not in ("mono8", "8UC1"):
        raise InputError(f"a mask must be mono8, not {message.encoding[:40]!r}")
    return _unpack(message)


def image_fields(pixels: np.ndarray, buffer: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    """Return all but the header of the Image of a BGR or grey uint8 array. Rows are unpadded.

    `buffer` turns the flat bytes into the type that the message class wants for `data`.
    """
    height, width = pixels.shape[:2]
    return {
        "height": height,
        "width": width,
        "encoding": "mono8" if pixels.ndim == 2 else "bgr8",
        "is_bigendian": 0,
        "step": pixels.size // height,
        "data": buffer(pixels.ravel()),
    }


def _description(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding)[:80]


def _unpack(message: Any) -> np.ndarray:
    """Return an Image as BGR or grey, with 8 or 16 bits a sample."""
    encoding, width, height = _description(message), int(message.width), int(message.height)
    if encoding not in _LAYOUTS:
        raise InputError(f"the encoding {encoding!r} is not a known camera encoding")
    layout, step = _LAYOUTS[encoding], int(message.step)
    check_frame_size(width, height)
    for side in layout.even:
        if getattr(message, side) % 2:
            raise InputError(f"{encoding} needs an even {side}, and this is {width}x{height}")
    rows, row_bytes = (
        int(height * layout.rows_per_row),
        width * layout.channels * layout.sample_bytes,
    )
    if step < row_bytes:
        raise InputError(f"a step of {step} bytes cannot hold {width} pixels of {encoding}")
    if len(message.data) != rows * step:
        raise InputError(
            f"{width}x{height} {encoding} with a step of {step} needs {rows * step} bytes, "
            f"not {len(message.data)}"
        )

    data = np.frombuffer(message.data, np.uint8).reshape(rows, step)
    if encoding == "nv24":
        chroma = data[height:].reshape(height, 2 * step)[:, : 2 * width].reshape(height, width, 2)
        return cv2.transform(np.dstack([data[:height, :width], chroma]), _BGR_FROM_YUV)
    samples = data[:, :row_bytes]
    if layout.sample_bytes == 2:
        stored = np.ascontiguousarray(samples).view(">u2" if message.is_bigendian else "<u2")
        samples = stored.astype(np.uint16, copy=False)
    pixels = samples if layout.channels == 1 else samples.reshape(rows, width, layout.channels)
    return pixels if layout.conversion is None else cv2.cvtColor(pixels, layout.conversion)


def _decompress(message: Any) -> np.ndarray:
    """Return a CompressedImage as BGR or grey, with 8 or 16 bits a sample."""
    pixels = decode_image(message.data, cv2.IMREAD_UNCHANGED)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the compressed image holds {pixels.dtype}, which no camera gives")
    # image_transport writes "CAMERA'S ENCODING; CODEC compressed STORED ENCODING".
    original, _, stored = _description(message).partition(";")
    if pixels.ndim == 2:
        mosaic = _LAYOUTS.get(original) if original.startswith("bayer") else None
        return cv2.cvtColor(pixels, mosaic.conversion) if mosaic and mosaic.conversion else pixels
    if "compressed rgb" in stored:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
