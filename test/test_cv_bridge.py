"""cv_bridge as the oracle for what we decode, and as the reader of what we publish."""

import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from ros_harness import Ros, new_header
from sensor_msgs.msg import CompressedImage, Image
from synthetic import scene

from plor_ros import Segmenter
from plor_ros.io.encodings import CAMERA_ENCODINGS, frame_from_message
from plor_ros.io.model_file import save_model
from plor_ros.learning.robot.stand_in import stand_in_model
from plor_ros.nodes.messages import byte_field, image_message
from plor_ros.vision.drawing import Palette

cv_bridge = pytest.importorskip("cv_bridge", reason="run through .ci/robot")
BRIDGE = cv_bridge.CvBridge()
FRAME = scene(100, 203, 151)[0]
# Every release of cv_bridge has all but these.
NEWER = {"nv12", "nv21", "nv24", "uyvy", "yuyv", "yuv422_yuy2"}


def noise(encoding, big_endian):
    dtype, channels = BRIDGE.encoding_to_dtype_with_channels(encoding)
    step = 64 * channels * np.dtype(dtype).itemsize
    data = byte_field(np.random.default_rng(0).bytes(48 * step))
    return Image(
        width=64, height=48, step=step, encoding=encoding, is_bigendian=big_endian, data=data
    )


@pytest.mark.parametrize("big_endian", [0, 1])
@pytest.mark.parametrize("encoding", sorted(CAMERA_ENCODINGS - NEWER))
def test_our_decoding_equals_it(encoding, big_endian):
    message = noise(encoding, big_endian)
    ours = frame_from_message(message)
    if encoding.startswith("8UC"):  # it converts no encoding that names no colours
        theirs = BRIDGE.imgmsg_to_cv2(message)
        theirs = theirs[..., :3] if theirs.ndim == 3 else theirs
    else:
        theirs = BRIDGE.imgmsg_to_cv2(message, "bgr8" if ours.ndim == 3 else "mono8")
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("codec", ["jpg", "png"])
def test_our_decompression_equals_it(codec):
    message = CompressedImage(format=codec, data=byte_field(cv2.imencode(f".{codec}", FRAME)[1]))
    assert np.array_equal(frame_from_message(message), BRIDGE.compressed_imgmsg_to_cv2(message))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    model, path = stand_in_model(), tmp_path_factory.mktemp("bridge") / "model.plor"
    save_model(model, path)
    with Ros() as ros:
        ros.result, ros.palette = Segmenter(model).segment(FRAME), Palette(model.colors)
        ros.start("segmenter", model=path)
        ros.camera = ros.publisher(Image, "image")
        yield ros


def test_it_reads_every_image_that_we_publish(running):
    labels, palette = running.result.labels, running.palette
    expected = {
        "mask": labels,
        "confidence": running.result.confidence,
        "color": palette.color(labels),
        "overlay": palette.overlay(FRAME, labels),
    }
    inboxes = [running.listen(Image, f"segmentation/{name}") for name in expected]
    inboxes.append(running.listen(CompressedImage, "segmentation/overlay/compressed"))
    *images, jpeg = running.answer(running.camera, image_message(FRAME, new_header()), *inboxes)
    for image, pixels in zip(images, expected.values(), strict=True):
        assert np.array_equal(BRIDGE.imgmsg_to_cv2(image, image.encoding), pixels)
    assert cv2.PSNR(BRIDGE.compressed_imgmsg_to_cv2(jpeg, "bgr8"), expected["overlay"]) > 25


def test_the_example_logs_each_class_share(running, tmp_path):
    script, log = Path(__file__).parents[1] / "examples/class_shares.py", tmp_path / "log"
    command = [sys.executable, script, "--ros-args", "-r", f"__ns:={running.namespace}"]

    def logged():
        running.camera.publish(image_message(FRAME, new_header()))
        return "%" in log.read_text() or example.poll() is not None

    with log.open("w") as output, subprocess.Popen(command, stderr=output) as example:
        try:
            running.wait_for(logged, "the example's line", interval=0.1)
        finally:
            example.send_signal(signal.SIGINT)
    labels = running.result.labels
    assert f"{labels[0, 0]}: {np.mean(labels == labels[0, 0]):.0%}" in log.read_text()
    assert example.returncode == 0
