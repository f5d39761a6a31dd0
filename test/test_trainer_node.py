"""trainer_node with real segmenters, over DDS."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from ros_harness import Ros, new_header, repeating
from sensor_msgs.msg import Image
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import SetBool, Trigger
from strokes import FRAME, TRUTH, Statuses, stroke_on, strokes_of_each_class
from synthetic import CLASSES
from visualization_msgs.msg import ImageMarker

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message, mask_from_message
from plor_ros.io.model_file import decode_model, encode_model
from plor_ros.io.store.versions import checksum
from plor_ros.learning.live.recent import FrameName, StrokeLabel
from plor_ros.learning.live.status import Status
from plor_ros.nodes import qos
from plor_ros.nodes.diagnostics import status_message
from plor_ros.nodes.messages import byte_field, image_message
from plor_ros.nodes.model_source import ModelSource
from plor_ros.nodes.teaching_messages import marker_from_stroke, status_from_message, status_report

CAMERAS = ["front", "rear"]


def marker(name, stroke, **fields):
    message = marker_from_stroke(StrokeLabel(FrameName("rear", 0), name, stroke))
    for key, value in fields.items():
        setattr(message, key, value)
    return message


def trigger(ros, name):
    """Ask again while the disk is busy, as the answer advises."""

    def answer():
        response = ros.call(Trigger, f"trainer/{name}")
        return not response.message.endswith("try again") and response

    return ros.wait_for(answer, f"the store to be free for {name}")


def hold_frames(ros, cameras, statuses):
    """Return the header of the rear camera's held frame."""

    def held():
        for name, camera in cameras.items():
            header = new_header(name)
            camera.publish(image_message(FRAME if name == "rear" else FRAME[:99], header))
        return trigger(ros, "capture").message == "held"

    ros.wait_for(held, "both cameras")
    header = new_header("rear")
    header.stamp.sec = statuses.wait(lambda s: len(s.held) == 2).held["rear"][1] // 10**9
    return header


@pytest.fixture(scope="module")
def ros(tmp_path_factory):
    """A trainer that has been taught the three classes on its second camera."""
    with Ros() as ros:
        ros.store = tmp_path_factory.mktemp("store")
        ros.trainer = ros.start("trainer", store=ros.store, cameras=CAMERAS)
        ros.start("segmenter", cameras=CAMERAS)
        ros.statuses = Statuses(ros)
        ros.drafts = ros.listen(UInt8MultiArray, "segmentation/model", qos.LATCHED)
        ros.cameras = {name: ros.publisher(Image, f"{name}/image") for name in CAMERAS}
        ros.strokes = ros.publisher(ImageMarker, "teach/strokes", qos.LABELS)
        ros.wait_for(lambda: ros.cameras["rear"].get_subscription_count() == 2, "both nodes")
        ros.held = hold_frames(ros, ros.cameras, ros.statuses)
        for name, stroke in strokes_of_each_class():
            ros.strokes.publish(marker(name, stroke))
        ros.diagnostic("segmenter", lambda status: status.get("classes") == ", ".join(CLASSES))
        yield ros


def assert_refused(ros, publisher, message, cause):
    before = ros.statuses.wait()
    publisher.publish(message)

    def outcome(status):
        refused = status.refused > before.refused and cause in status.last_label
        return refused or status.labels != before.labels

    after = ros.statuses.wait(outcome)
    assert after.labels == before.labels and ros.statuses.messages[-1].level == b"\x01"


def test_a_status_comes_back_as_it_was_or_is_refused():
    status = Status(("a", "é"), ((1, 2, 3), (4, 5, 6)), held={"": ("camera", 2**60 + 1)})
    assert status_from_message(status_message("", status_report(status))) == status
    for change in [{"classes": 3}, {"colors": [["red"] * 3]}, {"held": []}, {"held": {"": 1}}]:
        with pytest.raises(InputError, match="not a trainer's"):
            status_from_message(status_message("", status_report(replace(status, **change))))


def test_strokes_on_the_held_frame_reach_the_segmenter(ros):
    masks = ros.listen(Image, "rear/segmentation/mask")
    (mask,) = ros.answer(ros.cameras["rear"], image_message(FRAME, new_header("rear")), masks)
    assert (mask_from_message(mask) == TRUTH).mean() > 0.7
    frames = ros.listen(Image, "teach/frame", qos.latched_for_each(2))
    ros.wait_for(lambda: len(frames) == 2, "the held frames")
    assert frames[1].header == ros.held and np.array_equal(frame_from_message(frames[1]), FRAME)


def test_every_kind_of_label_is_stored(ros):
    def labels_after(publisher, message):
        count = ros.statuses.wait().labels
        shown = len(held)
        publisher.publish(message)
        ros.statuses.wait(lambda status: status.labels == count + 1)
        ros.wait_for(lambda: len(held) == shown + 2, "the held frames' labels")
        labels = mask_from_message(held[-1])
        assert trigger(ros, "undo").success
        ros.wait_for(lambda: len(held) == shown + 4, "the labels after the undo")
        ros.statuses.wait(lambda status: status.labels == count)
        return labels

    assert ros.call(SetBool, "trainer/auto_retrain", SetBool.Request(data=False)).success
    version = ros.statuses.wait(lambda status: not status.activity).version
    held = ros.listen(Image, "teach/labels", qos.latched_for_each(2))
    ros.wait_for(lambda: len(held) == 2, "the latched labels")
    corner = [Point(x=0.0, y=0.0), Point(x=6.0, y=0.0), Point(x=0.0, y=6.0)]
    for fields, inside, outside in [
        ({"type": ImageMarker.CIRCLE, "position": corner[1], "scale": 5.0}, (0, 4), (0, 3)),
        ({"type": ImageMarker.POINTS, "points": corner, "scale": 1.0}, (6, 0), (3, 0)),
        ({"type": ImageMarker.POLYGON, "points": corner, "scale": 0.0}, (2, 2), (5, 5)),
    ]:
        labels = labels_after(ros.strokes, marker("bars", stroke_on(0), **fields))
        assert (labels[inside], labels[outside]) == (1, 255)
    clicks = ros.publisher(PointStamped, "teach/click_stamped")
    click = PointStamped(header=ros.held, point=corner[1])
    assert_refused(ros, clicks, click, "brush_class")
    assert ros.set_parameters("trainer", brush_class="checks").successful
    assert labels_after(clicks, click)[7, 6] == 2
    masks = ros.publisher(Image, "teach/mask")
    assert np.array_equal(labels_after(masks, image_message(TRUTH, ros.held)), TRUTH)

    assert ros.statuses.wait().version == version and trigger(ros, "retrain").success
    ros.statuses.wait(lambda status: status.version > version)
    assert ros.call(SetBool, "trainer/auto_retrain", SetBool.Request(data=True)).success


def test_bad_labels_are_refused_with_the_reason(ros):
    masks, clicks = ros.publisher(Image, "teach/mask"), ros.publisher(Point, "teach/click")
    assert ros.set_parameters("trainer", brush_class="checks").successful
    line = stroke_on(0)
    for publisher, message, cause in [
        (ros.strokes, marker("a", line, header=new_header("rear")), "is gone"),
        (ros.strokes, marker("a", line, points=[Point(x=float("nan"))]), "NaN"),
        (ros.strokes, marker("", line), "class name is empty"),
        (ros.strokes, marker("a", line, type=ImageMarker.LINE_LIST), "use LINE_STRIP"),
        (ros.strokes, marker("a", line, action=ImageMarker.REMOVE), "trainer/undo"),
        (clicks, Point(x=5.0, y=5.0), "several cameras"),
        (masks, image_message(TRUTH[:99], ros.held), "it is 240x99"),
        (masks, image_message(TRUTH + 7, ros.held), "the id 9"),
        (masks, image_message(FRAME, ros.held), "must be mono8"),
    ]:
        assert_refused(ros, publisher, message, cause)
    assert ros.statuses.wait().classes == CLASSES


def test_a_best_effort_labeller_is_heard(ros):
    masks = ros.publisher(Image, "teach/mask", qos.BEST_EFFORT_STREAM)
    labels = ros.statuses.wait().labels
    with repeating(0.3, lambda: masks.publish(image_message(TRUTH[:77], ros.held))):
        ros.statuses.wait(lambda status: "it is 240x77" in status.last_label)
    ros.node.destroy_publisher(masks)
    assert ros.statuses.wait().labels == labels


@contextmanager
def replay_of(ros, player_name, kind, topic, profile):
    """Yield a publisher that the trainer knows of, and leave once it knows that it has gone."""
    player = rclpy.create_node(player_name, namespace=ros.namespace)
    try:
        publisher = player.create_publisher(kind, topic, profile)
        status = ros.diagnostic("trainer", lambda status: status["replay"].endswith(topic))
        assert (status["level"], status["message"]) == (1, status["replay"])
        yield publisher
    finally:
        player.destroy_node()
        ros.statuses.wait(lambda status: not status.replay)


def test_a_replayed_bag_does_not_change_the_store(ros):
    stroke = marker("replayed", stroke_on(0))
    with replay_of(ros, "rosbag2_player", ImageMarker, "teach/strokes", qos.LABELS) as strokes:
        ros.wait_for(strokes.get_subscription_count, "the trainer")
        assert_refused(ros, strokes, stroke, "a bag is being played")
    with replay_of(ros, "renamed", DiagnosticStatus, "trainer/status", qos.LATCHED):
        assert_refused(ros, ros.strokes, stroke, "a replayed bag or a second trainer")


def test_the_draft_comes_back_after_a_replayed_model(ros):
    version = ros.statuses.wait(lambda status: not status.activity).version
    (file,) = ros.store.glob(f"versions/{version:06d}-*")
    draft = file.read_bytes()
    recorded = encode_model(replace(decode_model(draft), classes=("a", "b", "c")))
    with replay_of(ros, "renamed", UInt8MultiArray, "segmentation/model", qos.LATCHED) as models:

        def shown():  # the end of an earlier replay may yet bring the draft
            models.publish(UInt8MultiArray(data=byte_field(recorded)))
            return ros.diagnostic("segmenter")["classes"] == "a, b, c"

        ros.wait_for(shown, "the recorded model")
    ros.diagnostic("segmenter", lambda status: status["checksum"] == f"{checksum(draft):08x}")


@pytest.mark.parametrize("shared", [True, False])
def test_a_segmenter_copies_an_accepted_model_but_not_over_a_newer(tmp_path, paper_model, shared):
    def confirm(request, response):
        response.message = f"{checksum(content):08x}"
        return response

    def accept_another(model):
        if shared:
            file.write_bytes(b"accepted during the loading")

    content, file = paper_model.read_bytes(), tmp_path / "accepted.plor"
    if shared:
        file.write_bytes(content)
    with Ros() as ros:
        ros.node.create_service(Trigger, "trainer/accepted_checksum", confirm)
        models = ModelSource(ros.node, 1, accept_another, tmp_path)
        models.follow(True)
        trainer = ros.publisher(UInt8MultiArray, "trainer/accepted_model", qos.LATCHED)
        trainer.publish(UInt8MultiArray(data=byte_field(content)))
        ros.wait_for(lambda: models.current, "the model")
    models.close()
    assert file.read_bytes() == (b"accepted during the loading" if shared else content)


def test_a_second_trainer_ends_with_one_line(ros):
    second = ros.start("trainer", store=ros.store)
    assert second.wait() == 2
    assert second.output == f"trainer_node: {ros.store}: another trainer is using this store\n"


def test_a_driving_segmenter_runs_only_accepted_models_even_with_no_trainer(
    ros, tmp_path, paper_model
):
    def start_driver():
        options = {"follow_accepted": True, "store": tmp_path}
        return ros.start("segmenter", {"__node": "driver"}, **options)

    def runs(content, message="loaded"):
        wanted = f"{checksum(content):08x}"
        return ros.diagnostic(
            "driver", lambda s: s.get("checksum") == wanted and s["message"].startswith(message)
        )

    driver = start_driver()
    ros.diagnostic("driver", lambda status: status["message"].endswith("accept one"))
    assert trigger(ros, "accept").success
    ros.statuses.wait(lambda status: status.accepted_version)
    accepted = (ros.store / "accepted.plor").read_bytes()
    runs(accepted)
    ros.strokes.publish(marker("stray", stroke_on(0)))
    ros.diagnostic("segmenter", lambda status: status["classes"].endswith("stray"))
    bag = ros.publisher(UInt8MultiArray, "trainer/accepted_model", qos.LATCHED)
    bag.publish(UInt8MultiArray(data=byte_field(paper_model.read_bytes())))
    ros.wait_for(lambda: "not the trainer's accepted one" in driver.output, "the refusal")
    assert runs(accepted)["version"] == "1"

    before = ros.statuses.wait(lambda status: not status.activity)
    ros.wait_for((copy := tmp_path / "accepted.plor").exists, "the driver's copy")
    for node in (ros.trainer, driver):
        node.process.kill()
        node.wait()
    driver = start_driver()
    ros.wait_for(lambda: f"{tmp_path}/accepted.plor (checksum" in driver.output, "the log")
    assert f"{checksum(accepted):08x}): stripes, bars, checks\n" in driver.output
    runs(accepted, "no trainer has confirmed")

    ros.start("trainer", store=ros.store, cameras=CAMERAS)
    after = ros.statuses.wait(lambda status: not status.held and status.classes)
    assert (after.labels, after.version) == (before.labels, before.version)
    assert trigger(ros, "accept").success
    runs(newest := ros.drafts[-1].data.tobytes())
    ros.wait_for(lambda: copy.read_bytes() == newest, "the driver's copy")
