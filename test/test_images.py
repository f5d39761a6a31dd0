import io
import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from synthetic import scene

from plor_ros.errors import InputError
from plor_ros.io.frames import open_frames
from plor_ros.io.images import decode_image, encode_jpeg, encode_png
from plor_ros.vision.drawing import Palette
from plor_ros.vision.variety import VariedChoice, thumbnail

IMAGE = scene(0)[0]


@pytest.mark.parametrize("encode", [encode_jpeg, encode_png])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_truncated_image_is_refused_with_no_other_output(encode, share, capfd):
    content = encode(IMAGE)
    with pytest.raises(InputError):
        decode_image(content[: int(len(content) * share)])
    assert capfd.readouterr().err == ""


def test_bytes_after_a_jpeg_are_ignored():
    content = encode_jpeg(IMAGE)
    assert np.array_equal(decode_image(content + bytes(500)), decode_image(content))


@pytest.mark.parametrize("side", [8001, 10_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    content = bytearray(encode_png(IMAGE))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="64 megapixels"):
        decode_image(content)


def test_exif_rotation_is_applied():
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(IMAGE[..., ::-1])).save(content, "JPEG", exif=exif, quality=98)
    assert np.abs(decode_image(content.getvalue()) - IMAGE.astype(int)).mean() < 5


def test_a_folder_plays_in_natural_order_past_strays(tmp_path):
    for name in ["f10.PNG", "f2.png", "é 1.JPG"]:
        (tmp_path / name).write_bytes(encode_png(IMAGE))
    for name in [".DS_Store", "._f2.png", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).write_bytes(b"stray")
    assert [frame.name for frame in open_frames(tmp_path)] == ["f2", "f10", "é 1"]


def test_images_of_one_name_are_refused(tmp_path):
    for name in ["a.png", "a.jpg"]:
        (tmp_path / name).write_bytes(encode_png(IMAGE))
    with pytest.raises(InputError, match="same name"):
        open_frames(tmp_path)


def test_a_cut_video_gives_its_first_frames_and_says_so(tmp_path):
    path = tmp_path / "run.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 15, (240, 180))
    for seed in range(12):
        writer.write(scene(seed)[0])
    writer.release()
    whole = open_frames(path)
    assert (whole.rate, len(list(whole)), whole.notes()) == (15, 12, [])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    cut = open_frames(path)
    assert 4 <= len(list(cut)) <= 7
    assert "of the video's 12 frames" in cut.notes()[0]


def test_a_video_path_that_would_crash_opencv_is_refused(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.mp4")
    path.touch()
    with pytest.raises(InputError, match="not UTF-8"):
        open_frames(path)


def test_pictures_are_bgr_and_leave_unknown_untinted():
    palette = Palette([(200, 100, 0), (0, 0, 50)])
    labels = np.array([[0, 1, 255]], np.uint8)
    assert palette.color(labels).tolist() == [[[0, 100, 200], [50, 0, 0], [0, 0, 0]]]
    overlay = palette.overlay(np.full((1, 3), 20, np.uint8), labels)
    assert overlay.tolist() == [[[10, 60, 110], [35, 10, 10], [20, 20, 20]]]


def test_a_varied_choice_finds_brief_scenes_in_a_long_wait():
    rng = np.random.default_rng(0)
    points = [thumbnail(scene(seed)[0]) for seed in (0, 2, 3, 5)]
    choice = VariedChoice(4)
    for index, seen in enumerate([0] * 200 + [1] + [2] * 100 + [3] + [0] * 50):
        choice.offer(f"{seen}-{index}", points[seen] + rng.normal(0, 1, len(points[0])))
    assert sorted(name[0] for name in choice.names) == list("0123")
