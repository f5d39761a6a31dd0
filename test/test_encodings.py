import array
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from plor_ros.errors import InputError
from plor_ros.io.encodings import (
    CAMERA_ENCODINGS,
    frame_from_message,
    image_fields,
    is_depth,
    mask_from_message,
)

# Four flat quarters, so that mosaics and shared chroma lose nothing at the quarters' centres.
QUARTERS = np.array([[(200, 90, 30), (40, 180, 70)], [(50, 60, 210), (120, 120, 120)]], np.uint8)
BGR = QUARTERS.repeat(8, axis=0).repeat(12, axis=1)
HEIGHT, WIDTH = BGR.shape[:2]
GREY = BGR[..., 1]
CENTRES = np.s_[4::8, 6::12]


def yuv_planes():
    blue, green, red = np.moveaxis(BGR.astype(float), 2, 0)
    y = 16 + 0.257 * red + 0.504 * green + 0.098 * blue
    u = 128 - 0.148 * red - 0.291 * green + 0.439 * blue
    v = 128 + 0.439 * red - 0.368 * green - 0.071 * blue
    return [plane.round().astype(np.uint8) for plane in (y, u, v)]


def planes_of(encoding):
    """Return BGR's samples in an encoding, as planes with their step as a multiple of `step`."""
    aliases = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}
    encoding = (aliases | {"yuv422": "uyvy", "yuv422_yuy2": "yuyv"}).get(encoding, encoding)
    y, u, v = yuv_planes()
    if encoding in ("uyvy", "yuyv"):
        order = [u, y, v, y] if encoding == "uyvy" else [y, u, y, v]
        return [(np.dstack([plane[:, ::2] for plane in order]), 1)]
    if encoding in ("nv12", "nv21"):
        return [(y, 1), (np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2], 1)]
    if encoding == "nv24":
        return [(y, 1), (np.dstack([u, v]), 2)]
    name = encoding.rstrip("168")
    channels = dict(zip("bgr", np.moveaxis(BGR, 2, 0), strict=True), a=np.full_like(GREY, 255))
    if name == "mono":
        samples = GREY
    elif name.startswith("bayer"):
        samples = np.empty_like(GREY)
        for place, letter in enumerate(name[-4:]):
            sites = np.s_[place // 2 :: 2, place % 2 :: 2]
            samples[sites] = channels[letter][sites]
    else:
        samples = np.dstack([channels[letter] for letter in name])
    return [(samples.astype(np.uint16) << 8 if encoding.endswith("16") else samples, 1)]


def image(encoding, padding=0, big_endian=False, **changes):
    rows = []
    for plane, steps in planes_of(encoding):
        plane = plane.byteswap() if big_endian else plane
        rows += [row.tobytes() + b"\x55" * padding * steps for row in plane]
    fields = {"width": WIDTH, "height": HEIGHT, "step": len(rows[0]), "is_bigendian": big_endian}
    fields |= {"encoding": encoding, "data": array.array("B", b"".join(rows))}
    return SimpleNamespace(**fields | changes)


def compressed(description, pixels, suffix=".png"):
    return SimpleNamespace(format=description, data=cv2.imencode(suffix, pixels)[1].ravel())


def assert_shows(frame, expected, tolerance):
    assert frame.dtype == np.uint8 and frame.shape == expected.shape
    np.testing.assert_allclose(frame[CENTRES].astype(int), expected[CENTRES], atol=tolerance)


@pytest.mark.parametrize("encoding", sorted(CAMERA_ENCODINGS))
def test_every_encoding_gives_the_picture_with_any_padding_and_byte_order(encoding):
    expected = GREY if encoding in ("mono8", "mono16", "8UC1") else BGR
    for padding, big_endian in [(0, False), (3, False), (4, True)]:
        assert_shows(frame_from_message(image(encoding, padding, big_endian)), expected, 2)


def test_bit_depth_stretches_the_used_bits_and_clips_the_rest():
    samples = np.array([[0, 2048, 4095, 60000]], np.uint16)
    message = image("mono16", width=4, height=1, step=8, data=samples.view(np.uint8).ravel())
    assert frame_from_message(message, bit_depth=12).tolist() == [[0, 128, 255, 255]]


@pytest.mark.parametrize("description", ["rgb8; jpeg compressed bgr8", "jpeg", "jpg", "png", ""])
def test_compressed_formats(description):
    suffix = ".png" if description == "png" else ".jpg"
    assert_shows(frame_from_message(compressed(description, BGR, suffix)), BGR, 6)


@pytest.mark.parametrize(
    ("description", "stored", "expected"),
    [
        ("mono8; png compressed ", GREY, GREY),
        ("bgra8; png compressed bgra8", planes_of("bgra8")[0][0], BGR),
        ("rgb8; png compressed rgb8", BGR[..., ::-1], BGR),
        ("rgb16; png compressed bgr16", planes_of("bgr16")[0][0], BGR),
        ("bayer_grbg8; png compressed ", planes_of("bayer_grbg8")[0][0], BGR),
    ],
)
def test_compressed_layouts(description, stored, expected):
    assert_shows(frame_from_message(compressed(description, stored)), expected, 1)


def test_depth_is_refused_by_name():
    messages = [SimpleNamespace(encoding="16UC1"), SimpleNamespace(encoding="32FC1")]
    messages += [compressed(text, GREY) for text in ("16UC1; compressedDepth", "16UC1; png")]
    for message in messages:
        assert is_depth(message)
        with pytest.raises(InputError, match=r"C1.* is a depth image"):
            frame_from_message(message)
    assert not is_depth(image("mono16"))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image("bgr8", data=b"short"), "needs 1152 bytes, not 5"),
        (image("bgr8", height=HEIGHT - 1), "needs 1080 bytes, not 1152"),
        (image("bgr8", step=WIDTH), "a step of 24 bytes"),
        (image("bgr8", width=0), "empty"),
        (image("bgr8", width=10**5, height=10**5), "64 megapixels"),
        (image("yuyv", width=WIDTH - 1), "even width"),
        (image("nv12", height=HEIGHT - 1), "even height"),
        (SimpleNamespace(**vars(image("bgr8")) | {"encoding": "h264"}), "'h264' is not a known"),
        (SimpleNamespace(format="jpeg", data=b""), "not a readable"),
    ],
)
def test_malformed_messages_are_refused_with_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        frame_from_message(message)


@pytest.mark.parametrize("encoding", sorted(CAMERA_ENCODINGS))
def test_tiny_frames_are_read_or_refused(encoding):
    bytes_per_pixel = image(encoding).step // WIDTH
    rows_per_row = len(image(encoding).data) / image(encoding).step / HEIGHT
    for width, height in [(1, 1), (2, 1), (1, 2), (2, 2)]:
        step = width * bytes_per_pixel
        data = bytes(int(height * rows_per_row) * step)
        try:
            frame = frame_from_message(
                image(encoding, width=width, height=height, step=step, data=data)
            )
        except InputError as error:
            assert "even" in str(error) or width * height == 1  # OpenCV 4.5 fails on one pixel
        else:
            assert frame.shape[:2] == (height, width)


def test_masks_keep_their_ids_or_are_refused():
    assert np.array_equal(mask_from_message(image("mono8", padding=3)), GREY)
    assert np.array_equal(mask_from_message(compressed("png", GREY)), GREY)
    for message in (image("bgr8"), compressed("png", BGR), compressed("jpeg", GREY, ".jpg")):
        with pytest.raises(InputError, match="mask must be"):
            mask_from_message(message)


@pytest.mark.parametrize("pixels", [BGR, GREY, BGR[:, ::2]])
def test_fields_round_trip(pixels):
    message = SimpleNamespace(**image_fields(pixels, bytes))
    assert message.step * message.height == len(message.data) == pixels.size
    assert np.array_equal(frame_from_message(message), pixels)
