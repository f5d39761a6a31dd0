import array
import os
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters
from ros_harness import Ros, new_header, repeating
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import UInt8MultiArray
from synthetic import ListedSet, scene, scenes

from plor_ros import Segmenter
from plor_ros.io.encodings import frame_from_message, mask_from_message
from plor_ros.io.model_file import encode_model, save_model
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.nodes import qos
from plor_ros.nodes.health import Level
from plor_ros.nodes.messages import byte_field, image_message, jpeg_message
from plor_ros.nodes.segmenter import SETTINGS
from plor_ros.vision.drawing import Palette

FRAME = scene(100)[0]


@pytest.fixture(scope="module")
def offline(paper_model):
    return Segmenter.load(paper_model)


@pytest.fixture(scope="module")
def other():
    """A model that gives other ids than `offline`."""
    data = scenes(3)
    turned = [example._replace(mask=(example.mask + 1) % 3) for example in data]
    return Segmenter(train(ListedSet(data.classes, turned), TrainingOptions("paper", trees=1)))


@pytest.fixture(scope="module")
def running(paper_model):
    """One segmenter for the tests that leave it as they found it."""
    with Ros() as ros:
        ros.start("segmenter", model=paper_model, frame_timeout=0.5)
        ros.masks = ros.listen(Image, "segmentation/mask")
        yield ros


@pytest.fixture
def camera(running):
    publisher = running.publisher(Image, "image")
    yield publisher
    running.node.destroy_publisher(publisher)


def labels_of(ros, camera):
    (mask,) = ros.answer(camera, image_message(FRAME, new_header()), ros.masks)
    return mask_from_message(mask)


def assert_runs(ros, camera, segmenter):
    assert np.array_equal(labels_of(ros, camera), segmenter.segment(FRAME).labels)


def test_diagnostics_say_when_no_frames_arrive(running):
    status = running.diagnostic("segmenter: camera", lambda s: s["level"] == Level.ERROR)
    assert status["message"].startswith("no frames")
    assert f"nothing publishes {running.namespace}/image" in status["message"]


def test_every_output_has_the_input_header_and_the_offline_pixels(running, camera, offline):
    names = ["confidence", "color", "overlay"]
    inboxes = [running.listen(Image, f"segmentation/{name}") for name in names]
    inboxes.append(running.listen(CompressedImage, "segmentation/overlay/compressed"))
    frame = scene(101, width=203, height=151)[0]
    message = image_message(frame[..., ::-1], new_header("front_optical"))
    message.encoding = "rgb8"
    mask, confidence, color, overlay, jpeg = running.answer(
        camera, message, running.masks, *inboxes
    )

    result, palette = offline.segment(frame), Palette(offline.colors)
    assert (mask.encoding, mask.step, confidence.encoding) == ("mono8", 203, "mono8")
    assert np.array_equal(mask_from_message(mask), result.labels)
    assert np.array_equal(mask_from_message(confidence), result.confidence)
    assert np.array_equal(frame_from_message(color), palette.color(result.labels))
    tinted = palette.overlay(frame, result.labels)
    assert np.array_equal(frame_from_message(overlay), tinted)
    assert np.abs(frame_from_message(jpeg).astype(int) - tinted).mean() < 5


def test_malformed_frames_are_counted_and_the_next_is_answered(running, camera, offline):
    assert_runs(running, camera, offline)
    message = image_message(FRAME, new_header())
    message.data = array.array("B", b"too short")
    camera.publish(message)
    running.diagnostic("segmenter: camera", lambda s: s["malformed"] == "1")
    assert_runs(running, camera, offline)
    with repeating(0.2, lambda: camera.publish(image_message(FRAME, new_header()))):
        status = running.diagnostic("segmenter: camera", lambda s: float(s["rate_hz"]) > 0)
    assert float(status["latency_ms"]) > 0 and status["malformed"] == "1"
    assert "not 9" in running.started[0].output
    assert not any(mask.header == message.header for mask in running.masks)


def test_the_newest_frame_wins(running, camera, offline):
    assert_runs(running, camera, offline)
    running.masks.clear()
    # Small to send, and slow to label.
    messages = [image_message(np.tile(FRAME[..., 1], (2, 2)), new_header()) for _ in range(60)]
    node = running.started[0].process
    node.send_signal(signal.SIGSTOP)
    for message in messages:
        camera.publish(message)
    node.send_signal(signal.SIGCONT)
    running.answer(camera, messages[-1], running.masks)
    stamps = [mask.header.stamp.sec for mask in running.masks]
    assert stamps == sorted(stamps) and len(set(stamps)) < len(messages) / 2


def test_cameras_of_either_reliability_may_come_and_go(running, offline):
    for profile, name in [(qos.BEST_EFFORT_STREAM, "best effort"), (qos.STREAM, "reliable")]:
        camera = running.publisher(Image, "image", profile)
        assert_runs(running, camera, offline)
        running.diagnostic("segmenter: camera", lambda s, name=name: s["reliability"] == name)
        assert_runs(running, camera, offline)
        running.node.destroy_publisher(camera)


def test_the_model_changes_live_and_a_bad_one_changes_nothing(
    running, camera, offline, other, paper_model, tmp_path
):
    bad, good = tmp_path / "bad.plor", tmp_path / "good.plor"
    bad.write_bytes(paper_model.read_bytes()[:-9])
    save_model(other.model, good)
    refusal = running.set_parameters("segmenter", model=bad, min_confidence=1.0)
    assert not refusal.successful and f"{bad}: the model is truncated" in refusal.reason
    assert_runs(running, camera, offline)
    assert running.set_parameters("segmenter", model=good).successful
    assert_runs(running, camera, other)
    assert running.set_parameters("segmenter", model=paper_model).successful


def test_label_and_vision_info_are_latched_and_follow_the_model(
    running, other, paper_model, tmp_path
):
    types = pytest.importorskip("vision_msgs.msg", reason="run through .ci/vision_msgs")
    labels = running.listen(types.LabelInfo, "segmentation/label_info", qos.LATCHED)
    vision = running.listen(types.VisionInfo, "segmentation/vision_info", qos.LATCHED)
    running.wait_for(lambda: labels and vision, "the latched messages")
    path = tmp_path / "renamed.plor"
    save_model(replace(other.model, classes=("a", "b", "c")), path)
    assert running.set_parameters("segmenter", model=path).successful
    running.wait_for(lambda: len(labels) == len(vision) == 2, "news of the model")
    assert running.set_parameters("segmenter", model=paper_model).successful

    names = [{c.class_id: c.class_name for c in info.class_map} for info in labels]
    assert names[0] == {0: "stripes", 1: "bars", 2: "checks", 255: "unknown"}
    assert names[1] == {0: "a", 1: "b", 2: "c", 255: "unknown"}
    assert [info.database_location for info in vision[:2]] == [str(paper_model), str(path)]
    assert vision[1].database_version == vision[0].database_version + 1


def test_parameters_are_described_and_held_to_their_ranges(running, camera, offline):
    request = DescribeParameters.Request(names=[setting.name for setting in SETTINGS])
    described = running.call(DescribeParameters, "segmenter/describe_parameters", request)
    assert [d.description for d in described.descriptors] == [s.description for s in SETTINGS]
    for change in [{"min_confidence": value} for value in (2.0, 2, float("nan"), "high")]:
        assert not running.set_parameters("segmenter", **change).successful
    assert not running.set_parameters("segmenter", threads=2).successful
    assert running.set_parameters("segmenter", min_confidence=0.9).successful
    assert np.array_equal(labels_of(running, camera), offline.segment(FRAME, 0.9).labels)
    assert running.set_parameters("segmenter", min_confidence=0).successful


def test_max_rate_thins_the_frames(running, camera, offline):
    assert running.set_parameters("segmenter", max_rate=0.001).successful
    assert_runs(running, camera, offline)
    running.masks.clear()
    camera.publish(image_message(FRAME, new_header()))
    running.diagnostic("segmenter: camera")
    assert running.set_parameters("segmenter", max_rate=0).successful
    assert not running.masks


def test_the_model_topic_counts_only_when_followed(running, camera, offline, other):
    def publish(content):
        trainer.publish(UInt8MultiArray(data=byte_field(content)))

    trainer = running.node.create_publisher(UInt8MultiArray, "segmentation/model", qos.LATCHED)
    publish(encode_model(replace(other.model, classes=("a", "b", "c"))))
    assert_runs(running, camera, offline)
    assert trainer.get_subscription_count() == 0

    assert running.set_parameters("segmenter", follow_trainer=True).successful
    running.diagnostic("segmenter", lambda status: status["classes"] == "a, b, c")
    assert_runs(running, camera, other)
    publish(b"PLOR, but damaged")
    running.diagnostic("segmenter", lambda status: status["message"].startswith("refused"))
    assert_runs(running, camera, other)

    assert running.set_parameters("segmenter", follow_trainer=False).successful
    assert_runs(running, camera, offline)
    running.node.destroy_publisher(trainer)


def test_lifecycle_with_two_remapped_compressed_cameras_and_no_model_file(ros, offline):
    def change(transition):
        request = ChangeState.Request(transition=Transition(id=transition))
        return ros.call(ChangeState, "segmenter/change_state", request).success

    ros.start(
        "segmenter",
        {"front/image": "usb/image_raw"},
        autostart=False,
        cameras=["front", "rear"],
        image_transport="compressed",
    )
    assert not change(Transition.TRANSITION_ACTIVATE)
    assert change(Transition.TRANSITION_CONFIGURE) and change(Transition.TRANSITION_ACTIVATE)
    assert ros.diagnostic("segmenter", lambda s: s["message"].startswith("no model"))
    trainer = ros.publisher(UInt8MultiArray, "segmentation/model", qos.LATCHED)
    trainer.publish(UInt8MultiArray(data=byte_field(encode_model(offline.model))))

    for name, topic in [("front", "usb/image_raw"), ("rear", "rear/image")]:
        masks = ros.listen(Image, f"{name}/segmentation/mask")
        camera = ros.publisher(CompressedImage, f"{topic}/compressed")
        message = jpeg_message(scene(len(name))[0], new_header(name))
        (mask,) = ros.answer(camera, message, masks)
        expected = offline.segment(frame_from_message(message)).labels
        assert np.array_equal(mask_from_message(mask), expected)

    assert change(Transition.TRANSITION_DEACTIVATE)
    ros.wait_for(lambda: camera.get_subscription_count() == 0, "the camera to be let go")
    assert change(Transition.TRANSITION_CLEANUP) and change(Transition.TRANSITION_CONFIGURE)
    assert change(Transition.TRANSITION_ACTIVATE)
    assert ros.answer(camera, jpeg_message(FRAME, new_header()), masks)


def test_it_starts_active(running):
    state = running.call(GetState, "segmenter/get_state").current_state
    assert state.id == State.PRIMARY_STATE_ACTIVE


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": "/no/such.plor"}, "/no/such.plor: No such file or directory"),
        ({"threads": 0}, "the parameter threads must be a whole number from 1 to 256"),
    ],
)
def test_bad_input_ends_it_with_one_line(ros, parameters, cause):
    node = ros.start("segmenter", **parameters)
    assert node.wait() == 2
    lines = [line for line in node.output.splitlines() if not line.startswith("[INFO]")]
    assert lines == [f"segmenter_node: {cause}"]


def test_ctrl_c_during_start_up_is_clean(ros, paper_model):
    node = ros.start("segmenter", model=paper_model)
    ros.wait_for(lambda: len(os.listdir(f"/proc/{node.process.pid}/task")) > 1, "the main loop")
    time.sleep(0.2)
    assert node.stop() == 0


@pytest.mark.parametrize("home", ["/proc", ""], ids=["read-only", "none"])
def test_it_starts_with_no_home_to_write_in(ros, monkeypatch, home):
    monkeypatch.delenv("ROS_HOME")
    monkeypatch.setenv("HOME", home)
    ros.start("segmenter", follow_accepted=True)
    assert ros.diagnostic("segmenter")["message"].startswith("no model")
