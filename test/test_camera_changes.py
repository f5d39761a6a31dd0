"""What cameras and clocks do to a running segmenter."""

import os
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from ros_harness import Ros, new_header
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from synthetic import scene

from plor_ros import Segmenter
from plor_ros.io.encodings import frame_from_message, mask_from_message
from plor_ros.nodes import qos
from plor_ros.nodes.dds import PROFILE, is_ours_to_set_up, node_profile
from plor_ros.nodes.health import Level
from plor_ros.nodes.messages import image_message

CAMERAS = ["changing", "ignored", "lossy", "flood", "trickle"]
FRAME = scene(100)[0]


@pytest.fixture(scope="module")
def running(robot_model):
    with Ros() as ros:
        ros.start("segmenter", model=robot_model, cameras=CAMERAS, use_sim_time=True)
        yield ros


def test_size_encoding_and_sim_time_may_all_change(running, robot_model):
    offline = Segmenter.load(robot_model)
    masks = running.listen(Image, "changing/segmentation/mask")
    camera = running.publisher(Image, "changing/image")
    clock = running.publisher(Clock, "/clock")
    steps = [(500, 240, 180, "bgr8"), (501, 1920, 1080, "rgb8"), (7, 33, 17, "bayer_rggb8")]
    for seconds, width, height, encoding in [*steps, (0, 240, 180, "mono8")]:
        clock.publish(Clock(clock=Time(sec=seconds)))
        frame = scene(seconds, width, height)[0]
        pixels = frame if encoding in ("bgr8", "rgb8") else frame[..., 1]
        message = image_message(pixels, Header(stamp=Time(sec=seconds)))
        message.encoding = encoding
        (mask,) = running.answer(camera, message, masks)
        expected = offline.segment(frame_from_message(message)).labels
        assert np.array_equal(mask_from_message(mask), expected)
    assert running.diagnostic("segmenter")["level"] == Level.OK  # though the clock stands still


def test_a_camera_that_nobody_wants_is_let_go_until_someone_does(running):
    camera = running.publisher(Image, "ignored/image")

    def let_go():
        camera.publish(image_message(FRAME, new_header()))
        return not camera.get_subscription_count()

    running.wait_for(let_go, "the camera to be let go", interval=0.1)
    status = running.diagnostic("segmenter: ignored", lambda s: s["message"].startswith("idle"))
    assert status["level"] == Level.OK
    masks = running.listen(Image, "ignored/segmentation/mask")
    assert running.answer(camera, image_message(FRAME, new_header()), masks)


@pytest.fixture(scope="module")
def lose_frames(running):
    masks = running.listen(Image, "lossy/segmentation/mask")
    camera = running.publisher(Image, "lossy/image", qos.BEST_EFFORT_STREAM)
    running.answer(camera, image_message(FRAME, new_header()), masks)
    node = running.started[0].process

    def lose():
        node.send_signal(signal.SIGSTOP)  # the camera's shared memory overflows meanwhile
        for _ in range(40):
            camera.publish(image_message(FRAME, new_header()))
        node.send_signal(signal.SIGCONT)
        running.answer(camera, image_message(FRAME, new_header()), masks)

    return lose


def test_lost_frames_point_to_the_profile(running, lose_frames):
    def status_after_a_loss():
        lose_frames()
        status = running.diagnostic("segmenter: lossy", lambda status: status["lost"] != "0")
        return status["level"] > Level.OK and status  # a loss is reported for only a few seconds

    assert str(PROFILE) in running.wait_for(status_after_a_loss, "a warning")["message"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="its threads have no names")
def test_repeated_losses_move_the_listeners_and_nothing_else(running, lose_frames):
    def threads_held_to_a_core():
        lose_frames()
        return [
            (thread / "comm").read_text()
            for thread in Path(f"/proc/{running.started[0].process.pid}/task").iterdir()
            if len(os.sched_getaffinity(int(thread.name))) == 1
        ]

    names = running.wait_for(threads_held_to_a_core, "a move")
    assert all(name.startswith("dds.shm.") for name in names)


def test_a_flood_from_one_camera_does_not_starve_another(running):
    names = ["flood", "trickle"]
    inboxes = [running.listen(Image, f"{name}/segmentation/mask") for name in names]
    flood, trickle = cameras = [running.publisher(Image, f"{name}/image") for name in names]
    for camera, inbox in zip(cameras, inboxes, strict=True):
        running.answer(camera, image_message(FRAME, new_header()), inbox)
    for _ in range(5):
        trickle.publish(rare := image_message(FRAME, new_header()))

        def answered(rare=rare):
            flood.publish(image_message(FRAME[..., 1], new_header()))
            return any(mask.header == rare.header for mask in inboxes[1])

        running.wait_for(answered, "the rare frame's mask", interval=0.0005)


@pytest.mark.parametrize(
    "own",
    [
        {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_DEFAULT_PROFILES_FILE": ""},
        {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
        {"ROS_DISCOVERY_SERVER": "localhost:11811"},
        {"ROS_LOCALHOST_ONLY": "1"},
        {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"},
    ],
)
def test_a_users_dds_settings_are_left_alone(own):
    assert not is_ours_to_set_up(own)


def test_a_profile_in_the_working_folder_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert not is_ours_to_set_up({})


def test_with_no_settings_a_whole_frame_fits_in_shared_memory(running):
    if not is_ours_to_set_up():
        pytest.skip("DDS is set up here, or /dev/shm is small")
    running.diagnostic("segmenter")
    maps = Path(f"/proc/{running.started[0].process.pid}/maps").read_text().split()
    segments = [name for name in maps if name.startswith("/dev/shm/fast") and os.path.exists(name)]
    assert max(map(os.path.getsize, segments)) > 2560 * 1440 * 3


@pytest.mark.parametrize(
    ("distro", "reach", "udp", "delay"),
    [
        ("jazzy", "LOCALHOST", [], "heartbeatResponseDelay"),
        ("jazzy", "SUBNET", ["udp"], "heartbeatResponseDelay"),
        ("humble", "LOCALHOST", ["udp"], "heartbeatResponseDelay"),
        ("kilted", "SUBNET", ["udp"], "heartbeat_response_delay"),
    ],
)
def test_the_profile_suits_the_release_and_adds_udp_only_where_ros_does_not(
    distro, reach, udp, delay
):
    environment = {"ROS_DISTRO": distro, "ROS_AUTOMATIC_DISCOVERY_RANGE": reach}
    profiles = ElementTree.fromstring(node_profile(environment))
    transports = profiles.find("participant/rtps/userTransports")
    assert [each.text for each in transports] == ["large_shared_memory", *udp]
    assert profiles.findtext(f"data_reader/times/{delay}/nanosec") == "1000000"
