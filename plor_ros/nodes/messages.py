"""Build ROS messages from arrays and bytes."""

import array

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from plor_ros.io.encodings import image_fields
from plor_ros.io.images import encode_jpeg


def byte_field(content: np.ndarray | bytes) -> array.array:
    """Return a value for a `uint8[]` field. rclpy copies any other type one element at a time."""
    field = array.array("B")
    field.frombytes(content.data if isinstance(content, np.ndarray) else content)
    return field


def image_message(pixels: np.ndarray, header: Header) -> Image:
    """Return a bgr8 or mono8 Image."""
    return Image(header=header, **image_fields(pixels, byte_field))


class ReusedImage:
    """Makes one topic's Images in turn, with no copy of their pixels. It is only for publishing."""

    def __init__(self) -> None:
        self._message = Image()
        self._shape: tuple[int, ...] = ()

    def __call__(self, pixels: np.ndarray, header: Header) -> Image:
        """Return what `image_message` would. The next call overwrites it."""
        if pixels.shape != self._shape:
            self._message = Image(**image_fields(pixels, lambda _: array.array("B")))
            self._shape = pixels.shape
        self._message.header = header
        # The field's setter would copy, but rosidl has published any buffer since Humble.
        self._message._data = pixels.ravel().data
        return self._message


def jpeg_message(pixels: np.ndarray, header: Header) -> CompressedImage:
    encoding = "mono8" if pixels.ndim == 2 else "bgr8"
    description = f"{encoding}; jpeg compressed {encoding}"
    return CompressedImage(header=header, format=description, data=byte_field(encode_jpeg(pixels)))


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def header_of(frame_id: str, stamp: int) -> Header:
    """Return the header with a stamp of this many nanoseconds."""
    seconds = min(stamp // 10**9, 2**31 - 1)  # a malformed stamp has nanoseconds to spare
    return Header(stamp=Time(sec=seconds, nanosec=stamp - seconds * 10**9), frame_id=frame_id)
